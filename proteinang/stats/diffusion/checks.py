"""The five checks that a rate must pass to be a property of the process and not of the sampling.

Times are in frames here. A check that fails returns what it found and what would help.
"""

from typing import NamedTuple

import numpy as np

from proteinang.stats.diffusion.motions import Motions
from proteinang.stats.diffusion.series import Moments, Trigonometry
from proteinang.stats.linalg import diagonal
from proteinang.stats.result import TOO_SHORT
from proteinang.stats.wrapped_normal.inverse import univariate_variance

DEGENERATE = "degenerate"
TOO_FAR_APART = "frames too far apart"
NOT_ONE_DIFFUSION = "not one diffusion"
SEVERAL_STATES = "several states"

SMALLEST_VARIANCE = 1e-10  # square radians; anything less is rounding
RELAXATIONS_NEEDED = 50  # they fix a rate to about 20%
SHAPE_RATIO = 1.5  # simulated diffusions stay below it, and two-state controls exceed it


class Lagged(NamedTuple):
    """At each lag in frames: the pairs of frames used, and C = S − D/2 (NaN if lost in noise)."""

    lags: np.ndarray
    pairs: np.ndarray
    covariances: np.ndarray


def is_definite(cov: np.ndarray) -> bool:
    return bool(np.linalg.eigvalsh(cov)[..., 0].min() > SMALLEST_VARIANCE)


def has_direction(moments: Moments) -> bool:
    """Whether every mean cosine stands clear of a uniform angle's, whose error is 1/√(2n)."""
    return bool(moments.cos.min() > min(3 * np.sqrt(moments.size), moments.size / 2))


def smallest_correlation(p: int, pairs: np.ndarray | int) -> np.ndarray:
    """The least ρ that gives a usable rate: clear of 0, and of the noise in p motions."""
    return np.maximum(0.2, 4 * np.sqrt(p / np.maximum(pairs, 1)))


def relaxation_frames(correlations: np.ndarray) -> np.ndarray:
    """−1/log ρ, which is 0 for ρ ≤ 0 and very large for ρ ≥ 1."""
    return -1 / np.log(np.clip(correlations, 1e-300, 1 - 1e-15))


def lagged_covariances(angles: Trigonometry, cov: np.ndarray, slowest: float) -> Lagged:
    """Lags 1, 2, 4, … as far as `check_decay` needs, and on while some correlation remains."""
    rows, lag, moments = [], 1, angles.steps.total
    while moments.size:
        lagged = cov - moments.covariance / 2 if has_direction(moments) else cov * np.nan
        rows.append((lag, moments.size, lagged))
        lag *= 2
        remains = (lagged.diagonal() > 0.15 * cov.diagonal()).any()
        if lag > (len(angles.age) / 10 if remains else max(4, 2 * slowest)) and lag > 4:
            break
        moments = angles.increments(lag)
    return Lagged(*map(np.array, zip(*rows, strict=True)))


def check_spread(frames: Moments, steps: Moments) -> str | None:
    if not has_direction(frames):
        return "an angle has no mean direction, as happens with opposite states or free rotation"
    if frames.covariance.diagonal().min() <= SMALLEST_VARIANCE:
        return "an angle does not move"
    if not is_definite(frames.covariance):
        return "no wrapped normal has the frames' moments, as happens with several states"
    if not is_definite(steps.covariance) and has_direction(steps):
        return "no wrapped normal has the increments' moments, as happens with jumps"
    return None


def check_spacing(correlations: np.ndarray, n: int) -> str | None:
    needed, fastest = smallest_correlation(len(correlations), n), correlations.min()
    if fastest >= needed or needed >= 1:  # so few frames fail the next check instead
        return None
    remedy = "save frames more often" if fastest < 0.2 else "save more frames"
    return (
        f"the fastest motion keeps a correlation of {max(fastest, 0):.2f} from frame to frame, "
        f"and {needed:.2f} is needed; {remedy}"
    )


