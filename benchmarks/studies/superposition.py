"""Accuracy of superposition: `python -m benchmarks.studies.superposition [PART...]`.

The parts are simulated, shuffled, proteases, globins and verdicts.
"""

import sys
from functools import cache
from itertools import combinations

import numpy as np

from benchmarks.harness import DATA
from benchmarks.tm_align import tm_align
from proteinang.geometry.rotations import rotation_angle, uniform_rotations
from proteinang.superpose.labelled import superpose_labelled
from proteinang.superpose.points import read_points
from proteinang.superpose.unlabelled import superpose_unlabelled

FAMILIES = DATA / "families"


@cache
def trace(text, atom="CA"):
    points = read_points(str(text)).named([atom])
    return points.xyz, points.linked([atom])


def match_traces(first, second, **options):
    return superpose_unlabelled(first[0], second[0], (first[1], second[1]), **options)


def some_pairs(items, most):
    pairs = list(combinations(items, 2))
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:most]]


def members(family):
    header, *rows = (FAMILIES / family / "members.tsv").read_text().splitlines()
    rows = [dict(zip(header.split("\t"), row.split("\t"), strict=True)) for row in rows]
    return [f"{FAMILIES / family / row['file']}:{row['chains'].split(',')[0]}" for row in rows]


def hide(points, rng):
    """The points after a random rigid motion, and the rotation and translation that undo it."""
    rotation, translation = uniform_rotations(1, rng=rng)[0], rng.normal(size=3) * 20
    return (points - translation) @ rotation, rotation, translation


def covers(posterior, rotation, translation, sigma):
    """Whether the 95% regions of the rotation, of B's centre and of σ hold the truth."""
    turn = np.degrees(rotation_angle(rotation, posterior.rotation))
    shift = rotation @ posterior.b.mean(axis=0) + translation - posterior.moved.mean(axis=0)
    low, high = np.quantile(posterior.sigma, [0.025, 0.975])
    return [
        turn <= posterior.rotation_radius,
        np.linalg.norm(shift) <= posterior.centre_radius,
        low <= sigma <= high,
    ]


def labelled_coverage(n, replicates):
    rng, hits = np.random.default_rng(n), []
    for _ in range(replicates):
        hidden, sigma = rng.normal(size=(n, 3)) * [12, 8, 5], rng.uniform(0.1, 0.6)
        a, b = hidden + sigma * rng.normal(size=(2, n, 3))
        b, *motion = hide(b, rng)
        hits.append(covers(superpose_labelled(a, b, rng), *motion, sigma))
    return np.mean(hits, axis=0)


def unlabelled_trials(replicates, **options):
    """Green and Mardia's model: Poisson points in a box, seen in both sets or in one, with noise.

    Returns the coverage, and every listed pair's probability and truth.
    """
    rng, hits, probabilities, truths = np.random.default_rng(1), [], [], []
    for _ in range(replicates):
        both, only_a, only_b = rng.poisson([60, 12, 12])
        hidden = rng.random((both + only_a + only_b, 3)) * [26, 22, 18]
        sigma = rng.uniform(0.3, 0.6)
        a, b = hidden + sigma * rng.normal(size=(2, *hidden.shape))
        b, *motion = hide(np.concatenate([b[:both], b[both + only_a :]]), rng)
        posterior = superpose_unlabelled(a[: both + only_a], b, rng=rng, **options).posterior
        hits.append(covers(posterior, *motion, sigma))
        in_a, in_b = posterior.pairs[posterior.listed].T
        probabilities.append(posterior.probability[posterior.listed])
        truths.append((in_a == in_b) & (in_a < both))
    return np.mean(hits, axis=0), np.concatenate(probabilities), np.concatenate(truths)


def shuffled_copy(points, rng):
    """The share of a noisy, reordered 70% of the points that is matched rightly."""
    kept = rng.permutation(len(points))[: round(0.7 * len(points))]
    copy = hide(points[kept] + 0.5 * rng.normal(size=(len(kept), 3)), rng)[0]
    match = superpose_unlabelled(points, copy, rng=rng)
    in_a, in_b = match.posterior.pairs[match.posterior.likely].T
    return match.support.convincing * (kept[in_b] == in_a).sum() / len(kept)


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def simulated():
    coverage, probability, truth = unlabelled_trials(150)
    rows = [(f"labelled, {n} points", 300, labelled_coverage(n, 300)) for n in (5, 100)]
    rows.append(("unlabelled, about 72 points", 150, coverage))
    table(
        ["Data", "Replicates", "Rotation", "Centre", "σ"],
        [(name, count, *(f"{hit:.1%}" for hit in hits)) for name, count, hits in rows],
    )
    edges = [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1]
    bins = np.digitize(probability, edges[1:-1]) == np.arange(len(edges) - 1)[:, None]
    table(
        ["Probability", "Pairs", "Mean probability", "Truly matched"],
        [
            (
                f"{low}–{high}",
                own.sum(),
                f"{probability[own].mean():.3f}",
                f"{truth[own].mean():.3f}",
            )
            for low, high, own in zip(edges, edges[1:], bins, strict=False)
        ],
    )


