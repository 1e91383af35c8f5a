// The chosen position: its plots, modes and members.

let chosen;

const positionLink = (position, text) => {
  const link = element("a", { href: "#position" }, text);
  link.dataset.position = position;
  return link;
};
const atChosen = (file) => rowsOf(file).filter((row) => row.position === chosen);

function meanWithMargin(mode, angle) {
  const margin = mode[`margin_mu_${angle}`];
  return degrees(mode[`mu_${angle}`]) + (margin == null ? "" : ` ± ${degrees(margin)}`);
}

function choose(position) {
  if (!(position in data.labels)) return;
  chosen = position;
  document.querySelector("#chooser select").value = position;
  describeChosen();
  dispatchEvent(new Event("position"));
}

function showPosition(position) {
  choose(position);
  document.getElementById("position").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function setUpChooser(host) {
  const menu = element("select", { ariaLabel: "Position", onchange: () => choose(Number(menu.value)) });
  menu.append(...Object.entries(data.labels).map(([position, label]) => new Option(label, position)));
  const step = (by, label, text) => element("button", { ariaLabel: label, onclick: () => choose(chosen + by) }, text);
  host.append("Position", step(-1, "Previous position", "‹"), menu, step(1, "Next position", "›"));
  document.addEventListener("click", ({ target }) => choose(Number(target.dataset?.position)));
  const named = [...document.querySelectorAll("[data-position]")].map((link) => Number(link.dataset.position));
  choose(named.find((position) => observedAt(position, data.angles).length) ?? Math.ceil(menu.length / 2));
}

function describeChosen() {
  const [row] = atChosen("positions.tsv");
  const verdict = row.behaviour ? `${row.behaviour}; varies by ${withInterval(row, "variation", degrees)}. ` : "";
  const seen = data.observations;
  const thinned = seen.total > seen.names.length ? ` Plots show ${seen.names.length} of the ${seen.total} members, models or frames.` : "";
  const states = [...Map.groupBy(atChosen("states.tsv"), (state) => state.kind)].map(([kind, own]) =>
    element("p", {}, element("b", {}, `${kind[0].toUpperCase()}${kind.slice(1)}: `),
      own.map((state) => `${state.state} ${withInterval(state, "population", percent)}`).join(", ")));
  document.getElementById("position-modes").replaceChildren(
    element("h3", {}, `${data.labels[chosen]}, alignment column ${chosen}`),
    element("p", { className: "help" }, verdict.replace(/^./, (letter) => letter.toUpperCase()),
      `${row.n} observed${row.status === "ok" ? "" : ` (${row.status})`}. Ranges and ± are 95% intervals.${thinned}`),
    ...atChosen("modes.tsv").map(describeMode),
    ...states,
  );
}

function describeMode(mode) {
  const seen = data.observations;
  const members = seen.names.filter((_, i) => seen.modes?.[i * seen.positions + chosen - 1] === mode.mode);
  const more = members.length > 30 ? ` and ${members.length - 30} more (see assignments.parquet)` : "";
  const block = element("div", { className: "mode" },
    element("p", {}, element("b", {}, `Mode ${mode.mode}: `), `${withInterval(mode, "population", percent)}, ${mode.n} observed`),
    plainTable(["", ...data.angles.map(symbol)], [
      ...[["Mean", "mu"], ["±", "margin_mu"], ["Spread", "spread"]].map(([label, name]) =>
        [label, ...data.angles.map((angle) => degrees(mode[`${name}_${angle}`]))]),
    ]),
    element("p", { className: "help" }, members.slice(0, 30).join(", ") + more));
  block.style.borderColor = colour(mode.mode - 1);
  return block;
}

/** A trace of dots for each group. Colour is kept for modes, so groups differ in shape. */
function dotsByGroup(rows, place, describe) {
  const groups = distinct(data.observations.groups);
  const size = rows.length > 200 ? 4 : 8;
  return [...Map.groupBy(rows, (row) => row.group)].map(([group, own]) => {
    const index = groups.indexOf(group);
    const color = ["#1c2530", ORANGE, SKY, PINK][index % 4];
    return {
      ...place(own),
      ...hover(own, (row) => [row.name, describe(row)]),
      mode: "markers",
      name: plain(group ?? "no group"),
      showlegend: groups.length > 1,
      cliponaxis: false,
      marker: { color, size, symbol: shape(index), opacity: 0.7, line: { color: "white", width: size > 4 ? 0.7 : 0 } },
    };
  });
}

function torusFigure(x, y, behind) {
  const rows = observedAt(chosen, [x, y]);
  if (!rows.length) return `No observation has both ${symbol(x)} and ${symbol(y)} here.`;
  const dots = dotsByGroup(rows, (own) => ({ x: column(own, x), y: column(own, y) }),
    (row) => `${symbol(x)} ${degrees(row[x])}, ${symbol(y)} ${degrees(row[y])}`);
  return { traces: [...behind, ...dots], rows, layout: torusLayout(x, y) };
}

/** A mode's contours, repeated a turn away so that they wrap at ±180°. */
function contoursOf(mode) {
  const outlines = data.outlines[rowsOf("modes.tsv").indexOf(mode)] ?? [];
  const turns = [-360, 0, 360];
  const points = outlines.flatMap((outline) => turns.flatMap((dx) => turns.flatMap((dy) => [
    ...[...outline, outline[0]].map(([x, y]) => ({ x: mode.mu_phi + x / 10 + dx, y: mode.mu_psi + y / 10 + dy })),
    { x: null, y: null },
  ])));
  const line = { color: colour(mode.mode - 1), width: 1.6, shape: "spline" };
  return { x: column(points, "x"), y: column(points, "y"), mode: "lines", line, hoverinfo: "skip", name: `mode ${mode.mode}`, showlegend: points.length > 0 };
}

figures.ramachandran = {
  follows: true,
  draw: () => torusFigure("phi", "psi", [...pooledContours("#d3d9e0"), ...atChosen("modes.tsv").map(contoursOf)]),
};

figures["eta-theta"] = { follows: true, draw: () => torusFigure("eta", "theta", []) };

const dial = (radialaxis) => ({
  margin: { l: 44, r: 44, t: 26, b: 30 },
  legend: { orientation: "h", x: 0, y: -0.06, yanchor: "top" },
  polar: {
    radialaxis: { showline: false, ticks: "", gridcolor: "#dde2e8", ...radialaxis },
    angularaxis: {
      rotation: 90,
      direction: "clockwise",
      linecolor: GREY,
      tickvals: [0, 60, 120, 180, 240, 300],
      ticktext: ["0°", "60°", "120°", "180°", "−120°", "−60°"],
    },
  },
});

figures.wheel = {
  follows: true,
  draw() {
    const ringOf = (angle) => data.angles.indexOf(angle) + 1;
    const rows = data.angles.flatMap((angle) =>
      observedAt(chosen, [angle]).map(({ name, group, [angle]: value }) => ({ name, group, angle, degrees: value })));
    if (!rows.length) return "No torsion was observed here.";
    const arcs = atChosen("modes.tsv").map((mode) => {
      const points = data.angles.filter((angle) => mode[`spread_${angle}`] != null).flatMap((angle) => [
        ...Array.from({ length: 21 }, (_, i) => ({
          r: ringOf(angle),
          theta: mode[`mu_${angle}`] + Math.min(180, 2 * mode[`spread_${angle}`]) * (i / 10 - 1),
        })),
        { r: null, theta: null },
      ]);
      const line = { color: colour(mode.mode - 1), width: 13 };
      return { type: "scatterpolar", r: column(points, "r"), theta: column(points, "theta"), mode: "lines", line, opacity: 0.45, hoverinfo: "skip", name: `mode ${mode.mode}` };
    });
    const dots = dotsByGroup(rows, (own) => ({ type: "scatterpolar", r: own.map((row) => ringOf(row.angle)), theta: column(own, "degrees") }),
      (row) => `${symbol(row.angle)} ${degrees(row.degrees)}`);
    const rings = { range: [-1.5, 7.6], angle: 90, tickangle: 90, tickfont: { size: 14 }, tickvals: data.angles.map(ringOf), ticktext: data.angles.map(symbol) };
    return { traces: [...arcs, ...dots], rows, layout: dial(rings) };
  },
};

figures.pucker = {
  follows: true,
  draw() {
    const rows = observedAt(chosen, ["pucker_phase"]);
    if (!rows.length) return "No whole sugar was observed here.";
    const bins = [...Map.groupBy(rows, (row) => 12 * Math.floor(((row.pucker_phase + 360) % 360) / 12) + 6)];
    const bars = {
      type: "barpolar", theta: column(bins, 0), r: bins.map(([, own]) => own.length), width: 12, marker: { color: BLUE },
      ...hover(bins, ([centre, own]) => [`${own.length} near ${centre}°`, ...column(own.slice(0, 8), "name")]),
    };
    return { traces: [bars], rows, layout: dial({ showticklabels: false }) };
  },
};
