"""How far a family's results can be trusted, in plain sentences."""

from collections.abc import Iterator

from proteinang.report.results import Results
from proteinang.report.wording import UNIT_NAMES, counted


def trust(results: Results) -> Iterator[tuple[str, str]]:
    align, held_out = results.align, results.fit["held_out"]
    data = counted(align["members"], "member")
    if align["observations"] > align["members"] and align["unit_kind"] != "model":
        kind = "frames" if align["unit_kind"] == "block" else "models"
        data += f" ({align['observations']:,} {kind})"
    units = counted(align["units"], *UNIT_NAMES[align["unit_kind"]])
    yield (
        "Data",
        f"{data} in {units}, with an effective sample size of {align['n_eff']:,.1f}. "
        f"Chains or files excluded: {align['excluded'] or 'none'}.",
    )
    if not align["is_one_family"]:
        return
    if held_out is None:
        yield "Prediction", "Not tested: there is nothing independent to hold out."
        return
    gain, error = held_out["gain"], held_out["se_gain"]
    verdict = "better than" if gain > 0 else "worse than"
    if error is None or abs(gain) < 2 * error:
        verdict = "about as well as"
    yield (
        "Prediction",
        f"The model predicts held-out data {verdict} a smoothed histogram does: "
        f"{held_out['model']:.2f} against {held_out['baseline']:.2f} nats per residue (higher is "
        f"better; ignoring the position scores {held_out['pooled']:.2f}).".replace(" -", " −"),
    )
