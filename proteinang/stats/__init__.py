"""Distributions and estimators on the torus, the sphere and SO(p)."""
