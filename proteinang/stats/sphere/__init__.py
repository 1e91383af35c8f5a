"""Distributions on spheres of any dimension, fitted by score matching."""
