// Torsions that move together.

import { column, isDiscovery, labelOf, rowsOf } from "report/data.js";
import { brief, qValue, symbol } from "report/format.js";
import { colourBar, DIVERGING, GREY, hover } from "report/plots.js";
import { barsBySupport, placesOf, squareOfResidues, valueAxis } from "report/tracks.js";

/** @typedef {import("report/figure.js").Figure} Figure */

/** @type {Figure} */
export const couplings = {
  kind: "track",
  menus: {
    pair() {
      const pairs = rowsOf("couplings.tsv").filter(
        (row) => row.position_2 - row.position_1 <= 1 && row.correlation != null,
      );
      const name = (row) =>
        `${symbol(row.angle_1)} with ${row.position_1 === row.position_2 ? "its own" : "the next"} ${symbol(row.angle_2)}`;
      const found = ([, rows]) => rows.filter(isDiscovery).length;
      return new Map([...Map.groupBy(pairs, name)].sort((a, b) => found(b) - found(a)));
    },
  },
  draw({ pair: rows }) {
    const placed = rows.map((row) => ({ ...row, position: row.position_1 }));
    const describe = (row) => [
      `strength ${brief(row.correlation, 2)}`,
      `λ = ${brief(row.lambda)} (s.e. ${brief(row.se, 2)})`,
    ];
    const yaxis = valueAxis("Strength", { range: [-1, 1], zeroline: true });
    return {
      traces: barsBySupport(placed, "correlation", describe),
      rows,
      layout: { yaxis, hovermode: "x", showlegend: true },
    };
  },
};

const direct = () => rowsOf("couplings.tsv").filter((row) => row.kind === "conditional" && isDiscovery(row));

/** @type {Figure} */
export const network = {
  exists: () => direct().length > 0,
  overlay: squareOfResidues,
  draw() {
    const rows = direct();
    const name = (row, end) => `${symbol(row[`angle_${end}`])} of ${labelOf(row[`position_${end}`])}`;
    const scale = { cmin: -1, cmax: 1, colorscale: DIVERGING, colorbar: colourBar("Strength") };
    const dots = {
      x: placesOf(rows, "position_1"),
      y: placesOf(rows, "position_2"),
      customdata: column(rows, "position_1"),
      mode: "markers",
      marker: { color: column(rows, "correlation"), size: 8, line: { color: GREY, width: 0.5 }, ...scale },
      ...hover(rows, (row) => [
        `${name(row, 1)} with ${name(row, 2)}`,
        `strength ${brief(row.correlation, 2)}`,
        qValue(row),
      ]),
    };
    return { traces: [dots], rows, layout: {} };
  },
};
