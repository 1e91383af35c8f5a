"""Distributions and estimators on the torus, the sphere and SO(p)."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "angles": ["circular_mean", "wrap"],
        "bayes.joint": ["VonMisesConjugate"],
        "bayes.mean": ["mean_posterior"],
        "bayes.regions": ["credible_interval", "credible_region"],
        "bayes.wishart": ["wishart_posterior"],
        "bivariate.general": ["GeneralVonMises"],
        "bivariate.models": ["CosineVonMises", "FullBivariateVonMises"],
        "diffusion.kinetics.crossings": ["count_jumps"],
        "diffusion.kinetics.model": ["WrappedOUSum"],
        "diffusion.kinetics.slow_motions": ["slow_motions"],
        "diffusion.langevin": ["VonMisesDiffusion"],
        "diffusion.process": ["WrappedNormalDiffusion"],
        "matrix_fisher.model": ["MatrixFisher"],
        "mixture.model": ["VonMisesMixture"],
        "normal": ["Normal"],
        "result": ["Fit"],
        "robust.mixtures": ["fit_column_mixtures", "fit_pooled"],
        "robust.model": ["ColumnMixtures", "Modes"],
        "robust.modes": ["fit_modes"],
        "robust.sample": ["ColumnSample"],
        "score_matching": ["fit_exponential_family"],
        "sphere.estimation": ["bingham_sme", "fisher_bingham_sme", "von_mises_fisher_sme"],
        "sphere.models": ["Bingham", "FisherBingham", "VonMisesFisher"],
        "uncertainty": ["autocorrelation_time"],
        "von_mises.model": ["MultivariateVonMises"],
        "von_mises.normalizer": ["circular_spread"],
        "von_mises.streaming": ["StreamingVonMises"],
        "wrapped_normal.approximation": ["inverse_sma", "sma"],
        "wrapped_normal.comparison": ["compare_approximations"],
        "wrapped_normal.model": ["WrappedNormal"],
    },
)
