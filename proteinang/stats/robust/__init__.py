"""Robust von Mises mixtures of many small samples at once, by regularised score matching."""
