"""Distributions and estimators on the torus, the sphere and SO(p)."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "angles": ["circular_mean", "wrap"],
        "diffusion.langevin": ["VonMisesDiffusion"],
        "diffusion.process": ["WrappedNormalDiffusion"],
        "matrix_fisher.model": ["MatrixFisher"],
        "result": ["Fit"],
        "score_matching": ["fit_exponential_family"],
        "uncertainty": ["autocorrelation_time"],
        "von_mises.model": ["MultivariateVonMises"],
        "von_mises.streaming": ["StreamingVonMises"],
        "wrapped_normal.approximation": ["inverse_sma", "sma"],
        "wrapped_normal.comparison": ["compare_approximations"],
        "wrapped_normal.model": ["WrappedNormal"],
    },
)
