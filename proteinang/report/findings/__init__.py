"""What was found, in sentences that need no statistics to read: a module for each question."""

from proteinang.report.findings import dynamics, groups, residues, states, trust, unusual
from proteinang.report.findings.finding import Finding, Writer
from proteinang.report.results import Results

QUESTIONS = {
    "states": states,
    "groups": groups,
    "residues": residues,
    "unusual": unusual,
    "dynamics": dynamics,
    "trust": trust,
}


def findings_by_section(results: Results, top: int) -> dict[str, list[Finding]]:
    """Each section's findings. Those that lead are under "findings" instead, the urgent first.

    `top` is the most positions or members that one finding names.
    """
    writer = Writer(results, top)
    asked = QUESTIONS if results.align["is_one_family"] else ("unusual", "trust")
    found = {
        name: list(QUESTIONS[name].findings(writer)) if name in asked else [] for name in QUESTIONS
    }
    leading = [finding for own in found.values() for finding in own if finding.leads]
    return {
        "findings": sorted(leading, key=lambda finding: not finding.is_urgent),
        **{name: [each for each in own if not each.leads] for name, own in found.items()},
    }
