// What differs between the groups: in backbone torsions, in space and in side chains.

import { data, has, labelOf, rowsOf } from "report/data.js";
import { angstroms, brief, degrees, symbol, withInterval } from "report/format.js";
import { barsBySupport, onTrack, valueAxis } from "report/tracks.js";

/** @typedef {import("report/figure.js").Figure} Figure */

/** Each value takes a table of contrasts, and gives its rows for those two groups. */
export function comparisonMenu() {
  const keys = ["by", "group_1", "group_2"];
  const rowsFor = (pair) => (file) => rowsOf(file).filter((row) => keys.every((key) => row[key] === pair[key]));
  return new Map(data.comparisons.map((pair) => [pair.label, rowsFor(pair)]));
}

/** @returns {Figure} */
const contrastTrack = (file, name, title, describe) => ({
  kind: "track",
  exists: has(file, name),
  menus: { comparison: comparisonMenu },
  draw({ comparison }) {
    const rows = onTrack(comparison(file)).filter((row) => row[name] != null);
    if (!rows.length) return "These two groups share no position at which this can be measured.";
    const yaxis = valueAxis(title, { zeroline: true });
    return { traces: barsBySupport(rows, name, describe), rows, layout: { yaxis, hovermode: "x", showlegend: true } };
  },
});

export const contrasts = contrastTrack("contrasts.tsv", "distance", "Difference (°)", (row) => [
  withInterval(row, "distance", degrees),
  ...[1, 2].map((n) => `${row[`group_${n}`]}: ${symbol(row.angle)} ${degrees(row[`mean_${n}`])}`),
]);

export const shape_contrasts = contrastTrack("shape_contrasts.tsv", "difference", "Change of distance (Å)", (row) => [
  `to ${labelOf(row.partner)}: ${withInterval(row, "difference", angstroms)}`,
]);

export const rotamer_contrasts = contrastTrack(
  "rotamer_contrasts.tsv",
  "distance",
  "Jensen–Shannon distance",
  (row) => [
    `${symbol(row.angle)} of ${row.resname}: ${brief(row.distance, 2)}`,
    ...[1, 2].map((n) => `${row[`group_${n}`]}: mostly ${row[`rotamer_${n}`]}`),
  ],
);
