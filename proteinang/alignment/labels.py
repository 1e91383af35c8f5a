"""What each column is called: the reference's residue and number, and the consensus."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from proteinang.alignment.identity import GAP

# Below this confidence, more than three in ten pairs of a column's residues may not correspond.
DOUBTFUL = 0.7


def with_residue_numbers(
    table: pl.DataFrame, positions: pl.DataFrame, extra: Sequence[str] = (), on: str = "position"
) -> pl.DataFrame:
    """Put the reference's `resnum` and `icode` after a table's positions.

    Parameters
    ----------
    table : has the column `on`, with positions from 1.
    positions : the columns table, such as `AlignedFamily.positions`.
    extra : more of its columns to add, such as "label" and "doubtful".
    on : for another name than "position", such as "partner", the new columns start with it.

    Returns
    -------
    The table's rows in their order. Columns that it already had under those names are replaced.

    >>> positions = pl.DataFrame({"position": [1, 2], "resnum": [16, 17], "icode": ["", "A"]})
    >>> with_residue_numbers(pl.DataFrame({"position": [2], "p": [0.5]}), positions).rows()
    [(2, 17, 'A', 0.5)]
    """
    prefix = "" if on == "position" else f"{on}_"
    added = {prefix + name: pl.col(name) for name in ("resnum", "icode", *extra)}
    names = positions.select(pl.col("position").cast(table.schema[on]).alias(on), **added)
    kept = [name for name in table.columns if name not in added]
    after = kept.index(on) + 1
    joined = table.select(kept).join(names, on=on, how="left", maintain_order="left")
    return joined.select(*kept[:after], *added, *kept[after:])


def column_table(
    sequences: np.ndarray, weights: np.ndarray, reference: pl.DataFrame, confidence: np.ndarray
) -> pl.DataFrame:
    """A row per column, with its names and its confidence.

    Parameters
    ----------
    sequences : (members, positions) letters, with "-" for gaps.
    weights : (members,).
    reference : a row per residue of the reference, with `position`, `code` and its numbers.
    confidence : (positions,), from 0 to 1.
    """
    codes = sequences.view(np.uint32)
    alphabet = [code for code in np.flatnonzero(np.bincount(codes.ravel())) if code != ord(GAP)]
    support = np.array([weights @ (codes == code) for code in alphabet]).round(9)
    table = pl.DataFrame(
        {
            "position": np.arange(1, len(confidence) + 1),
            "consensus": [chr(alphabet[best]) for best in support.argmax(axis=0)],
            "confidence": confidence.round(3),
        }
    ).join(reference, on="position", how="left", maintain_order="left")
    return table.with_columns(label=_label(), doubtful=pl.col("confidence") < DOUBTFUL)


def _label() -> pl.Expr:
    """`D381`; `G383 (L)` if the consensus differs; `G383+2 (K)` where the reference has a gap."""
    own = pl.concat_str("code", "resnum", "icode")
    last = pl.when(own.is_not_null()).then("position")
    after = pl.format("{}+{}", own.forward_fill(), pl.col("position") - last.forward_fill())
    before = pl.format("{}−{}", own.backward_fill(), last.backward_fill() - pl.col("position"))
    consensus = pl.when(pl.col("code").ne_missing(pl.col("consensus"))).then(
        pl.format(" ({})", "consensus")
    )
    return pl.concat_str(pl.coalesce(own, after, before), consensus, ignore_nulls=True)
