"""The sandwich estimator: an estimate's covariance from each independent unit's influence on it."""

import numpy as np


class Sandwich:
    """Running sums of units' influences, which may be too many to hold at once.

    A unit's influence is its term in the sum that approximates the estimate's error. Influences
    are centred in proportion to the units' weights, so an estimating equation that is not quite
    solved, or has a prior, adds nothing to the result.

    Parameters
    ----------
    diagonal : keep only the variances (m,), for when the covariance (m, m) would be too large.
    """

    def __init__(self, diagonal: bool = False) -> None:
        self.product = np.multiply if diagonal else np.multiply.outer
        self.is_diagonal, self.count, self.mass, self.square_mass = diagonal, 0, 0.0, 0.0
        self.total = self.crossed = self.squares = np.zeros(())

    def add(self, influence: np.ndarray, mass: np.ndarray | None = None) -> "Sandwich":
        """Add G units, with their `influence` (G, m) and weights (G,), by default 1."""
        mass = np.ones(len(influence)) if mass is None else mass
        squares = (
            np.vecdot(influence.T, influence.T) if self.is_diagonal else influence.T @ influence
        )
        return self.add_sums(mass, influence.sum(axis=0), mass @ influence, squares)

    def add_sums(
        self, mass: np.ndarray, total: np.ndarray, crossed: np.ndarray, squares: np.ndarray
    ) -> "Sandwich":
        """Like `add`, from the units' sums of influence, mass × influence, and its square."""
        self.count, self.mass = self.count + len(mass), self.mass + mass.sum()
        self.square_mass += mass @ mass
        self.total, self.crossed = self.total + total, self.crossed + crossed
        self.squares = self.squares + squares
        return self

    def scatter(self, centre: np.ndarray | None = None) -> np.ndarray:
        """The sum of squares about mass × `centre`, which is by default the weighted mean."""
        centre = self.total / self.mass if centre is None else centre
        cross = self.product(centre, self.crossed - centre * self.square_mass / 2)
        return self.squares - cross - (cross if self.is_diagonal else cross.T)

    def covariance(self) -> np.ndarray:
        """The linearised jackknife, for Student's t with `count` − 1 degrees of freedom.

        Variances are infinite if there is only one unit.
        """
        if self.count < 2:
            unknown = np.full(self.total.shape, np.inf)
            return unknown if self.is_diagonal else np.diag(unknown)
        return self.scatter() * self.count / (self.count - 1)

    def standard_errors(self) -> np.ndarray:
        """The square roots of the variances."""
        covariance = self.covariance()
        return np.sqrt(np.maximum(covariance if self.is_diagonal else covariance.diagonal(), 0))
