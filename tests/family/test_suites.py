"""The expected names are those that Suitename 1.1 (cctbx 2025.11) gives for the same angles."""

import numpy as np
import pytest

from proteinang.family.positions import suites

NEAR_BORDERS = [
    ("3g", (81.5, 205.5, 158.5, 182.5, 178.5, 49.5, 77.5)),
    # A satellite wins or loses only against the dominant conformer, never against a third.
    ("1a", (77.5, 215.5, 245.5, 292.5, 182.5, 56.5, 97.5)),
    ("1a", (82.5, 202.5, 263.5, 267.5, 209.5, 60.5, 93.5)),
    ("1a", (79.5, 216.5, 248.5, 288.5, 201.5, 43.5, 92.5)),
    ("1L", (82.5, 255.5, 240.5, 310.5, 167.5, 76.5, 84.5)),
    ("&a", (88.5, 206.5, 245.5, 322.5, 189.5, 51.5, 79.5)),
    ("1m", (90.5, 187.5, 275.5, 331.5, 227.5, 63.5, 79.5)),
    ("!!", (74.5, 212.5, 247.5, 275.5, 178.5, 45.5, 104.5)),
    ("1L", (92.5, 258.5, 260.5, 282.5, 149.5, 69.5, 72.5)),
    ("1b", (77.5, 196.5, 276.5, 313.5, 206.5, 58.5, 137.5)),
    ("1f", (78.5, 174.5, 294.5, 135.5, 142.5, 181.5, 89.5)),
    ("4a", (126.5, 236.5, 162.5, 307.5, 163.5, 64.5, 80.5)),
    ("#a", (149.5, 201.5, 141.5, 281.5, 181.5, 29.5, 95.5)),
    ("6n", (154.5, 278.5, 117.5, 73.5, 209.5, 192.5, 93.5)),
    ("0i", (146.5, 239.5, 81.5, 80.5, 226.5, 172.5, 71.5)),
    ("6j", (158.5, 292.5, 48.5, 61.5, 148.5, 172.5, 88.5)),
    # Centres rounded to a degree would misname these.
    ("0b", (164.5, 253.5, 142.5, 268.5, 184.5, 67.5, 149.5)),
    ("2o", (164.5, 295.5, 281.5, 290.5, 141.5, 292.5, 142.5)),
]


@pytest.mark.parametrize(("name", "angles"), NEAR_BORDERS)
def test_suites_near_borders_are_named_as_by_suitename(name, angles):
    signed = (np.array([angles]) + 180) % 360 - 180
    assert suites.NAMES[suites.name_suites(np.radians(signed))[0]] == name
