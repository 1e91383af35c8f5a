"""Diffusions fitted to trajectories and to homologues."""
