"""A standalone SVG: the superposed points from two sides, and the probability of each pair."""

from html import escape

import numpy as np

from proteinang.geometry.rotations import proper_svd
from proteinang.superpose.points import Points
from proteinang.superpose.posterior import Posterior

PANEL, MARGIN, LINE = 320, 40, 19  # pixels
COLOURS = ("#0072B2", "#E69F00")  # of Okabe and Ito's palette, safe for the colour-blind
Links = tuple[np.ndarray, np.ndarray] | None


def picture(
    a: Points, b: Points, linked: Links, posterior: Posterior, notes: list[str], shown: bool
) -> str:
    """The SVG's text, with `notes` below the panels. Unless `shown`, no pair is drawn."""
    listed = posterior.listed & shown
    likely = posterior.pairs[posterior.likely & shown]
    clouds = [posterior.a, posterior.moved]
    everything = np.concatenate(clouds)
    centre = everything.mean(axis=0)
    axes = proper_svd(np.cov(everything.T))[0]
    turned = (everything - centre) @ axes
    zoom, middle = (PANEL - 20) / np.ptp(turned, axis=0).max(), (turned.max(0) + turned.min(0)) / 2
    clouds = [((cloud - centre) @ axes - middle) * zoom + PANEL / 2 for cloud in clouds]

    panels = {
        "Front view; matched points are solid": _view(
            [c[:, [0, 1]] for c in clouds], linked, likely, zoom
        ),
        "Top view": _view([c[:, [0, 2]] for c in clouds], linked, likely, zoom),
        "Pairs; the darker, the more probable": _dots(
            a, b, posterior.pairs[listed], posterior.probability[listed]
        ),
    }
    heading = [f"A: {a.text}", f"B: {b.text}"]
    parts = [
        _text(MARGIN, LINE * (row + 1.5), line, f'fill="{colour}" font-weight="bold"')
        for row, (line, colour) in enumerate(zip(heading, COLOURS, strict=True))
    ]
    top = 5 * LINE
    for column, (title, content) in enumerate(panels.items()):
        parts.append(
            f'<g transform="translate({MARGIN + column * (PANEL + MARGIN)} {top})">'
            f'<rect width="{PANEL}" height="{PANEL}" fill="none" stroke="#bbb"/>'
            f"{_text(0, -7, title)}{content}</g>"
        )
    below = top + PANEL + 3 * LINE
    parts += [_text(MARGIN, below + LINE * row, note) for row, note in enumerate(notes)]
    width, height = 3 * PANEL + 4 * MARGIN, below + LINE * len(notes)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{"".join(parts)}\n</svg>\n'
    )


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _segments(starts: np.ndarray, ends: np.ndarray, style: str) -> str:
    """Round caps draw a segment of no length as a dot."""
    path = "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*row) for row in np.hstack([starts, ends]))
    return f'<path d="{path}" fill="none" stroke-linecap="round" {style}/>\n'


def _view(clouds: list[np.ndarray], linked: Links, likely: np.ndarray, zoom: float) -> str:
    clouds = [cloud * [1, -1] + [0, PANEL] for cloud in clouds]  # SVG's y axis points down
    dot = np.clip(zoom * 0.7, 1.5, 9)
    parts = [_segments(clouds[0][likely[:, 0]], clouds[1][likely[:, 1]], 'stroke="#444"')]
    for side, (cloud, colour) in enumerate(zip(clouds, COLOURS, strict=True)):
        if linked:
            ends = np.flatnonzero(linked[side])
            parts.append(
                _segments(cloud[ends - 1], cloud[ends], f'stroke="{colour}" opacity="0.6"')
            )
        style = f'stroke="{colour}" stroke-width="{dot:.1f}"'
        parts.append(_segments(cloud, cloud, f'{style} opacity="0.25"'))
        parts.append(_segments(cloud[likely[:, side]], cloud[likely[:, side]], style))
    bar = 10 if 10 * zoom < PANEL / 3 else 1
    left = np.array([[10, PANEL - 10]])
    parts.append(
        _segments(left, left + np.array([bar * zoom, 0]), 'stroke="black" stroke-width="2"')
    )
    return "".join(parts) + _text(10, PANEL - 16, f"{bar} Å")


def _dots(a: Points, b: Points, pairs: np.ndarray, probability: np.ndarray) -> str:
    sizes = np.array([a.rows.height, b.rows.height])
    width, height = np.maximum(PANEL / sizes, 2)
    parts = [
        f'<rect x="{x:.1f}" y="{PANEL - y - height:.1f}" width="{width:.1f}" '
        f'height="{height:.1f}" opacity="{p:.2f}"/>'
        for (x, y), p in zip(pairs * PANEL / sizes, probability, strict=True)
    ]
    centred = 'text-anchor="middle" font-size="11"'
    for side, points in enumerate((a, b)):
        labels = [_text(PANEL / 2, 28 - 47 * side, f"residue of {'AB'[side]}", centred)]
        for row in np.unique(np.linspace(0, sizes[side] - 1, 6).astype(int)):
            number = "{}{}".format(*points.rows.select("resnum", "icode").row(row))
            labels.append(_text((row + 0.5) * PANEL / sizes[side], 14 - 19 * side, number, centred))
        parts.append(
            f'<g transform="translate(0 {PANEL}) rotate({-90 * side})">{"".join(labels)}</g>'
        )
    return "".join(parts)
