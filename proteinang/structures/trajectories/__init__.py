"""How the frames of a simulation become rows of the residue table."""
