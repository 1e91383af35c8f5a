// The tracks along the sequence.

figures.variation = {
  draw() {
    const rows = onTrack("positions.tsv").filter((row) => row.variation != null);
    if (!rows.length) return "Variation needs more independent structures or models.";
    const most = Math.max(...column(rows, "n"));
    const kinds = { rigid: SKY, flexible: ORANGE, "several states": RED };
    const traces = Object.entries(kinds).map(([name, color]) => {
      const own = rows.filter((row) => row.behaviour === name);
      const describe = (row) => [withInterval(row, "variation", degrees), `${name}; ${row.n} observed`];
      const opacity = own.map((row) => (row.n < most / 2 ? 0.3 : 1));
      const marker = { color, opacity };
      return alongSequence(own, "variation", describe, { type: "bar", width: 0.85, name, marker, error_y: intervalBars(own, "variation") });
    });
    return { traces, rows, layout: { ...trackLayout("Variation (°)", { range: rangeFor(rows, "variation") }), hovermode: "x", showlegend: true } };
  },
};

figures.modes = {
  choices: angleChoices,
  draw(angle) {
    const [mean, margin] = [`mu_${angle}`, `margin_mu_${angle}`];
    const rows = onTrack("modes.tsv").filter((row) => row[mean] != null);
    // An interval that crosses ±180° comes back in at the other edge.
    const crossing = rows
      .filter((row) => Math.abs(row[mean]) + row[margin] > 180)
      .map((row) => ({ ...row, [mean]: row[mean] - 360 * Math.sign(row[mean]), copy: true }));
    const traces = [...Map.groupBy([...rows, ...crossing], (row) => Math.min(row.mode, 3))]
      .sort(([a], [b]) => a - b)
      .map(([mode, own]) =>
        alongSequence(own, mean, (row) => [`mode ${row.mode}: ${percent(row.population)}`, meanWithMargin(row, angle)], {
          name: ["main mode", "second", "others"][mode - 1],
          marker: { color: colour(mode - 1), size: own.map((row) => (row.copy ? 0 : 3 + 5 * row.population)), line: { width: 0 }, opacity: 1 },
          error_y: { array: column(own, margin), width: 0, thickness: 1, color: `${colour(mode - 1)}55` },
        }));
    return { traces, rows, layout: { xaxis: sequenceAxis(), yaxis: angleAxis(angle, { dtick: 90, fixedrange: true }) } };
  },
};

figures.suites = {
  draw() {
    const rows = onTrack("states.tsv").filter((row) => row.kind === "suite");
    if (!rows.length) return "No suite has all seven of its angles.";
    const kindOf = (row) => ({ "1a": "1a", "!!": "!!" })[row.state] ?? "other conformers";
    const traces = Object.entries({ "1a": SKY, "other conformers": RED, "!!": GREY }).map(([name, color]) => {
      const own = rows.filter((row) => kindOf(row) === name);
      // Outlines would hide the thin bars of a long chain.
      const marker = { color, line: { color: "white", width: rows.length > 1000 ? 0 : 0.5 } };
      const labels = { text: own.map((row) => plain(row.state)), textposition: "inside", insidetextanchor: "middle" };
      return alongSequence(own, "population", (row) => [`${row.state}: ${withInterval(row, "population", percent)}`],
        { type: "bar", width: 0.85, name, marker, ...labels });
    });
    return { traces, rows, layout: { ...trackLayout("Share", { tickformat: ".0%" }), barmode: "stack", showlegend: true, uniformtext: { minsize: 9, mode: "hide" } } };
  },
};
