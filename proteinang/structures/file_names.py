"""What a file's name says. Nothing heavy is imported: the Snakefile uses this as it is parsed."""

import re
from collections.abc import Iterable
from pathlib import PurePath

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif", ".bcif")
ASSEMBLY_SUFFIX = re.compile(r"\.pdb\d+")
# Beside PDB or mmCIF files these are usually copies, topologies or ligands, so folders skip them.
OTHER_STRUCTURE_SUFFIXES = (".gro", ".pqr", ".pdbqt", ".mol2", ".crd", ".cor", ".mmtf", ".dms")
TRAJECTORY_SUFFIXES = (
    *(".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".mdcrd", ".trj", ".crdbox", ".h5md"),
    *(".lammpsdump", ".lammpstrj", ".dump", ".trz", ".tng", ".gsd", ".trc"),
)
# Likewise, beside trajectories these are usually single frames from which a run starts.
OTHER_TRAJECTORY_SUFFIXES = (".xyz", ".inpcrd", ".restrt", ".rst7", ".coor", ".namdbin")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz")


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
    return _is_pdb_or_mmcif(path) or format_suffix(path) in OTHER_STRUCTURE_SUFFIXES


def _is_pdb_or_mmcif(path: str | PurePath) -> bool:
    suffix = format_suffix(path)
    return suffix in STRUCTURE_SUFFIXES or bool(ASSEMBLY_SUFFIX.fullmatch(suffix))


def is_writable_structure(path: PurePath) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".pdb", ".cif"))


def is_trajectory(path: str | PurePath) -> bool:
    return format_suffix(path) in TRAJECTORY_SUFFIXES + OTHER_TRAJECTORY_SUFFIXES


def is_archive_name(path: str | PurePath) -> bool:
    return format_suffix(path) in ARCHIVE_SUFFIXES


def structures_among(files: Iterable[str]) -> list[str]:
    """The files that a folder stands for: its PDB and mmCIF files, or else its other structures."""
    found = [file for file in files if is_structure(file) and not _is_hidden(file)]
    return [file for file in found if _is_pdb_or_mmcif(file)] or found


def trajectories_among(files: Iterable[str]) -> list[str]:
    """The files that a folder of trajectories stands for."""
    found = [file for file in files if is_trajectory(file) and not _is_hidden(file)]
    return [file for file in found if format_suffix(file) in TRAJECTORY_SUFFIXES] or found


def archives_among(files: Iterable[str]) -> list[str]:
    """The files that a folder stands for if it has no structures."""
    return [file for file in files if is_archive_name(file) and not _is_hidden(file)]


def _is_hidden(file: str) -> bool:
    return file.rpartition("/")[2].startswith(".")
