"""Coverage of the 95% intervals in form.tsv: `python -m benchmarks.studies.form_spreads`."""

import numpy as np
from scipy.spatial.transform import Rotation

from proteinang.form import spreads

WIDTHS = np.array([0.2, 0.1, 0.06])


def draw(units, copies, positions, rng):
    """Normal vectors, turns by them, and tilted axes. Copies share 3/4 of the variance."""
    shared = np.repeat(rng.normal(size=(units, positions, 3)), copies, axis=0)
    vectors = WIDTHS * (np.sqrt(0.75) * shared + 0.5 * rng.normal(size=shared.shape))
    frames = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*shared.shape, 3)
    unit = np.arange(len(shared)) // copies
    return [
        spreads.Sample.of(v, np.ones(len(unit)), unit) for v in (vectors, frames, frames[..., 2])
    ]


def estimates(places, frames, axes):
    columns = spreads.mean_form(places) | spreads.orientations(frames) | spreads.directions(axes)
    names = ("spread", "orientation_spread", "direction_spread")
    return np.array([[columns[name + end] for name in names] for end in ("", "_low", "_high")])


def coverage(units, copies, positions=4000):
    rng = np.random.default_rng(units)
    truth = estimates(*draw(100_000, 1, 1, rng))[0]
    _, low, high = estimates(*draw(units, copies, positions, rng))
    return ((low <= truth) & (truth <= high)).mean(axis=1)


if __name__ == "__main__":
    print("| Entries | Chains each | Place | Orientation | Direction |\n|---|---|---|---|---|")
    for units, copies in [(5, 1), (10, 1), (10, 4), (30, 1), (30, 4), (100, 1)]:
        print(f"| {units} | {copies} |", *(f"{share:.1%} |" for share in coverage(units, copies)))
