"""Bayesian matching of two structures."""
