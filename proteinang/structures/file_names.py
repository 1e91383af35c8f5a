"""What a file's name says. Nothing heavy is imported: the Snakefile uses this as it is parsed."""

from pathlib import PurePath

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif", ".bcif", ".pdb1")
TRAJECTORY_SUFFIXES = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf")


def _split(path: str | PurePath) -> tuple[str, str]:
    name = str(path).rpartition("/")[2]
    if name.lower().endswith(COMPRESSION_SUFFIXES):
        name = name.rpartition(".")[0]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (name, "")


def format_suffix(path: str | PurePath) -> str:
    """The suffix under any compression, in lower case: `.pdb` for `1ABC.PDB.gz`."""
    return _split(path)[1]


def structure_name(path: str | PurePath) -> str:
    """The file's name without its extensions. Other dots stay: `a.v2.pdb.gz` is `a.v2`."""
    return _split(path)[0]


def is_structure(path: str | PurePath) -> bool:
    return format_suffix(path) in STRUCTURE_SUFFIXES


def is_writable_structure(path: PurePath) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".pdb", ".cif"))


def is_trajectory(path: str | PurePath) -> bool:
    return format_suffix(path) in TRAJECTORY_SUFFIXES
