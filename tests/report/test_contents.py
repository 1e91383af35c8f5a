import numpy as np
import polars as pl
import pytest
from matplotlib.path import Path as Polygon

from proteinang import MultivariateVonMises
from proteinang.report.findings.unusual import standing_out
from proteinang.report.plotted.densities import mode_outlines


@pytest.mark.parametrize(("kappa", "coupling"), [((3, 8), 2), ((90, 40), -50), ((4e4, 1e4), 1e4)])
def test_contours_hold_the_share_they_claim(kappa, coupling):
    kappa, lam = np.array(kappa, float), coupling * (1 - np.eye(2))
    draws = MultivariateVonMises([0, 0], kappa, lam).sample(20_000, np.random.default_rng(1))
    [outlines] = mode_outlines(kappa[None], lam[None])
    held = [Polygon(outline).contains_points(draws).mean() for outline in outlines]
    assert held == pytest.approx([0.5, 0.9], abs=0.025)


def test_chance_rarely_makes_a_member_unusual():
    def named(counts):
        scores = pl.DataFrame({"unusual": counts, "residues": 129, "share": counts / 129})
        return standing_out(scores, 0.01)["unusual"].to_list()

    families = np.random.default_rng(1).binomial(129, 0.01, (200, 30))
    assert np.mean([bool(named(counts)) for counts in families]) <= 0.05
    assert named(np.array([12, 4, 1, 0])) == [12]
