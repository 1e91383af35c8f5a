"""Which residues of the members correspond, and how sure that is."""
