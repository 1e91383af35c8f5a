"""The multivariate von Mises (sine) model. Array kernels broadcast over leading axes."""
