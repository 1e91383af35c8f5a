"""The general von Mises family, with the full and cosine bivariate models."""
