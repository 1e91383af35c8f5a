"""The states of a family: which residues change together, and which member is in which."""
