"""Which format a file is in, from its first bytes, so that a refusal can name it."""

import re
from typing import NamedTuple

HEAD_BYTES = 4096


class Format(NamedTuple):
    """A file format.

    Attributes
    ----------
    name
        What users call it, with its article.
    reader
        MDAnalysis's name for it; empty if it is not read.
    holds
        "structure" (names and coordinates), "topology" (names), "trajectory" (coordinates),
        or empty.
    """

    name: str
    reader: str = ""
    holds: str = ""


GRO = Format("a GRO file", "GRO", "structure")
CHARMM_CRD = Format("a CHARMM CRD file", "CRD", "structure")
PQR = Format("a PQR file", "PQR", "structure")
MDCRD = Format("an Amber mdcrd trajectory", "TRJ", "trajectory")
GROMACS_TOPOLOGY = Format("a GROMACS topology", "ITP", "topology")
_LINE = rb"[^\n]*\n"
_NUMBER = rb" *-?\d+\.\d"
# Tried in this order, each from the file's first byte.
SIGNATURES = {
    rb"\0\0\x07[\xcb\xe7]": Format("an XTC trajectory", "XTC", "trajectory"),
    rb"\0\0\x07\xc9": Format("a TRR trajectory", "TRR", "trajectory"),
    rb".{4,8}CORD": Format("a DCD trajectory", "DCD", "trajectory"),
    rb"CDF[\x01\x02]": Format("a NetCDF trajectory", "NCDF", "trajectory"),
    rb"\x89HDF": Format("an HDF5 file", "H5MD", "trajectory"),
    rb"\0.{7}VERSION": Format("a GROMACS TPR file", "TPR", "topology"),
    rb"\s*PSF\b": Format("a PSF topology", "PSF", "topology"),
    rb"%VERSION": Format("an Amber topology", "TOP", "topology"),
    rb"ITEM: ": Format("a LAMMPS dump", "LAMMPSDUMP", "trajectory"),
    rb".*@<TRIPOS>": Format("a MOL2 file", "MOL2", "structure"),
    rb"(\*%s)+ *\d+( +EXT)?\s*\n" % _LINE: CHARMM_CRD,
    rb"%s *\d+\s*\n[ \d-]{4}\d.{15}%s" % (_LINE, _NUMBER): GRO,
    rb"%s *\d+( [^\n]*)?\r?\n(%s{7}){3}" % (_LINE, _NUMBER): Format(
        "an Amber restart file", "INPCRD", "trajectory"
    ),
    rb"%s(%s{3}){10}\r?\n" % (_LINE, _NUMBER): MDCRD,
    rb" *\d+\s*?\n%s *\w+(\s+-?\d+\.\d+){3}" % _LINE: Format("an XYZ file", "XYZ", "trajectory"),
    rb".*\[ *moleculetype *\]": GROMACS_TOPOLOGY,
    rb".*<PDBx:": Format("PDBML (XML)"),
    rb"\s*<": Format("an HTML or XML page, as a failed download leaves"),
    rb"(%s){3}[^\n]*V[23]000" % _LINE: Format("an SDF or MOL file"),
    rb"(SEQUENCE|SCORE):": Format("a Rosetta silent or score file"),
    rb"\s*>": Format("a FASTA file"),
    rb"\s*[{\[]": Format("JSON"),
    rb"MTZ ": Format("an MTZ file of reflections"),
    rb".{208}MAP ": Format("a CCP4 or MRC map"),
    rb"%PDF": Format("a PDF document"),
    rb"\x28\xb5\x2f\xfd": Format("compressed with Zstandard"),
    rb"\x1f\x9d": Format("compressed with Unix compress"),
}
# For formats that have no signature, and files whose first lines are unusual.
SUFFIXES = {
    ".gro": GRO,
    ".pqr": PQR,
    ".top": GROMACS_TOPOLOGY,  # Amber's have a signature
    ".data": Format("a LAMMPS data file, without the names of its atoms"),
    ".cor": CHARMM_CRD,
    ".mmtf": Format("an MMTF file", "MMTF", "structure"),
    ".dms": Format("a Desmond DMS file", "DMS", "structure"),
    **dict.fromkeys((".mdcrd", ".trj", ".crdbox"), MDCRD),
}


def find_format(head: bytes, suffix: str) -> Format | None:
    """The format of a file that is not PDB or mmCIF, by its first bytes or else its suffix."""
    for signature, found in SIGNATURES.items():
        if re.match(signature, head[:HEAD_BYTES], re.DOTALL):
            return found
    return SUFFIXES.get(suffix)
