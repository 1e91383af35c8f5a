"""Coverage, refusals and approximation error of the wrapped-normal diffusion.

`python -m benchmarks.studies.diffusion [RUNS]`
"""

import sys
from collections import Counter, defaultdict

import numpy as np
from scipy.optimize import minimize

from proteinang import WrappedNormal, WrappedNormalDiffusion
from proteinang.stats.angles import wrap

DESIGN = ("Angles", "Frames", "Variance", "Seam", "Method", "Runs")
PARAMETERS = ("mu", "cov", "drift_matrix", "diffusion_matrix", "relaxation_times")


def random_diffusion(
    p: int, rng: np.random.Generator, variance: float = 0.4, seam: bool = False
) -> WrappedNormalDiffusion:
    """Correlated angles whose largest variance is `variance`, relaxing in 2 to 10 frames."""
    root = rng.normal(size=(p, 3 * p))
    cov = root @ root.T
    cov *= variance / cov.diagonal().max()
    shapes = np.linalg.cholesky(cov) @ np.linalg.qr(rng.normal(size=(p, p)))[0]
    mu = np.pi + rng.normal(0, 0.05, p) if seam else rng.uniform(-2, 2, p)
    diffusion = (shapes * 2 / np.geomspace(10, 2, p)) @ shapes.T
    return WrappedNormalDiffusion.from_stationary(WrappedNormal(mu, cov), diffusion)


def stationary_path(model: WrappedNormalDiffusion, n: int, rng: np.random.Generator) -> np.ndarray:
    return model.simulate(model.stationary.sample(1, rng)[0], 1, n - 1, rng)


def rate_error(model: WrappedNormalDiffusion, truth: WrappedNormalDiffusion) -> float:
    """The larger relative error of A and Σ, in the Frobenius norm."""
    pairs = [(getattr(model, name), getattr(truth, name)) for name in PARAMETERS[2:4]]
    return max(np.linalg.norm(found - true) / np.linalg.norm(true) for found, true in pairs)


def maximise_numerically(path: np.ndarray, dt: float) -> WrappedNormalDiffusion:
    """What a user would write: L-BFGS on the transition density, from each angle's variances."""
    p, mean = path.shape[1], np.angle(np.exp(1j * path).mean(axis=0))
    scales = np.array([wrap(path - mean).std(0), wrap(np.diff(path, axis=0)).std(0) / dt**0.5])
    rows, columns = np.tril_indices(p)

    def model(x: np.ndarray) -> WrappedNormalDiffusion:
        roots, entries = np.zeros((2, p, p)), x[p:].reshape(2, -1)
        roots[:, rows, columns] = np.where(rows == columns, np.exp(entries), entries)
        roots *= scales[..., None]
        cov, diffusion = roots @ roots.mT
        return WrappedNormalDiffusion.from_stationary(WrappedNormal(mean + x[:p], cov), diffusion)

    def cost(x: np.ndarray) -> float:
        return -model(x).transition_logpdf(path[1:], path[:-1], dt).mean()

    start = np.zeros(p + 2 * len(rows))
    return model(minimize(cost, start, method="L-BFGS-B", bounds=[(-3, 3)] * len(start)).x)


def recovery(
    runs: int, p: int, n: int, variance: float, seam: bool, method: str = "moments"
) -> dict[str, float]:
    """The share of fits established, their mean error, and each parameter's coverage."""
    rng, found = np.random.default_rng([p, n, seam]), defaultdict(list)
    for _ in range(runs):
        truth = random_diffusion(p, rng, variance, seam)
        fit = WrappedNormalDiffusion.fit(stationary_path(truth, n, rng), 1, method)
        found["established"].append(fit.status == "ok")
        if fit.status == "ok":
            found["error"].append(rate_error(fit.model, truth))
            for name in PARAMETERS:
                (low, high), true = fit.interval(name), getattr(truth, name)
                true = fit.model.mu + wrap(true - fit.model.mu) if name == "mu" else true
                found[name].append((low <= true) & (true <= high))
    return {name: float(np.mean(values)) for name, values in found.items()}


def two_states(rng: np.random.Generator, gap: float, chance: float, n: int = 5000) -> np.ndarray:
    """Diffusion with a spread of at most 0.15, and jumps of `gap` with `chance` per frame."""
    path = stationary_path(random_diffusion(2, rng, 0.15**2), n, rng)
    path[:, 1] += gap * (np.cumsum(rng.random(n) < chance) % 2)
    return path


