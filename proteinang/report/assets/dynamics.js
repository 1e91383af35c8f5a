// Diffusion under each clock.

figures.lags = {
  choices: () => new Map(distinct(column(rowsOf("relaxation.tsv"), "position")).map((position) => [data.labels[position], position])),
  draw(position) {
    if (!position) return "No residue has all of its torsions.";
    const own = (file) => rowsOf(file).filter((row) => row.position === position);
    describeKinetics(position, own);
    const rows = own("lag_times.tsv").filter((row) => row.time_ps != null);
    if (!rows.length) return "This residue forgets its torsions between two frames, or never does.";
    const traces = [...Map.groupBy(rows, (row) => row.rank)].map(([rank, times]) => ({
      x: column(times, "lag_ps"), y: column(times, "time_ps"), mode: "lines+markers", name: rank === 1 ? "slowest motion" : `motion ${rank}`,
      marker: { color: colour(rank - 1), symbol: shape(rank - 1) },
      ...hover(times, (row) => [`${brief(row.time_ps)} ps at a lag of ${brief(row.lag_ps)} ps`]),
    }));
    const logarithmic = { type: "log", minorloglabels: "complete", exponentformat: "none" };
    return { traces, rows, layout: { xaxis: axis("Lag (ps)", logarithmic), yaxis: axis("Apparent time (ps)", logarithmic), showlegend: true } };
  },
};

function describeKinetics(position, own) {
  const whole = own("relaxation.tsv").filter((row) => row.mode === 0);
  const times = whole.filter((row) => row.time_ps != null).map((row) => `${withInterval(row, "time_ps")} ps, mostly ${symbol(row.angle)}`);
  const states = own("kinetic_states.tsv").map((row) => [
    String(row.mode), withInterval(row, "population", percent), String(row.crossings), brief(row.lifetime_ps),
    ...data.angles.map((angle) => degrees(row[`mu_${angle}`])),
  ]);
  const jumps = own("jumps.tsv").map((row) => [`${row.from_mode} → ${row.to_mode}`, String(row.crossings), withInterval(row, "rate", (rate) => brief(rate, 2))]);
  const titled = (title, headings, rows) => (rows.length ? [element("h3", {}, title), plainTable(headings, rows)] : []);
  document.getElementById("kinetics").replaceChildren(
    element("h3", {}, `${data.labels[position]}: ${whole[0].status}`),
    element("p", {}, times.length ? `Relaxation times: ${times.join("; ")}. ` : "", whole[0].reason),
    ...titled("States", ["State", "Share", "Exits", "Lifetime (ps)", ...data.angles.map(symbol)], states),
    ...titled("Jumps", ["States", "Seen", "Rate per ps"], jumps),
  );
}

figures.divergence = {
  choices: () => new Map(rowsOf("divergence.tsv").length ? [["Jumps", "jump"], ["Drift", "drift"]] : []),
  draw(rate) {
    if (!rate) return "Rates need diverse sequences or a simulation.";
    const rows = rowsOf("divergence.tsv").filter((row) => row[rate] != null);
    const traces = [[null, "like the family", GREY], ["slower", "slower", BLUE], ["faster", "faster", RED]].map(([verdict, name, color]) => {
      const own = rows.filter((row) => row[`${rate}_verdict`] === verdict);
      return alongSequence(own, rate, (row) => [withInterval(row, rate)], { name, marker: { color, size: 6 }, error_y: intervalBars(own, rate) });
    });
    return { traces, rows, layout: trackLayout(`Rate of ${rate === "jump" ? "jumps" : rate}`, { type: "log", minorloglabels: "complete" }) };
  },
};

figures.stationary = {
  choices: angleChoices,
  draw(angle) {
    const width = (variance) => (variance == null ? null : (Math.sqrt(variance) * 180) / Math.PI);
    const rows = onTrack("diffusion.tsv")
      .filter((row) => row.mode === 1 && row.angle_1 === angle && row.cov != null)
      .map((row) => ({ position: row.position, resnum: row.resnum, sd: width(row.cov), sd_low: width(row.cov_low), sd_high: width(row.cov_high), sma_error: row.sma_error }));
    if (!rows.length) return "A width needs more than one observation of a mode.";
    const describe = (row) => [withInterval(row, "sd", degrees), `error of the match: ${brief(row.sma_error, 2)} nats`];
    const traces = [alongSequence(rows, "sd", describe, { marker: { color: BLUE, size: 5 }, error_y: intervalBars(rows, "sd") })];
    return { traces, rows, layout: trackLayout(`Width of ${symbol(angle)} (°)`, { range: rangeFor(rows, "sd") }) };
  },
};
