"""The fit stage's work on side chains."""

from typing import NamedTuple

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.rotamers.model import SideChainModel
from proteinang.family.rotamers.side_chains import LEAST_OCCUPANCY, Locations, find_locations
from proteinang.family.rotamers.table import rotamer_table
from proteinang.family.rotamers.validation import fit_side_chains
from proteinang.family.rotamers.wells import CHI
from proteinang.stats.robust.model import Modes
from proteinang.stats.robust.sample import ColumnSample
from proteinang.store.schemas.rotamers import ROTAMERS


class SideChains(NamedTuple):
    """What `write_rotamers` hands to the rest of the stage.

    model : None if no side chain was observed.
    p : (observations and then those shown beside them, positions); members' are held out.
    summary : `notes`, `methods` and `references`.
    """

    model: SideChainModel | None
    p: np.ndarray
    summary: dict[str, list[str]]


def write_rotamers(
    family: AlignedFamily, backbone: ColumnSample, modes: Modes, mode_of: np.ndarray
) -> SideChains:
    """Write `rotamers.tsv`, and fit the model of side chains.

    Parameters
    ----------
    backbone : the sample of backbone angles, whose weights and held-out clusters are used here too.
    mode_of : (observations, positions), each residue's row among its position's `modes`, or −1.
    """
    n = family.observations.height
    p = np.full((n + family.shown.height, family.positions.height), np.nan)
    weights, clusters = np.zeros(n), np.zeros(n, int)
    weights[backbone.observation] = backbone.weight
    clusters[backbone.observation] = backbone.cluster
    locations = find_locations(family) if family.polymer == "protein" else None
    if locations is None or not weights[locations.observation].any():
        ROTAMERS.write(ROTAMERS.empty(), family.folder)
        return SideChains(None, p, {"notes": [], "methods": [], "references": []})

    table = rotamer_table(family, locations) if family.is_one_family else ROTAMERS.empty()
    ROTAMERS.write(table, family.folder)
    cells, main = (locations.observation, locations.column), locations.is_main
    mode = mode_of[cells] if len(modes) else np.full(len(main), -1)
    model, held_out = fit_side_chains(locations, modes, mode, weights, clusters)
    p[cells[0][main], cells[1][main]] = held_out[main]
    if family.shown.height and len(modes):
        p[n:] = _p_of(model, modes, family.beside())
    methods = _methods(family, locations)
    return SideChains(model, p, {"notes": [], "methods": methods, "references": ["lovell2000"]})


def _p_of(model: SideChainModel, modes: Modes, family: AlignedFamily) -> np.ndarray:
    codes = family.sequences[family.observations["member_index"].to_numpy()]
    columns, mode = np.indices(codes.shape)[1], modes.assign(family.angles()).mode
    chi = family.angles(CHI).reshape(codes.size, -1)
    return model.score(codes.ravel(), columns.ravel(), mode.ravel(), chi)[1].reshape(codes.shape)


def _methods(family: AlignedFamily, locations: Locations) -> list[str]:
    where = (
        "at each position for each residue type, given the backbone's mode and shrunk towards "
        "that type in the whole family"
    )
    symmetric = "Phe, Tyr, Asp and Glu" + ", and of Asn, Gln and His," * (not family.is_simulation)
    methods = [
        f"{locations.is_main.sum():,} side chains were given rotamers by the nearest well of each "
        f"χ angle, and modelled {where if family.is_one_family else 'by residue type'}.",
        f"The last χ of {symmetric} was taken modulo 180°.",
    ]
    if second := np.count_nonzero(~locations.is_main):
        methods.append(
            f"{second:,} second locations with at least {LEAST_OCCUPANCY:.0%} of the occupancy "
            "counted in proportion to it."
        )
    return methods
