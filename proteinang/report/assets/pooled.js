// All positions together.

function pooledContours(color) {
  const { axis: ticks, height, levels } = data.pooled ?? { levels: [] };
  return levels.map((level) => ({
    type: "contour", x: ticks, y: ticks, z: height, showscale: false, showlegend: false, hoverinfo: "skip",
    autocontour: false, contours: { coloring: "none", start: level, end: level, size: 1 }, line: { color, width: 1.2 },
  }));
}

function countsOf(x, y) {
  const [width, bins] = [5, 72];
  const bin = (angle) => Math.floor((angle + 180) / width) % bins;
  const counts = Array.from({ length: bins }, () => Array(bins).fill(0));
  for (let position = 1; position <= data.observations.positions; position++) {
    for (const row of observedAt(position, [x, y])) counts[bin(row[y])][bin(row[x])]++;
  }
  const centre = (index) => (index + 0.5) * width - 180;
  return counts.flatMap((line, j) => line.map((residues, i) => ({ [x]: centre(i), [y]: centre(j), residues })));
}

figures.pooled = {
  choices() {
    const rna = [["alpha", "gamma"], ["epsilon", "zeta"], ["delta", "chi"], ["alpha", "beta"], ["eta", "theta"]];
    return new Map((data.polymer === "RNA" ? rna : [data.angles]).map((pair) => [pair.map(symbol).join(" and "), pair]));
  },
  draw([x, y]) {
    const rows = countsOf(x, y);
    const z = rows.map((row) => (row.residues ? Math.log(row.residues) : null));
    const cells = {
      type: "heatmap", x: column(rows, x), y: column(rows, y), z, zmin: 0, zmax: Math.max(1, ...z), showscale: false,
      colorscale: [[0, "#bcdcf2"], [1, "#003a66"]], hoverongaps: false, ...hover(rows, (row) => [`${row.residues} residues`]),
    };
    const parts = data.polymer === "RNA" ? rowsOf("pooled.tsv") : [];
    const rings = {
      x: column(parts, `mu_${x}`), y: column(parts, `mu_${y}`), mode: "markers", cliponaxis: false,
      marker: { symbol: "circle-open", color: RED, opacity: 1, line: { width: 1.5 }, size: parts.map((part) => 6 + 24 * Math.sqrt(part.population)) },
      ...hover(parts, (part) => [`component ${part.component}: ${percent(part.population)}`]),
    };
    return { traces: [cells, ...pooledContours(RED), rings], rows, layout: { ...torusLayout(x, y), showlegend: false } };
  },
};

figures["pooled-check"] = {
  choices: angleChoices,
  draw(angle) {
    const rows = rowsOf("pooled_check.tsv").filter((row) => row.angle === angle);
    if (!rows.length) return `${symbol(angle)} was never observed.`;
    const turned = (row, by) => ({ ...row, degrees: row.degrees + by });
    const closed = [turned(rows.at(-1), -360), ...rows, turned(rows[0], 360)];
    const traces = [
      { type: "bar", name: "observed", x: column(rows, "degrees"), y: column(rows, "observed"), marker: { color: SKY } },
      { mode: "lines", name: "mixture", x: column(closed, "degrees"), y: column(closed, "expected"), line: { color: RED } },
    ];
    return { traces, rows, layout: { xaxis: angleAxis(angle), yaxis: axis("Share of residues per 10°", { tickformat: ".0%" }) } };
  },
};
