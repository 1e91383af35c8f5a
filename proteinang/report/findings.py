"""What was found, in sentences that need no statistics to read."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from markupsafe import Markup
from scipy.special import bdtrc

from proteinang.report.coverage import judged_positions, on_tracks
from proteinang.report.results import Results
from proteinang.report.wording import GREEK, counted, listed, rounded
from proteinang.store.schemas.comparisons import CONTRASTS, COUPLINGS
from proteinang.store.schemas.diffuse import DIVERGENCE, RELAXATION
from proteinang.store.schemas.fit import MEMBER_SCORES, MODES, OUTLIERS, POSITIONS, STATES
from proteinang.store.tables import Table

DISCOVERY_Q = 0.05
NEARBY = (pl.col("kind") == "pairwise") | (pl.col("position_2") - pl.col("position_1") <= 1)
UNUSUAL_MEMBER = 3  # times the share of unusual residues that is expected by chance
Finding = tuple[str, str]  # a topic, and a sentence that is escaped unless it is Markup


@dataclass
class Findings:
    results: Results
    top: int

    def __iter__(self) -> Iterator[Finding]:
        if not self.results.align["is_one_family"]:
            yield "Not one family", "The sequences are not all related, so results are pooled."
            yield from self.unusual_members()
            return
        yield from self.variation()
        yield from self.states()
        yield from self.groups()
        yield from self.unusual_members()
        yield from self.couplings()
        yield from self.rates()

    def links(self, rows: pl.DataFrame, detail: pl.Expr | None = None) -> Markup:
        """The first rows' positions, each a link to its plot, with a detail in brackets."""
        shown = rows.head(self.top).with_columns(detail=detail)
        link = Markup('<a href="#position" data-position="{}">{}</a>{}')
        return listed(
            (
                link.format(position, self.results.labels[position], f" ({text})" if text else "")
                for position, text in shown.select("position", "detail").iter_rows()
            ),
            rows.height,
        )

    def prominent(self, table: Table) -> pl.DataFrame:
        shown = on_tracks(self.results[POSITIONS])
        return self.results[table].filter(pl.col("position").is_in(shown.implode()))

    def variation(self) -> Iterator[Finding]:
        judged = judged_positions(self.results[POSITIONS])
        if judged.is_empty():
            yield "Variation", "Too few structures to say which positions vary."
            return
        rigid, flexible, switching = (
            judged.filter(behaviour=kind) for kind in ("rigid", "flexible", "several states")
        )
        yield (
            "Overall",
            f"Of the {counted(judged.height, 'position')} seen in at least half of the data: "
            f"{rigid.height:,} rigid, {flexible.height:,} flexible, "
            f"{switching.height:,} with several states.",
        )
        ranked = judged.drop_nulls("variation").sort("variation", "position", descending=True)
        if not ranked.is_empty():
            yield (
                "Most variable",
                Markup("{}. The median position varies by {:.0f}°.").format(
                    self.links(
                        ranked.head(min(self.top, -(-ranked.height // 3))), _degrees("variation")
                    ),
                    ranked["variation"].median(),
                ),
            )
        if not switching.is_empty():
            shares = (
                self.results[MODES]
                .join(switching, on="position", how="semi", maintain_order="left")
                .group_by("position", maintain_order=True)
                .agg(second=pl.col("population").slice(1).max(), shares=_percent("population"))
                .sort("second", descending=True, nulls_last=True, maintain_order=True)
            )
            sentence = Markup("{}, with the share of each state.")
            yield (
                "Switching",
                sentence.format(self.links(shares, pl.col("shares").list.join(" / "))),
            )

    def states(self) -> Iterator[Finding]:
        states = self.prominent(STATES).sort("population", descending=True, maintain_order=True)
        for topic, state, sentence in (
            ("Cis peptides", "cis", "The bond is cis before {}."),
            ("Sugar puckers", "C2'-endo", "The sugar is C2′-endo at {}."),
        ):
            if not (rows := states.filter(state=state)).is_empty():
                yield topic, Markup(sentence).format(self.links(rows, _percent("population")))

    def groups(self) -> Iterator[Finding]:
        contrasts = self.prominent(CONTRASTS).drop_nulls("distance")
        pairs = contrasts.partition_by("group_1", "group_2", as_dict=True)
        for (first, second), rows in list(pairs.items())[: self.top]:
            rows = rows.sort("distance", descending=True, maintain_order=True)
            if not (found := rows.filter(pl.col("q") < DISCOVERY_Q)).is_empty():
                sentence = "<b>{}</b> and <b>{}</b> differ at {} (false discovery rate 5%)."
            else:
                found = rows.head(self.top)
                sentence = (
                    "No difference between <b>{}</b> and <b>{}</b> is beyond chance. "
                    "The largest, which more entries might confirm, are at {}."
                )
            links = self.links(found, _degrees("distance"))
            yield "Groups", Markup(sentence).format(first, second, links)

    def unusual_members(self) -> Iterator[Finding]:
        scores, expected = self.results[MEMBER_SCORES], self.results.fit["outlier_p"]
        if scores.height < 2:
            if self.results.align["observations"] == 1:  # of many frames, some always are
                yield from self.unusual_residues()
            return
        unusual = standing_out(scores, expected)
        rows = unusual.head(self.top).select("member", "unusual", "residues").iter_rows()
        names = listed((f"{name} ({odd:,} of {n:,})" for name, odd, n in rows), unusual.height)
        sentence = Markup(
            "{}: over {} times the {:g}% of unusual residues that chance gives."
        ).format(names, UNUSUAL_MEMBER, 100 * expected)
        yield "Unusual members", sentence if names else "None stands out."

    def unusual_residues(self) -> Iterator[Finding]:
        rows = self.results[OUTLIERS].filter(pl.col("p") < self.results.fit["outlier_p"])
        rows = rows.drop_nulls("position").unique("position", keep="first", maintain_order=True)
        if not rows.is_empty():
            sentence = Markup("The least expected torsions are at {}.")
            yield "Unusual residues", sentence.format(self.links(rows))

    def couplings(self) -> Iterator[Finding]:
        tested = self.results[COUPLINGS].filter(NEARBY).drop_nulls("q")
        if tested.is_empty():
            return
        found = tested.filter(pl.col("q") < DISCOVERY_Q)
        sentence = f"{found.height:,} of {counted(tested.height, 'pair')} of nearby torsions "
        sentence += "move together (false discovery rate 5%)."
        kinds = found.group_by(
            "angle_1", "angle_2", next=pl.col("position_1") != pl.col("position_2")
        ).agg(pl.len(), opposite=(pl.col("lambda") < 0).sum())
        if not (kinds := kinds.filter(pl.col("len") >= 5)).is_empty():
            commonest = kinds.sort("len", "angle_1", "angle_2", "next").row(-1)
            first, second, is_next, count, opposite = commonest
            sentence += (
                f" Most often it is {GREEK[first]} with the {'next' if is_next else 'same'} "
                f"residue's {GREEK[second]}: {count:,} pairs, {opposite:,} turning oppositely."
            )
        yield "Couplings", sentence

    def rates(self) -> Iterator[Finding]:
        verdicts = self.results[RELAXATION].filter(mode=0, rank=1)
        if not verdicts.is_empty():
            established = verdicts.filter(status="established").sort("time_ps", descending=True)
            times = pl.Series(
                [f"{rounded(time)} ps" for time in established["time_ps"][: self.top]]
            )
            sentence = Markup("No residue has a single, established relaxation time.")
            if not established.is_empty():
                sentence = Markup("A single relaxation time describes {} of {}: {}.").format(
                    established.height,
                    counted(verdicts.height, "residue"),
                    self.links(established, pl.lit(times)),
                )
            failed = verdicts.filter(pl.col("status") != "established")["status"].value_counts()
            reasons = listed(f"{status} ({n:,})" for status, n in sorted(failed.iter_rows()))
            if reasons:
                sentence += Markup(" Reasons for giving none: {}.").format(reasons)
            yield "Relaxation", sentence
        for rate, topic, change in (
            ("jump", "Changes of shape", "in shape"),
            ("drift", "Drift", "within one shape"),
        ):
            rows = self.prominent(DIVERGENCE).filter(pl.col(f"{rate}_verdict") == "faster")
            if not rows.is_empty():
                sentence = Markup("Homologues differ most {} at {}.")
                fastest = rows.sort(rate, descending=True, maintain_order=True)
                yield topic, sentence.format(change, self.links(fastest))


def standing_out(scores: pl.DataFrame, expected: float) -> pl.DataFrame:
    """Members with far more unusual residues than chance would give any of so many members."""
    tail = bdtrc(scores["unusual"].to_numpy() - 1.0, scores["residues"].cast(int), expected)
    return scores.filter(
        pl.Series(tail * scores.height < DISCOVERY_Q), pl.col("share") > UNUSUAL_MEMBER * expected
    )


def _degrees(column: str) -> pl.Expr:
    return pl.format("{}°", pl.col(column).round().cast(pl.Int32))


def _percent(column: str) -> pl.Expr:
    percent = (100 * pl.col(column)).round().cast(pl.Int32)
    return pl.when(percent == 0).then(pl.lit("<1%")).otherwise(pl.format("{}%", percent))
