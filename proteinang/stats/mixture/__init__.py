"""Mixtures of multivariate von Mises distributions."""
