"""A family's chain model: choosing the relatives to keep, and calibrating on held-out chains."""

import json
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from proteinang.alignment.aligned import MODELLED_ANGLES, AlignedFamily
from proteinang.family.chain.context import nominal_context_p
from proteinang.family.chain.members import TRAITS, aligned_chains, in_chain_order, traits_of
from proteinang.family.chain.model import FamilyChain, coefficients_from
from proteinang.family.density.calibration import Calibration
from proteinang.family.density.validation import HeldOut
from proteinang.family.torsions import Torsions
from proteinang.stats.chain.model import ChainModel
from proteinang.stats.chain.prediction import Coefficients
from proteinang.stats.chain.relatives import MOST_RELATIVES, AlignedChains

KEPT_RESIDUES, MOST_KEPT = 80_000, 400  # of relatives; they take about 1.5 MB of `model.json`
# Held-out residues that calibrate p_context, in stretches of limited length. About 60 of them lie
# below p = 0.01, which fixes that level to within a fifth or so.
CHECKED_RESIDUES, LONGEST_STRETCH = 6000, 200
FALLBACK_ODDS = 4.0 ** np.arange(4)  # those tried; the score is flat within a factor of two


def fit_chain(
    family: AlignedFamily, torsions: Torsions, held_out: HeldOut | None
) -> tuple[FamilyChain | None, dict[str, Any] | None]:
    """The chain model, and its part of the summary. Without `held_out` it is not calibrated."""
    if not family.is_one_family:
        return None, None
    units = family.observations.select("member", "model", unit="fold")
    chains = aligned_chains(family, units["unit"].to_numpy())
    length = (chains.kind >= 0).sum(axis=1).mean()
    count = int(np.clip(KEPT_RESIDUES / length, MOST_RELATIVES, MOST_KEPT))
    rows, weight = weighted_sample(chains.weight, count)
    known = AlignedChains(*(each[rows] for each in chains))._replace(weight=weight)
    model = ChainModel(known, traits_of(family.polymer), _coefficients(family))
    omega = np.full(known.kind.shape, np.nan)
    if family.polymer == "protein":
        omega = family.angles(["omega"])[rows, :, 0]
    chain, summary = FamilyChain(model, omega, 1, None, units), {"relatives": len(rows)}
    if not held_out:
        return chain, summary

    # Relatives are left out by the folds of the position models, which are the fallback.
    fold = torsions.as_table(held_out.fold, -1).max(axis=1)
    model = replace(model, known=known._replace(unit=fold[rows]))
    count = int(CHECKED_RESIDUES / min(length, LONGEST_STRETCH))
    rows, weight = weighted_sample(chains.weight * (fold >= 0), count)
    new, cells = in_chain_order(chains._replace(unit=fold), rows, LONGEST_STRETCH)
    alone = torsions.as_table(held_out.log_density, np.nan)[cells]
    scores, scored = model.score(new, chains.theta[cells]), np.isfinite(alone)
    weight = np.broadcast_to(weight[:, None], alone.shape)[scored]
    gains = [
        np.average((scores.with_fallback(alone, odds) - alone)[scored], weights=weight)
        for odds in FALLBACK_ODDS
    ]
    nominal = nominal_context_p(scores, new, alone)[scored]
    chain = replace(
        chain,
        fallback_odds=float(FALLBACK_ODDS[np.argmax(gains)]),
        calibration=Calibration.fit(nominal, weight),
    )
    return chain, summary | {"residues": len(nominal), "gain_over_positions": float(max(gains))}


def _coefficients(family: AlignedFamily) -> Coefficients:
    """`benchmarks/studies/chain_tuning.py` fitted them, for each polymer's usual angles."""
    if family.angle_names != MODELLED_ANGLES[family.polymer]:
        return Coefficients.plain(len(family.angle_names), len(TRAITS[family.polymer]))
    path = files(__package__) / f"{family.polymer}.json"
    return coefficients_from(json.loads(path.read_text(encoding="utf-8")))


def weighted_sample(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` indices, and weights with which they stand for all (priority sampling)."""
    priority = weights / (1 - np.random.default_rng(0).random(len(weights)))
    order = np.argsort(-priority, kind="stable")[: np.count_nonzero(weights)]
    threshold = priority[order[count]] if count < len(order) else 0
    return order[:count], np.maximum(weights[order[:count]], threshold)