def control_statuses(runs: int) -> dict[str, Counter]:
    rng = np.random.default_rng(1)

    def true() -> np.ndarray:
        return stationary_path(random_diffusion(2, rng, rng.uniform(0.02, 0.2)), 5000, rng)

    controls = {
        "shuffled frames": lambda: rng.permutation(true()),
        "uniform noise": lambda: rng.uniform(-np.pi, np.pi, (5000, 2)),
        "a diffusion seen through noise": lambda: (x := true()) + rng.normal(0, x.std(0), x.shape),
        "two states 143° apart, slow": lambda: two_states(rng, 2.5, 0.01),
        "two states 143° apart, fast": lambda: two_states(rng, 2.5, 0.1),
        "two states 46° apart, slow": lambda: two_states(rng, 0.8, 0.01),
        "two states 46° apart, fast": lambda: two_states(rng, 0.8, 0.1),
    }
    return {
        name: Counter(WrappedNormalDiffusion.fit(make(), 1).status for _ in range(runs))
        for name, make in controls.items()
    }


def transition_distance(variance: float, start: float, t: float, paths: int) -> tuple[float, float]:
    """Total variation from finely stepped Euler paths on a 16 × 16 grid, and sampling's share.

    Time is in relaxation times, and the paths start at μ + (`start`, 0).
    """
    cov = variance * np.array([[1, 0.3], [0.3, 1]])
    model, rng = WrappedNormalDiffusion([0, 0], np.eye(2), 2 * cov), np.random.default_rng(0)
    steps = max(round(100 * t), 25)
    theta, kick = np.tile([start, 0.0], (paths, 1)), np.linalg.cholesky(2 * cov * t / steps).T
    for _ in range(steps):
        theta += model.drift(theta) * t / steps + rng.standard_normal(theta.shape) @ kick
    seen = np.histogram2d(*wrap(theta).T, 16, [(-np.pi, np.pi)] * 2)[0] / paths
    grid = (np.indices((128, 128)).transpose(1, 2, 0) + 0.5) * np.pi / 64 - np.pi
    mass = np.exp(model.transition_logpdf(grid, [start, 0], t)).reshape(16, 8, 16, 8).sum((1, 3))
    mass /= mass.sum()
    exact = rng.multinomial(paths, mass.ravel()) / paths
    return np.abs(seen - mass).sum() / 2, np.abs(exact - mass.ravel()).sum() / 2


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def show_recovery(runs: int) -> None:
    header(*DESIGN, "Established", "Error", "μ", "S", "A", "Σ", "Times")
    designs = [
        (runs, 2, 5000, 0.1, False, "moments"),
        (runs, 2, 5000, 0.6, True, "moments"),
        (runs, 2, 1000, 0.6, True, "moments"),
        (runs // 2, 7, 5000, 0.1, False, "moments"),
        (runs // 4, 7, 5000, 0.6, True, "moments"),
        (runs // 4, 2, 5000, 0.6, True, "mle"),
        (runs // 20, 7, 5000, 0.3, True, "mle"),
    ]
    for count, p, n, variance, seam, method in designs:
        found = recovery(count, p, n, variance, seam, method)
        shares = [f"{found[name]:.1%}" for name in ("established", *PARAMETERS)]
        where = p, f"{n:,}", variance, "yes" if seam else "no", method, count
        show(*where, shares[0], f"{found['error']:.3f}", *shares[1:])


def show_controls(runs: int) -> None:
    header("Control", "Statuses")
    for name, statuses in control_statuses(runs // 2).items():
        show(name, ", ".join(f"{status}: {count}" for status, count in statuses.most_common()))


def show_distances(runs: int) -> None:
    times = 0.05, 0.25, 1
    header("Variance", "Start", *(f"t = {t}" for t in times), "Sampling alone")
    for variance, start in (0.2, 1), (0.6, 1), (0.6, 3), (1.5, 1), (1.5, 3):
        distances, floors = zip(
            *(transition_distance(variance, start, t, 100 * runs) for t in times), strict=True
        )
        show(variance, start, *(f"{each:.3f}" for each in distances), f"≤ {max(floors):.3f}")


if __name__ == "__main__":
    for part in show_recovery, show_controls, show_distances:
        part(int(sys.argv[1]) if sys.argv[1:] else 200)
