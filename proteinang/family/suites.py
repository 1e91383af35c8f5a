"""Names of RNA suite conformers, from the seven torsions between two sugars.

Centres (rounded, with the seven tentative conformers) and widths are those of Richardson et al.
(2008), "RNA backbone: consensus all-angle conformers and modular string nomenclature", RNA 14, 465.
"""

import numpy as np

from proteinang.stats.angles import wrap

ANGLES = ("delta_prev", "epsilon_prev", "zeta_prev", "alpha", "beta", "gamma", "delta")
NO_CONFORMER = "!!"
CENTRES = {
    "#a": (148, -168, 146, -71, 151, 42, 85),
    "&a": (82, -169, -95, -64, -178, 51, 82),
    "0a": (149, -137, 139, -75, 158, 48, 84),
    "0b": (148, -112, 112, -85, 165, 57, 146),
    "0i": (149, -85, 100, 81, -112, -178, 83),
    "0k": (149, -110, 112, -82, -152, -72, 87),
    "1L": (86, -115, -92, -56, 138, 62, 79),
    "1[": (83, -140, -71, -63, -138, 54, 144),
    "1a": (81, -148, -71, -65, 174, 54, 81),
    "1b": (84, -145, -71, -60, 177, 58, 145),
    "1c": (80, -163, -69, 153, -166, 179, 84),
    "1e": (81, -159, -79, -111, 83, 168, 86),
    "1f": (81, -157, -66, 172, 139, 176, 84),
    "1g": (81, -141, -69, 167, 160, 51, 85),
    "1m": (84, -142, -68, -68, -138, 58, 86),
    "1o": (84, -143, -73, -63, -135, -66, 151),
    "1t": (81, -161, -71, -180, -165, 178, 147),
    "1z": (83, -154, -82, -164, 162, 51, 145),
    "2[": (146, -101, -69, -68, -150, 54, 148),
    "2a": (145, -100, -71, -72, -167, 53, 84),
    "2g": (142, -102, -73, 178, 165, 48, 85),
    "2h": (148, -99, -70, -64, 177, 176, 87),
    "2o": (147, -104, -64, -73, -165, -66, 150),
    "2u": (144, -102, -62, -80, -176, -177, 145),
    "2z": (143, -123, -91, -179, -175, 54, 143),
    "3a": (85, -144, 173, -71, 164, 46, 85),
    "3b": (85, -134, 168, -67, 178, 49, 148),
    "3d": (85, -116, -156, 66, -179, 55, 86),
    "4a": (146, -100, 170, -62, 170, 51, 84),
    "4b": (145, -115, 163, -66, 172, 46, 146),
    "4d": (150, -110, -172, 80, -162, 61, 89),
    "4g": (148, -103, 165, -155, 165, 49, 83),
    "4n": (144, -133, -156, 74, -143, -166, 81),
    "4p": (150, -100, -146, 72, -152, 57, 148),
    "4s": (150, -112, 170, -82, 84, 176, 148),
    "5d": (80, -158, 63, 68, 143, 50, 83),
    "5j": (87, -136, 80, 67, 109, 176, 84),
    "5n": (86, -113, 100, 74, -146, -177, 85),
    "5p": (84, -147, 69, 76, 157, 57, 148),
    "5q": (82, -155, 69, 63, 115, 176, 146),
    "5r": (83, -163, 65, 60, 138, -67, 154),
    "5z": (83, -154, 53, 164, 148, 50, 148),
    "6d": (147, -119, 89, 59, 161, 52, 83),
    "6g": (145, -97, 80, -156, -170, 58, 85),
    "6j": (142, -116, 66, 72, 122, -178, 84),
    "6n": (150, -92, 85, 64, -169, 177, 86),
    "6p": (146, -102, 90, 68, 173, 56, 148),
    "7a": (83, -143, -138, -57, 161, 49, 82),
    "7d": (84, -121, -103, 70, 170, 53, 85),
    "7p": (84, -123, -140, 68, -160, 54, 146),
    "7r": (85, -127, -112, 63, -178, -64, 150),
    "8d": (149, -89, -119, 62, 176, 54, 87),
    "9a": (83, -150, 121, -71, 157, 49, 81),
}
NAMES = [*CENTRES, NO_CONFORMER]
HALF_WIDTHS = np.array([28, 60, 55, 50, 70, 35, 28])
# Small clusters that lie inside a large one: the large one, then the half-widths of each in
# ε, ζ, α and β by which the border between the two is drawn.
SATELLITES = {
    "1m": ("1a", (60, 55, 50, 32), (60, 55, 50, 64)),
    "1L": ("1a", (18, 55, 50, 18), (70, 55, 50, 70)),
    "&a": ("1a", (20, 20, 50, 70), (60, 60, 50, 70)),
    "1f": ("1c", (60, 55, 50, 47), (60, 55, 50, 65)),
    "1[": ("1b", (60, 55, 50, 34), (60, 55, 50, 56)),
    "4a": ("0a", (40, 40, 50, 70), (50, 50, 50, 70)),
    "#a": ("0a", (26, 26, 50, 70), (36, 36, 50, 70)),
}
INNER = slice(1, 5)  # ε, ζ, α and β; the other three choose the bin


def name_suites(suites: np.ndarray) -> np.ndarray:
    """Indices into `NAMES` for `suites` (n, 7) in radians; −1 where an angle is missing."""
    centres = np.radians(list(CENTRES.values()))
    found = np.where(np.isnan(suites).any(axis=1), -1, len(centres))
    bins, centre_bins = _bins(suites), _bins(centres)
    for each in np.unique(centre_bins):
        rows, rivals = np.flatnonzero(bins == each), np.flatnonzero(centre_bins == each)
        offsets = np.degrees(wrap(suites[rows, None] - centres[rivals]))
        distances = _distance(offsets[..., INNER], HALF_WIDTHS[INNER])
        for index, rival in enumerate(rivals):
            if NAMES[rival] in SATELLITES:
                parent, own, parents = SATELLITES[NAMES[rival]]
                small = offsets[:, index, INNER]
                large = offsets[:, rivals.tolist().index(NAMES.index(parent)), INNER]
                between = np.vecdot(large - small, small) < 0
                loses = _distance(small, np.array(own)) > _distance(large, np.array(parents))
                distances[between & loses, index] = np.inf
        nearest = distances.argmin(axis=1)
        fits = _distance(offsets[np.arange(len(rows)), nearest], HALF_WIDTHS) < 1
        found[rows[fits]] = rivals[nearest[fits]]
    return found


def _distance(offsets: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """Below 1 inside a superellipsoid of exponent 3."""
    scaled = np.abs(offsets) / half_widths
    return np.vecdot(scaled * scaled, scaled)


def _bins(suites: np.ndarray) -> np.ndarray:
    """Both puckers and γ's rotamer as one number; negative if any angle is out of range."""
    before, epsilon, zeta, alpha, beta, gamma, delta = np.degrees(suites.T) % 360

    def which(angle: np.ndarray, *ranges: tuple[int, int]) -> np.ndarray:
        inside = [(low <= angle) & (angle <= high) for low, high in ranges]
        return np.select(inside, range(len(ranges)), -100)

    puckers = (60, 105), (125, 165)
    return (
        6 * which(before, *puckers)
        + 3 * which(delta, *puckers)
        + which(gamma, (20, 95), (140, 215), (260, 335))
        + which(epsilon, (155, 310))
        + which(zeta, (25, 335))
        + which(alpha, (25, 335))
        + which(beta, (50, 290))
    )