def shuffled():
    rng, rows = np.random.default_rng(2), []
    for family, atom in [("serine_proteases", "CA"), ("globins", "CA"), ("trna", "C4'")]:
        right = [shuffled_copy(trace(member, atom)[0], rng) for member in members(family)[:8]]
        rows.append((family, len(right), f"{np.mean(right):.1%}", f"{min(right):.1%}"))
    table(["Shuffled copies of", "Copies", "Matched rightly", "Worst"], rows)


def proteases():
    records = (FAMILIES / "serine_proteases/alignment.a2m").read_text().split(">")[1:]
    columns = {}
    for name, *lines in map(str.splitlines, records):
        letters = np.array(list("".join(lines).replace(" ", "")))
        columns[name.split()[0][:6]] = np.flatnonzero(np.char.isalpha(letters))
    agreed, likely, converged = [], [], []
    for names in some_pairs(sorted(columns), 25):
        traces = [trace(FAMILIES / f"serine_proteases/{name}.pdb.gz") for name in names]
        assert [len(own[0]) for own in traces] == [len(columns[name]) for name in names]
        posterior = match_traces(*traces).posterior
        in_a, in_b = posterior.pairs[posterior.likely].T
        agreed.append(columns[names[0]][in_a] == columns[names[1]][in_b])
        likely.append(len(in_a))
        converged.append(posterior.converged)
    overall, worst = np.concatenate(agreed).mean(), min(map(np.mean, agreed))
    table(
        ["Pairs of proteases", "Converged", "Likely pairs", "Agree with the alignment", "Worst"],
        [(len(agreed), sum(converged), f"{np.mean(likely):.0f}", f"{overall:.1%}", f"{worst:.1%}")],
    )


def globins():
    figures, verdicts = [], []
    for pair in some_pairs(members("globins"), 60):
        traces = list(map(trace, pair))
        match = match_traces(*traces)
        ours = match.posterior.distances[match.posterior.likely]
        theirs = tm_align(traces[0][0], traces[1][0])[1]
        figures.append([(len(d), np.sqrt(np.mean(d**2)), (d < 3).sum()) for d in (ours, theirs)])
        verdicts.append((match.support.convincing, match.posterior.converged))
    figures, (convincing, converged) = np.array(figures), np.array(verdicts).T
    figures[~convincing, 0, ::2] = 0  # no pairs are listed then
    table(
        [f"Mean of {len(figures)} pairs of globins", "Matched pairs", "RMSD (Å)", "Within 3 Å"],
        [
            (name, f"{count:.1f}", f"{rmsd:.2f}", f"{close:.1f}")
            for name, (count, rmsd, close) in zip(
                ("ours", "TM-align"), figures.mean(0), strict=True
            )
        ],
    )
    ratio = figures[:, 0, 2] / figures[:, 1, 2]
    print(
        f"\n{convincing.sum()} are convincing and {converged.sum()} converged; "
        f"{(ratio >= 0.9).sum()} reach 90% of TM-align's pairs within 3 Å, "
        f"and the lowest convincing one {ratio[convincing].min():.0%}."
    )


def site(member, rng):
    """The 50 heavy atoms nearest to a random one, in no order."""
    atoms = read_points(member).xyz
    return atoms[np.argsort(np.linalg.norm(atoms - rng.choice(atoms), axis=1))[:50]]


def verdicts():
    rng = np.random.default_rng(3)
    proteins = ["globins", "serine_proteases", "lysozyme_c", "cytochrome_c", "staph_nuclease"]
    rnas = ["trna", "tpp_riboswitch", "sarcin_ricin_loop"]

    def across(families, count):
        twos = list(combinations(families, 2)) * count
        return [[str(rng.choice(members(family))) for family in two] for two in twos]

    def chains(pairs, atom):
        return (match_traces(trace(a, atom), trace(b, atom), most_draws=4) for a, b in pairs)

    def row(name, matches):
        strengths = np.array([match.support.strength for match in matches])
        span = f"{strengths.min():.2f} to {strengths.max():.2f}"
        return name, len(strengths), (strengths > 1).sum(), span

    sites = ([site(member, rng) for member in two] for two in across(proteins, 3))
    kinds = {
        "proteins of different families": chains(across(proteins, 3), "CA"),
        "sites of different families": (superpose_unlabelled(*two, most_draws=4) for two in sites),
        "RNAs of different families": chains(across(rnas, 5), "C4'"),
        **{f"within {name}": chains(some_pairs(members(name), 8), "C4'") for name in rnas},
    }
    table(["Pairs", "Count", "Convincing", "Strength"], map(row, kinds, kinds.values()))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (simulated, shuffled, proteases, globins, verdicts)}
    for name in sys.argv[1:] or parts:
        parts[name]()
