"""What does the family expect of a new residue at each position, and how well does it predict?"""
