"""Statistics of protein and RNA backbones."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "geometry.bat": ["atoms_from_bat", "bat_coordinates"],
        "geometry.bookstein": ["bookstein_coordinates"],
        "geometry.torsions": ["dihedral"],
        "structures": ["torsions"],
        "angle_table": ["load_mixture"],
        "family.model": ["FamilyModel"],
        "stats": [
            "MatrixFisher",
            "MultivariateVonMises",
            "VonMisesDiffusion",
            "VonMisesMixture",
            "WrappedNormal",
            "WrappedNormalDiffusion",
            "WrappedOUSum",
            "inverse_sma",
            "sma",
        ],
    },
)
