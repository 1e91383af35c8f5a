"""Torsions, BAT, Bookstein coordinates and rotations: arrays in, arrays out."""
