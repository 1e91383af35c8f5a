"""The SME of data that arrive in chunks, in one process or many."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import checked_sample, warn_if_degrees
from proteinang.stats.result import Fit
from proteinang.stats.uncertainty import cluster_codes
from proteinang.stats.von_mises.fitting.fit import fit_sample, score_matching
from proteinang.stats.von_mises.fitting.sample import Sample
from proteinang.stats.von_mises.fitting.totals import GROUPS, Totals
from proteinang.stats.von_mises.model import MultivariateVonMises

MAX_ANGLES = 40  # the running sums grow as the cube of this


class StreamingVonMises:
    """Running sums whose `fit` equals `MultivariateVonMises.fit` on all the rows at once.

    Complete rows are not kept; those with missing angles are. It pickles, and `merge` joins the
    streams of several processes. Standard errors come from 20 groups into which rows are dealt,
    a whole cluster to one group.

    Parameters
    ----------
    n_angles : p, from 1 to 40.

    Examples
    --------
    >>> theta = np.random.default_rng(0).vonmises(1, 9, (200, 2))
    >>> streamed = StreamingVonMises(2).update(theta[:50]).update(theta[50:]).fit()
    >>> np.allclose(streamed.model.kappa, MultivariateVonMises.fit(theta).model.kappa)
    True
    """

    def __init__(self, n_angles: int) -> None:
        if not 1 <= n_angles <= MAX_ANGLES:
            raise UserError(f"a stream takes 1 to {MAX_ANGLES} angles, not {n_angles}")
        self.n_angles = n_angles
        self._totals = Totals.empty(n_angles)
        self._incomplete = [(np.empty((0, n_angles)), np.empty(0), np.empty(0, dtype=int))]

    def update(
        self, theta: ArrayLike, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
    ) -> "StreamingVonMises":
        """Add `theta` (n, p) in radians, with `weights` and `clusters` (n,); return this stream.

        A cluster's label must be the same in every chunk.
        """
        angles, mass = checked_sample(theta, weights)
        self._check_angles(angles.shape[1])
        warn_if_degrees(angles)
        if clusters is None:
            groups = (self._totals.counts.sum() + np.arange(len(angles))) % GROUPS
        else:
            codes = cluster_codes(clusters, len(angles))
            labels = np.asarray(clusters)[np.unique(codes, return_index=True)[1]].tolist()
            # Python's own hash of a string differs between processes.
            keys = [zlib.crc32(str(label).encode()) for label in labels]
            groups = np.array(keys, dtype=int)[codes] % GROUPS
        absent = np.isnan(angles).sum(axis=1)
        whole, partial = (mass > 0) & (absent == 0), (mass > 0) & (absent % self.n_angles > 0)
        self._totals.add(angles[whole], mass[whole], groups[whole])
        if partial.any():
            self._incomplete.append((angles[partial], mass[partial], groups[partial]))
        return self

    def merge(self, other: "StreamingVonMises") -> "StreamingVonMises":
        """Add the rows of an `other` stream to this one, and return this one."""
        self._check_angles(other.n_angles)
        self._totals += other._totals
        self._incomplete += other._incomplete
        return self

    def fit(
        self,
        *,
        prior_cov: ArrayLike | None = None,
        prior_weight: float = 3.0,
        band: int | None = None,
        penalty: float = 0.0,
    ) -> Fit[MultivariateVonMises]:
        """The score matching estimate from the rows so far, as a `Fit`.

        `prior_cov`, `prior_weight`, `band` and `penalty` are as in `MultivariateVonMises.fit`.
        """
        angles, weights, groups = map(np.concatenate, zip(*self._incomplete, strict=True))
        sample = Sample.of(angles, weights, groups, self._totals)
        return fit_sample(score_matching(sample, prior_cov, prior_weight, band, penalty), sample)

    def _check_angles(self, count: int) -> None:
        if count != self.n_angles:
            raise UserError(f"this stream has {self.n_angles} angles, not {count}")
