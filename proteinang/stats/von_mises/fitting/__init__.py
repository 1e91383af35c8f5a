"""Fits of one MvM. An estimate is one vector: μ, then κ, then the upper triangle of Λ."""
