"""Which members do Pfam, Rfam and CATH list, and which pass the filters?"""
