"""How each kind of structure file is read."""
