"""Small pieces of the report's prose."""

from collections.abc import Iterable

from markupsafe import Markup, escape

GREEK = dict(
    zip(
        ["phi", "psi", "omega", "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "chi"],
        "φψωαβγδεζχ",
        strict=True,
    )
)
UNIT_NAMES = {
    "entry": ("independent entry", "independent entries"),
    "model": ("model", "models"),
    "block": ("block of time", "blocks of time"),
}


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Iterable[str], total: int | None = None) -> Markup:
    """`a, b and c`, or `a, b and 7 more` if `total` exceeds their number. Text is escaped."""
    parts = [escape(item) for item in items]
    if total is not None and total > len(parts):
        parts.append(escape(f"{total - len(parts):,} more"))
    return Markup(" and ").join(filter(None, [Markup(", ").join(parts[:-1]), *parts[-1:]]))


def rounded(value: float) -> str:
    """Two significant digits, without an exponent."""
    return f"{float(f'{value:.2g}'):,.12g}"