def too_few_increments(n: int, p: int) -> str:
    return f"over {16 * p} increments are needed, and there are {n}; run longer"


def check_length(slowest: float, n: int, p: int, longest_run: int) -> str | None:
    if smallest_correlation(p, n) >= 1:
        return too_few_increments(n, p)
    if n < RELAXATIONS_NEEDED * slowest:
        return (
            f"the frames cover {n / slowest:.3g} of the slowest relaxation time, and "
            f"{RELAXATIONS_NEEDED} are needed; run longer"
        )
    if longest_run < max(4, 2 * slowest):
        return (
            f"the longest unbroken run has {longest_run + 1} frames, too few to follow the "
            "relaxation; run each replica longer"
        )
    return None


def check_decay(motions: Motions, correlations: np.ndarray, lagged: Lagged, n: int) -> str | None:
    """Each motion of one diffusion has the correlation ρ^L at lag L."""
    times = relaxation_frames(correlations)
    tested = (lagged.lags > 1) & (lagged.lags <= max(4, 2 * times.max()))
    lags = lagged.lags[tested]
    seen = diagonal(motions.vectors.T @ lagged.covariances[tested] @ motions.vectors)
    seen, expected = np.nan_to_num(seen), np.maximum(correlations, 0) ** lags[:, None]
    excess = np.abs(seen - expected) - np.maximum(0.1, 3 * np.sqrt(np.maximum(times, 1) / n))
    if not (excess > 0).any():
        return None
    worst = np.unravel_index(excess.argmax(), excess.shape)
    return (
        f"after {lags[worst[0]]} frames a motion keeps a correlation of {seen[worst]:.2f}, where "
        f"one diffusion would keep {expected[worst]:.2f}; read the apparent times against lag"
    )


def relative_kurtosis(moments: Moments) -> np.ndarray:
    """E(1 − cos)² of each angle over a wrapped normal's: if narrow, a third of the kurtosis."""
    cos, sines = moments.means()
    gap = 1 - cos
    # The denominator is 3/2 − 2c + c⁴/2, factored; 1e-13 hides rounding in nearly still angles.
    return (2 * gap - diagonal(sines) + 1e-13) / (gap**2 * (cos**2 + 2 * cos + 3) / 2 + 1e-13)


def check_shape(frames: Moments, steps: Moments, slowest: float) -> str | None:
    """Moments and score matching agree on the variance of a wrapped normal.

    They also agree for any narrow law, however many states it has. Kurtosis tells those apart:
    it is low for two states side by side, and high for increments that include jumps.
    """
    cos, sines = frames.means()
    ratio = (frames.covariance.diagonal() / univariate_variance(cos / sines.diagonal())).max()
    remedy = "read the states and their crossings"
    if ratio > SHAPE_RATIO:
        return f"an angle's variance is {ratio:.3g} times that of its core; {remedy}"
    flatness = 1 / relative_kurtosis(frames).min()
    if flatness > max(SHAPE_RATIO, 1 + 5 * np.sqrt(max(slowest, 1) / frames.size)):
        return f"an angle's distribution is flat-topped or has two peaks; {remedy}"
    if relative_kurtosis(steps).max() > max(SHAPE_RATIO, 1 + 12 / np.sqrt(steps.size)):
        return f"the increments include jumps; {remedy}"
    return None


def failed_checks(
    angles: Trigonometry, motions: Motions, correlations: np.ndarray, lagged: Lagged
) -> dict[str, str]:
    """The other four checks, for a series that has passed `check_spread`."""
    frames, steps = angles.frames.total, angles.steps.total
    n, slowest = int(steps.size), relaxation_frames(correlations).max()
    findings = {
        TOO_FAR_APART: check_spacing(correlations, n),
        TOO_SHORT: check_length(slowest, n, len(correlations), angles.age.max()),
        NOT_ONE_DIFFUSION: check_decay(motions, correlations, lagged, n),
        SEVERAL_STATES: check_shape(frames, steps, slowest),
    }
    return {check: finding for check, finding in findings.items() if finding}
