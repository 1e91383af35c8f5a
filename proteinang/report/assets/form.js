// The family's shape in space.

figures["form-spread"] = {
  choices: () => new Map([
    ["Place, after superposition", ["superposed_spread", "Spread (Å)"]],
    ["Orientation, after superposition", ["orientation_spread", "Spread (°)"]],
    ["Direction to the next residue", ["direction_spread", "Spread (°)"]],
    ["Place, in Bookstein coordinates", ["spread", "Spread (Å)"]],
  ]),
  draw([name, title]) {
    const rows = onTrack("form.tsv").filter((row) => row[name] != null);
    if (!rows.length) return "A spread needs a mean form, and several independent structures or models.";
    const more = { marker: { color: BLUE, size: 5 }, error_y: intervalBars(rows, name) };
    const traces = [alongSequence(rows, name, (row) => [withInterval(row, name)], more)];
    return { traces, rows, layout: trackLayout(title, { range: rangeFor(rows, name) }) };
  },
};

figures["mean-form"] = {
  choices: () => new Map([["From above the anchors", ["x", "y"]], ["From the side", ["x", "z"]]]),
  draw([x, y]) {
    const placed = rowsOf("form.tsv").filter((row) => row.x != null);
    if (!placed.length) return "No three positions fix a frame for this family.";
    const most = Math.max(...column(placed, "n"));
    const rows = placed.filter((row) => row.n >= most / 2);
    const spreads = column(rows, "superposed_spread");
    const colorbar = { title: { text: "Spread (Å)" }, thickness: 12, outlinewidth: 0 };
    const shading = spreads.some(Boolean) ? { color: spreads, colorscale: "Viridis", cmin: 0, cmax: Math.max(...spreads), colorbar } : { color: BLUE };
    const chain = {
      x: column(rows, x), y: column(rows, y), customdata: column(rows, "position"), mode: "lines+markers",
      line: { color: GREY, width: 1 }, marker: { size: 7, ...shading },
      ...hover(rows, (row) => [data.labels[row.position], `spread ${brief(row.superposed_spread)} Å`]),
    };
    const annotations = rows.filter((row) => row.anchor).map((row) => ({ x: row[x], y: row[y], text: plain(data.labels[row.position]), bgcolor: "white", arrowwidth: 1 }));
    return { traces: [chain], rows, layout: { xaxis: axis(`${x} (Å)`), yaxis: axis(`${y} (Å)`, { scaleanchor: "x" }), annotations } };
  },
};
