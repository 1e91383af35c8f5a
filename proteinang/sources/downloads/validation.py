"""Whether mmCIF text is the whole of the entry that was asked for.

The archives' files are searched and not parsed, since every cached file goes through this.
"""

import re

from proteinang.sources.identifiers import NUMBERED_MODEL, model_identifier, parse_identifier

HEAD_BYTES = 4096  # an entry names itself in its first lines
STATED_NAME = re.compile(rb"""^(?:data_|_entry\.id\s+['"]?)([^\s'"]+)""", re.MULTILINE)
ACCESSION = re.compile(rb"\n_ma_target_ref_db_details\.db_accession\s+([A-Z0-9]+)")


def check_entry(text: bytes, identifier: str) -> None:
    """Raise ValueError, with the cause, if `text` is cut short or is another entry."""
    if b"_atom_site.Cartn_x" not in text and b"_ihm_sphere_obj_site.id" not in text:
        raise ValueError("it has no coordinates")
    # The archives end every table with a line "#", so a file cut at a line's end lacks the last.
    if re.search(rb"\n# *\r?\n", text[:HEAD_BYTES]):
        is_whole = text[-HEAD_BYTES:].rstrip().rpartition(b"\n")[2].startswith(b"#")
    else:
        is_whole = _has_every_molecule(text)
    if not is_whole:
        raise ValueError("it is cut short")
    names = (name.decode(errors="replace") for name in STATED_NAME.findall(text[:HEAD_BYTES]))
    stated = set(filter(None, map(parse_identifier, names)))
    if stated and parse_identifier(identifier) not in stated:
        other = min(stated)
        if not (NUMBERED_MODEL.fullmatch(other) and _models_accession(text, identifier)):
            raise ValueError(f"it holds {other}, not {identifier}")


def _has_every_molecule(text: bytes) -> bool:
    """Whether the last model has atoms of every chain and ligand that the header lists."""
    import gemmi  # slow to import, and the archives' own files never come here

    block = gemmi.cif.read_string(text, check_level=0)[0]
    models = list(block.find_values("_atom_site.pdbx_PDB_model_num"))
    molecules = list(block.find_values("_atom_site.label_asym_id"))
    in_last_model = molecules[models.index(models[-1]) if models else 0 :]
    return set(block.find_values("_struct_asym.id")) <= set(in_last_model)


def _models_accession(text: bytes, identifier: str) -> bool:
    """A bare accession may stand for a numbered model, unless that is of another protein."""
    if not identifier.startswith("AF-") or model_identifier(identifier):
        return False
    stated = ACCESSION.search(text)
    return not stated or stated[1].decode() == identifier.split("-")[1]
