"""A family's archives, each unpacked once into its results folder."""

import os
import re
import shutil
from pathlib import Path

from proteinang.errors import UserError
from proteinang.sources.named.items import Item
from proteinang.sources.named.local import digest, file_stamp, item_files
from proteinang.structures.archives import files_under, is_archive, unpack
from proteinang.structures.file_names import structures_among, trajectories_among

# Hidden, so that a pattern such as **/*.pdb does not find the copies.
UNPACKED = "work/.archives"
# Members with one name are told apart by their paths, so a copy keeps this much of its archive's.
KEPT_PATH_PARTS = 4


class Unpacked:
    """A copy is named by a digest of its archive's path, size and date, so later runs reuse it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / UNPACKED
        self._roots: dict[str, Path | None] = {}
        self._in_use: set[str] = set()
        self.faults: dict[str, str] = {}  # why an archive gave no files, by its path

    def files(self, path: str, inner: str, item: Item) -> list[str]:
        """What an archive, or the file, folder or pattern `inner` in it, stands for.

        A path that is no archive stands for itself, and so does an archive that has a fault.
        """
        if (root := self._root(path)) is None:
            return [path]
        if inner:
            inside = item._replace(source=f"./{inner}", folder=str(root))
            return list(map(os.path.normpath, item_files(inside)))
        wanted = trajectories_among if item.is_trajectory else structures_among
        if found := wanted(files_under(root)):
            return found
        kind = "trajectory" if item.is_trajectory else "structure"
        self.faults[path] = f"the archive holds no {kind} file"
        return [path]

    def _root(self, path: str) -> Path | None:
        if path not in self._roots:
            self._roots[path] = self._unpack(path) if is_archive(path) else None
        return self._roots[path]

    def _unpack(self, path: str) -> Path | None:
        archive = Path(path).resolve()
        copy = self._folder / digest([str(archive), str(file_stamp(path))])
        inside = Path(*archive.parts[1:][-KEPT_PATH_PARTS:])
        self._in_use.add(copy.name)
        if not copy.exists():
            scratch = copy.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)
            try:
                unpack(archive, scratch / inside)
                scratch.rename(copy)
            except UserError as error:
                self.faults[path] = str(error)
                return None
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return copy / inside

    def remove_unused(self) -> None:
        for copy in self._folder.glob("*"):
            if re.fullmatch("[0-9a-f]{16}", copy.stem) and copy.name not in self._in_use:
                shutil.rmtree(copy)
