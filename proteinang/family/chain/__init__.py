"""What does the family expect of a whole chain, with each residue given its neighbours?"""
