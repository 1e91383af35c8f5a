"""Files in, rows out: many small files share one pass, and a trajectory comes in chunks."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from proteinang.config.reading import Reading
from proteinang.errors import UserError
from proteinang.store.schemas.extract import ANGLES, RESIDUE_COLUMNS, TORSION_COLUMNS
from proteinang.structures.atoms import Contents
from proteinang.structures.contents import contents_or_fault
from proteinang.structures.file_names import is_structure, is_trajectory, structure_name
from proteinang.structures.files import UnusableFile, naming
from proteinang.structures.polymer import files_without_angles, find_polymers
from proteinang.structures.table import structure_rows

if TYPE_CHECKING:
    from proteinang.config.extract import Extract

PathLike = str | os.PathLike[str]
# Enough to spread NumPy's cost per call, and few enough to stay in the processor's cache.
ATOMS_PER_PASS = 50_000
TORN_NOTE = (
    "in some frames a molecule is split and the box cannot rejoin it, so angles across the split "
    "are null; make molecules whole before fitting or removing the box"
)


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    topology: Path | None = None
    listed_as: str = ""  # for the `source` column: the path as a family's listing spells it


def _raise(fault: UnusableFile) -> None:
    raise fault


def _warn(remark: object) -> None:
    warnings.warn(str(remark), stacklevel=2)


@dataclass
class Extraction:
    """A way of reading files, and whom to tell about those that give no angles."""

    options: Reading = field(default_factory=Reading)
    columns: Sequence[str] = tuple(TORSION_COLUMNS)
    on_unreadable: Callable[[UnusableFile], object] = _raise
    on_no_angles: Callable[[UnusableFile], object] = _warn
    on_remark: Callable[[str], object] = _warn
    on_progress: Callable[[float], object] = float  # is given the number of files just read
    map_files: Callable[..., Iterable[Contents | UnusableFile]] = map

    def chunks(self, sources: Sequence[Source]) -> Iterator[pl.DataFrame]:
        """Rows in the order of `sources`. A trajectory's fault is raised: rows may precede it."""
        for moving, group in groupby(sources, lambda source: is_trajectory(source.path)):
            yield from (self._trajectories if moving else self._structures)(list(group))

    def _trajectories(self, sources: list[Source]) -> Iterator[pl.DataFrame]:
        from proteinang.structures.trajectory import trajectory_chunks

        for source in sources:
            torn = False
            with naming(source.path):
                if source.topology is None:
                    raise UserError("a trajectory needs a topology (--topology) to name its atoms")
                labels = {"structure": source.name, "source": source.listed_as or str(source.path)}
                for chunk in trajectory_chunks(
                    source.path, source.topology, self.options, self.columns, labels
                ):
                    torn |= chunk.torn
                    self.on_progress(chunk.share)
                    yield chunk.rows
            if torn:
                self.on_remark(f"{source.path}: {TORN_NOTE}")

    def _structures(self, sources: list[Source]) -> Iterator[pl.DataFrame]:
        read = partial(contents_or_fault, with_label_seq="label_seq" in self.columns)
        results = self.map_files(read, [source.path for source in sources])
        waiting: list[tuple[Source, Contents]] = []
        atom_count = 0
        for source, contents in zip(sources, results, strict=True):
            self.on_progress(1)
            if isinstance(contents, UnusableFile):
                self.on_unreadable(contents)
                continue
            waiting.append((source, contents))
            atom_count += len(contents.atoms)
            if atom_count >= ATOMS_PER_PASS:
                yield self._one_pass(waiting)
                waiting, atom_count = [], 0
        if waiting:
            yield self._one_pass(waiting)

    def _one_pass(self, waiting: list[tuple[Source, Contents]]) -> pl.DataFrame:
        sources, files = map(list, zip(*waiting, strict=True))
        polymers = find_polymers(files)
        for index, reason in files_without_angles(polymers, len(files)):
            self.on_no_angles(UnusableFile(sources[index].path, reason))
        labels = {
            "structure": [source.name for source in sources],
            "source": [source.listed_as or str(source.path) for source in sources],
        }
        return structure_rows(polymers, files, self.options, self.columns, labels)


def list_sources(
    paths: PathLike | Iterable[PathLike],
    topology: PathLike | None,
    on_remark: Callable[[str], object] = _warn,
) -> list[Source]:
    """A folder stands for the structure files in it. A file named twice is read once."""
    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.is_dir():
            files.append(path)
        elif inside := sorted(p for p in path.glob("[!.]*") if is_structure(p)):
            files += inside
        else:
            raise UserError(f"{path}: the folder holds no PDB, mmCIF or BinaryCIF files")
    if not files:
        raise UserError("no files were given")
    topology = None if topology is None else Path(topology)
    distinct = {path.parent.resolve() / path.name: path for path in files}.values()
    sources = [Source(path, structure_name(path), topology) for path in distinct]
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            on_remark(f"{count} files are named {name}, so their rows have the same `structure`")
    return sources


def torsion_columns(angles: Iterable[str] | None) -> list[str]:
    chosen = set(ANGLES if angles is None else [angles] if isinstance(angles, str) else angles)
    if unknown := sorted(chosen - set(ANGLES)):
        raise UserError(f"'{unknown[0]}' is not an angle; choose from {', '.join(ANGLES)}")
    return [name for name in TORSION_COLUMNS if name in chosen or name not in ANGLES]


def torsions(
    paths: PathLike | Iterable[PathLike],
    topology: PathLike | None = None,
    *,
    angles: Iterable[str] | None = None,
    stride: int = 1,
    start_ps: float | None = None,
    stop_ps: float | None = None,
    timestep_ps: float | None = None,
) -> pl.DataFrame:
    """The torsion table of structures or trajectories: a row per residue and model, in degrees.

    `paths` is a file, a folder or several of them; trajectories need a `topology`. `angles` names
    the angle columns to compute, by default all. Of a trajectory's frames from `start_ps` to
    `stop_ps`, every `stride`th is read; `timestep_ps` replaces the times that the file stores.

    An undefined angle is null. A file that cannot be read raises `UserError`, a `ValueError`; one
    that holds only Cα atoms, or no polymer, gives a warning.
    """
    extraction = Extraction(
        Reading(stride, start_ps, stop_ps, timestep_ps), torsion_columns(angles)
    )
    return pl.concat(extraction.chunks(list_sources(paths, topology)))


def residue_table(
    path: PathLike, options: "Extract | None" = None, topology: PathLike | None = None
) -> pl.DataFrame:
    """One file's torsion table, with the sequence, links and backbone that later stages need.

    A Cα-only file gives its rows and no angles; a file without a polymer gives no rows.
    """
    reading = Reading() if options is None else options.reading
    extraction = Extraction(reading, list(RESIDUE_COLUMNS), on_no_angles=repr)
    source = Source(Path(path), structure_name(Path(path)), Path(topology) if topology else None)
    return pl.concat(extraction.chunks([source]))
