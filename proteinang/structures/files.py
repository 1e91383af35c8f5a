"""Any supported structure file as a `gemmi.Structure`, and back."""

import codecs
import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gemmi

from proteinang.errors import UserError
from proteinang.store.atomic import atomic_path
from proteinang.structures.chemistry import FORCE_FIELD_KINDS
from proteinang.structures.cif_format import read_binary_cif, read_mmcif
from proteinang.structures.compression import read_bytes
from proteinang.structures.file_names import format_suffix, is_writable_structure
from proteinang.structures.pdb_format import Purpose, read_pdb

CIF_START = re.compile(rb"^[ \t]*data_", re.IGNORECASE | re.MULTILINE)
ATOM_RECORD = re.compile(rb"[\r\n](ATOM |HETATM)")
MESSAGEPACK_MAPS = {*range(0x81, 0x90), 0xDE, 0xDF}


class UnusableFile(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name on whatever is wrong with it."""
    try:
        yield
    except UnusableFile:
        raise
    except FileNotFoundError:
        raise UnusableFile(path, "the file does not exist") from None
    except UnicodeDecodeError:
        raise UnusableFile(path, "holds text that is not UTF-8") from None
    except (UserError, OSError) as error:
        raise UnusableFile(path, getattr(error, "strerror", None) or str(error)) from None


def read_structure(path: str | Path, purpose: Purpose = "whole") -> gemmi.Structure:
    """Read PDB, mmCIF or BinaryCIF, compressed or not. The content decides the format.

    Molecules that share a chain id may be separate chains with one name.
    """
    path = Path(path)
    with naming(path):
        content = read_bytes(path).removeprefix(codecs.BOM_UTF8)
        try:
            structure = _parse(content, format_suffix(path), purpose)
        except UserError:
            raise
        except (RuntimeError, ValueError, IndexError) as error:
            raise UserError(f"cannot be parsed ({' '.join(str(error).split())})") from None
        if not any(len(model) for model in structure):
            raise UserError("has no atoms, or its _atom_site table lacks a required column")
        return structure


def _parse(content: bytes, suffix: str, purpose: Purpose) -> gemmi.Structure:
    start = content[:4096].lstrip()
    if not start and not content.strip():
        raise UserError("the file is empty")
    if start.startswith(b"<"):
        raise UserError("is an HTML or XML page, not a structure; its download probably failed")
    if content[0] in MESSAGEPACK_MAPS and (suffix == ".bcif" or b"dataBlocks" in start):
        return read_binary_cif(content)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError("is UTF-16 text; save it as UTF-8 or plain text")
    if block := CIF_START.search(content, 0, 20_000 if start.startswith(b"#") else 1000):
        return read_mmcif(content[block.start() :], only_for_torsions=purpose != "whole")
    if start.startswith((b"ATOM ", b"HETATM", b"HEADER")) or ATOM_RECORD.search(content):
        return read_pdb(content, purpose)
    raise UserError("is not a PDB, mmCIF or BinaryCIF structure: it has no atom records")


def write_structure(structure: gemmi.Structure, path: Path) -> None:
    """Write atomically, as PDB or mmCIF by the suffix. `structure` is left as it is."""
    if not is_writable_structure(path):
        raise UserError(f"{path}: a structure's name must end in .pdb or .cif, with or without .gz")
    structure = structure.clone()
    _setup_entities(structure)
    if format_suffix(path) == ".cif":
        text = structure.make_mmcif_document().as_string()
    else:
        if any(len(chain.name) > 2 for model in structure for chain in model):
            raise UserError(f"{path}: the chain ids are too long for the PDB format; write a .cif")
        _shorten_residue_names(structure)
        text = structure.make_pdb_string()
    content = text.encode()
    with atomic_path(path) as scratch:
        zipped = path.suffix.lower() == ".gz"
        scratch.write_bytes(gzip.compress(content, mtime=0) if zipped else content)


def _setup_entities(structure: gemmi.Structure) -> None:
    """gemmi names subchains after chains, so those that share a name briefly get their own."""
    renamed = []
    for model in structure:
        seen = set()
        for index, chain in enumerate(model):
            if chain.name in seen:
                renamed.append((chain, chain.name))
                chain.name = str(index)
            else:
                seen.add(chain.name)
    structure.setup_entities()
    for chain, name in renamed:
        chain.name = name


def _shorten_residue_names(structure: gemmi.Structure) -> None:
    """The PDB format has three columns for them: LYSH becomes LYS."""
    for residue in (r for model in structure for chain in model for r in chain if len(r.name) > 3):
        if kind := FORCE_FIELD_KINDS.get(residue.name):
            residue.name = gemmi.expand_one_letter(kind.code, gemmi.ResidueKind.AA)
    structure.shorten_ccd_codes()
