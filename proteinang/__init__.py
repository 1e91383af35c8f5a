"""Statistics of protein and RNA backbones."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "structures": ["torsions"],
        "stats": [
            "MatrixFisher",
            "MultivariateVonMises",
            "VonMisesMixture",
            "WrappedNormal",
            "WrappedNormalDiffusion",
            "inverse_sma",
            "sma",
        ],
    },
)
