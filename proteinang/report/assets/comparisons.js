// Couplings between torsions, and differences between groups.

const isDiscovery = (row) => row.q != null && row.q < data.discoveryQ;
const qValue = (row) => (row.q == null ? "not tested" : `q = ${brief(row.q, 2)}`);

function barsBySupport(rows, name, describe) {
  return [["may be chance", GREY, false], [`q < ${data.discoveryQ}`, RED, true]].map(([label, color, wanted]) =>
    alongSequence(rows.filter((row) => isDiscovery(row) === wanted), name, (row) => [...describe(row), qValue(row)],
      { type: "bar", width: 0.85, name: label, marker: { color } }));
}

figures.couplings = {
  choices() {
    const pairs = rowsOf("couplings.tsv").filter((row) => (row.kind === "pairwise" || row.position_2 - row.position_1 <= 1) && row.correlation != null);
    const kinds = Map.groupBy(pairs, (row) =>
      `${symbol(row.angle_1)} with ${row.position_1 === row.position_2 ? "its own" : "the next"} ${symbol(row.angle_2)}`);
    const found = ([, rows]) => rows.filter(isDiscovery).length;
    return new Map([...kinds].sort((a, b) => found(b) - found(a)));
  },
  draw(rows) {
    if (!rows) return "Couplings need more independent observations.";
    const placed = rows.map((row) => ({ ...row, position: row.position_1 }));
    const traces = barsBySupport(placed, "correlation", (row) => [`strength ${brief(row.correlation, 2)}`, `λ = ${brief(row.lambda)} (s.e. ${brief(row.se, 2)})`]);
    return { traces, rows, layout: { ...trackLayout("Strength", { range: [-1, 1], zeroline: true }), hovermode: "x", showlegend: true } };
  },
};

figures.network = {
  draw() {
    const tested = rowsOf("couplings.tsv").filter((row) => row.kind === "conditional");
    if (!tested.length) return "Not tested: this needs at least three torsions, and many more independent observations than torsions.";
    const rows = tested.filter(isDiscovery);
    if (!rows.length) return "No coupling remains once every other torsion is held fixed.";
    const name = (row, end) => `${symbol(row[`angle_${end}`])} of ${data.labels[row[`position_${end}`]]}`;
    const colorbar = { title: { text: "Strength" }, thickness: 12, outlinewidth: 0 };
    const marker = { color: column(rows, "correlation"), cmin: -1, cmax: 1, colorscale: [[0, BLUE], [0.5, "#dddddd"], [1, RED]], colorbar, size: 8, line: { color: GREY, width: 0.5 } };
    const dots = {
      x: placesOf(rows, "position_1"), y: placesOf(rows, "position_2"), mode: "markers", marker,
      ...hover(rows, (row) => [`${name(row, 1)} with ${name(row, 2)}`, `strength ${brief(row.correlation, 2)}`, qValue(row)]),
    };
    return { traces: [dots], rows, layout: { xaxis: sequenceAxis(), yaxis: sequenceAxis() } };
  },
};

figures.contrasts = {
  choices: () => Map.groupBy(rowsOf("contrasts.tsv"), (row) => `${row.group_1} against ${row.group_2}`),
  draw(rows) {
    if (!rows) return "There are no two groups to compare. Name them in the member sheet's group column.";
    const describe = (row) => [
      `distance ${degrees(row.distance)}`,
      ...[1, 2].map((n) => `${row[`group_${n}`]}: ${symbol(row.angle)} ${degrees(row[`mean_${n}`])} (n = ${row[`units_${n}`]})`),
    ];
    const traces = barsBySupport(rows, "distance", describe);
    return { traces, rows, layout: { ...trackLayout("Distance (°)"), hovermode: "x", showlegend: true } };
  },
};
