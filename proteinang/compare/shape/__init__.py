"""Contrasts in space: distances, shifts and turns of residues, and rigid parts."""
