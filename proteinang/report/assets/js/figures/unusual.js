// What is unusual: one member's residues, scored against the rest of the family.

import { data, grid, has, positions, rowsOf } from "report/data.js";
import { brief } from "report/format.js";
import { GREY, RED } from "report/plots.js";
import { alongSequence, bars, onTrack, valueAxis } from "report/tracks.js";

const scoreAt = grid(data.scores.values);

/** The members whose scores are in the page, the most unusual first. */
export const memberMenu = () => new Map(data.scores.members.map((member) => [member, member]));

/** A member's −log₁₀ p at each position: the median, if it has several models. */
export function scoresOf(member) {
  const index = data.scores.members.indexOf(member);
  return positions
    .filter((position) => scoreAt(index, position) != null)
    .map((position) => ({ member, position, score: Math.round(10 * scoreAt(index, position)) / 100 }));
}

/** @type {import("report/figure.js").Figure} */
export const scores = {
  kind: "track",
  exists: has("member_scores.tsv", "member"),
  menus: { member: memberMenu },
  draw({ member }) {
    const rows = onTrack(scoresOf(member));
    const limit = -Math.log10(data.outlierP);
    const traces = [
      ["ordinary", GREY, rows.filter((row) => row.score <= limit)],
      [`p < ${data.outlierP}`, RED, rows.filter((row) => row.score > limit)],
    ].map(([name, color, own]) =>
      alongSequence(own, "score", (row) => [`p = ${brief(10 ** -row.score, 2)}`], bars(name, color)),
    );
    const cut = rowsOf("member_scores.tsv").length > data.scores.members.length;
    const caption = cut ? `The menu has the ${data.scores.members.length} most unusual members.` : "";
    return {
      traces,
      rows,
      layout: { yaxis: valueAxis("Unusual (−log₁₀ p)"), hovermode: "x", showlegend: true },
      caption,
    };
  },
};
