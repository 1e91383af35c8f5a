"""Diffusions on the torus: the processes, and their fits to time series and to homologues."""
