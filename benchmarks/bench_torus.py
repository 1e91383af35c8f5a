"""One von Mises or wrapped-normal model: fits, normalisers, densities, sampling and the SMA."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case
from proteinang.stats import (
    MultivariateVonMises,
    StreamingVonMises,
    WrappedNormal,
    autocorrelation_time,
    compare_approximations,
    inverse_sma,
    sma,
)
from proteinang.stats.von_mises.normalizer import log_normalizer
from proteinang.stats.von_mises.system import keep_unimodal
from proteinang.stats.wrapped_normal.approximation import inverse_sma_parameters, sma_parameters

fit = MultivariateVonMises.fit


def chain(p: int, variance: float = 0.15, correlation: float = 0.6) -> WrappedNormal:
    """Angles of unequal spread whose correlation fades along a chain."""
    rng, index = np.random.default_rng(p), np.arange(p)
    spread = np.sqrt(variance * rng.uniform(0.3, 1.7, p))
    cov = np.outer(spread, spread) * correlation ** np.abs(index[:, None] - index)
    return WrappedNormal(rng.uniform(-3, 3, p), cov)


def numpyro_cases() -> Iterator[Case]:
    import jax
    from numpyro.distributions import SineBivariateVonMises
    from scipy.optimize import minimize

    jax.config.update("jax_enable_x64", True)
    n, truth = 100_000, (-1.1, 2.4, 6.0, 4.0, -2.5)
    model = MultivariateVonMises(truth[:2], truth[2:4], truth[4])
    theta = model.sample(n, 0)

    def loss(x: jax.Array, data: jax.Array) -> jax.Array:
        return -SineBivariateVonMises(*x[:2], *jax.numpy.exp(x[2:4]), x[4]).log_prob(data).mean()

    gradient, data = jax.jit(jax.value_and_grad(loss)), jax.numpy.asarray(theta)
    resultant = np.exp(1j * theta).mean(axis=0)
    start = np.r_[np.angle(resultant), -np.log(2 - 2 * np.abs(resultant)), 0]

    def theirs() -> str:
        found = minimize(gradient, start, args=(data,), jac=True, method="L-BFGS-B")
        return f"{-found.fun:.5f} nats"

    theirs()
    score = f"{fit(theta, 'mle').model.logpdf(theta).mean():.5f} nats, with standard errors"
    peer = "NumPyro, compiled and warm"
    yield Case(
        "Bivariate MLE",
        "n = 100,000",
        lambda: fit(theta, "mle") and score,
        f"{peer}, L-BFGS",
        theirs,
        0.1,
    )
    draw = jax.jit(lambda key: SineBivariateVonMises(*truth).sample(key, (n,)))
    draw(jax.random.key(0)).block_until_ready()
    yield Case(
        "Bivariate sampling",
        "n = 100,000",
        partial(model.sample, n, 1),
        peer,
        lambda: draw(jax.random.key(1)).block_until_ready(),
        0.1,
    )


def many_angle_cases() -> Iterator[Case]:
    wide = chain(1000)
    theta, few = wide.sample(20_000, 0), wide.sample(300, 1)
    floor, square = "one n×p by p×p product", theta[:1000].copy()
    for work, sample, options, target in [
        ("SME", theta, {}, 50),
        ("SME, band of 3", theta, {"band": 3}, None),
        ("SME, penalty", few, {"penalty": 100}, None),
    ]:
        ours, size = partial(fit, sample, **options), f"p = 1,000, n = {len(sample):,}"
        yield Case(work, size, ours, floor, partial(np.matmul, sample, square), target)
    for variance in 0.15, 0.8:
        normal = chain(300, variance)
        eigh, size = partial(np.linalg.eigh, normal.cov), f"p = 300, variances near {variance}"
        yield Case("SMA", size, partial(sma, normal), "one eigh", eigh, 30)
    yield Case("Inverse SMA", size, partial(inverse_sma, sma(normal)), "one eigh", eigh)


def few_angle_cases() -> Iterator[Case]:
    from scipy.stats import vonmises

    angle = MultivariateVonMises(1, 4).sample(1_000_000, 0)
    peer = partial(vonmises.fit, angle[:, 0], fscale=1)
    yield Case(
        "von Mises MLE", "n = 1,000,000", partial(fit, angle, "mle"), "SciPy, no errors", peer
    )
    for p, n in (2, 500), (7, 50_000):
        normal = chain(p)
        model, theta, size = sma(normal), normal.sample(n, 0), f"p = {p}, n = {n:,}"
        gaps = np.where(np.random.default_rng(0).random(theta.shape) < 0.03, np.nan, theta)
        works = {
            "SME": partial(fit, theta),
            "SME, 20 clusters": partial(fit, theta, clusters=np.arange(n) % 20),
            "SME, 3% missing": partial(fit, gaps),
            "Streaming SME": lambda p=p, theta=theta: StreamingVonMises(p).update(theta).fit(),
            "MLE": partial(fit, theta, "mle"),
            "Monte Carlo MLE": partial(fit, theta, "monte_carlo"),
            "Composite likelihood": partial(fit, theta, "composite"),
            "MvM density": partial(model.logpdf, theta),
            "MvM density, 3% missing": partial(model.logpdf, gaps),
            "MvM sampling": partial(model.sample, n, 0),
            "Wrapped normal by moments": partial(WrappedNormal.fit, theta),
            "Wrapped normal by ML": partial(WrappedNormal.fit, theta, "mle"),
            "Wrapped-normal density": partial(normal.logpdf, theta),
            "Wrapped-normal sampling": partial(normal.sample, n, 0),
            "Autocorrelation time": partial(autocorrelation_time, theta),
            "Three approximations and their errors": partial(compare_approximations, normal),
        }
        for work, ours in works.items():
            yield Case(work, size, ours, "exp(iθ) of the sample", partial(np.exp, 1j * theta))


def batch_cases() -> Iterator[Case]:
    for p, count in (2, 20_000), (7, 1000):
        cov = chain(p).cov * np.geomspace(0.002, 3, count)[:, None, None]
        parameters, size = sma_parameters(cov), f"{count:,} models, p = {p}"
        for work, ours in {
            "Normalisers": partial(log_normalizer, *keep_unimodal(*parameters)),
            "SMA": partial(sma_parameters, cov),
            "Inverse SMA": partial(inverse_sma_parameters, *parameters),
        }.items():
            yield Case(work, size, ours, "an eigh each", partial(np.linalg.eigh, cov))


def cases(scratch: Path) -> Iterator[Case]:
    yield from many_angle_cases()
    yield from few_angle_cases()
    yield from batch_cases()
    yield from numpyro_cases()
