"""The wrapped normal on the torus, and its score matching approximation (SMA)."""
