"""Distributions and estimators on the torus, the sphere and SO(p)."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "angles": ["circular_mean", "wrap"],
        "matrix_fisher.model": ["MatrixFisher"],
        "result": ["Fit"],
        "score_matching": ["fit_exponential_family"],
        "uncertainty": ["autocorrelation_time"],
        "von_mises.model": ["MultivariateVonMises"],
        "wrapped_normal.approximation": ["inverse_sma", "sma"],
        "wrapped_normal.model": ["WrappedNormal"],
    },
)
