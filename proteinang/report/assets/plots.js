// What all figures share: colours, axes, controls, and drawing when first seen.

// Okabe and Ito's palette, which colour-blind readers can tell apart.
const [BLUE, RED, GREEN, PINK, ORANGE, SKY] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const GREY = "#9aa5b1";
const colour = (index) => [BLUE, RED, GREEN, PINK, ORANGE, SKY][index % 6];
const shape = (index) => ["circle", "diamond", "square", "triangle-up", "cross"][index % 5];

/**
 * A figure is {choices, draw, follows}. `choices()` maps the labels of its menu to values.
 * `draw(choice)` gives {traces, layout, rows}, or a sentence if there is nothing to show.
 * One that `follows` is drawn again when a position is chosen.
 */
const figures = {};

/** Plotly reads tags in labels, so names are escaped first. */
const plain = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const hover = (rows, describe) => ({
  hoverinfo: "text",
  hovertext: rows.map((row) => describe(row).map(plain).join("<br>")),
});
const angleChoices = () => new Map(data.angles.map((angle) => [symbol(angle), angle]));

const axis = (text, more) => ({
  title: { text, standoff: 6 },
  automargin: true,
  zeroline: false,
  showline: true,
  linecolor: GREY,
  gridcolor: "#edf0f3",
  ...more,
});
const angleAxis = (angle, more) =>
  axis(`${symbol(angle)} (°)`, { range: [-180, 180], minallowed: -180, maxallowed: 180, ticks: "outside", tickcolor: GREY, ...more });
const torusLayout = (x, y) => ({
  xaxis: angleAxis(x, { constrain: "domain", mirror: true }),
  yaxis: angleAxis(y, { constrain: "domain", mirror: true, scaleanchor: "x" }),
});

/** Where rows lie along a track, which leaves out rare insertions. */
const placesOf = (rows, name = "position") => rows.map((row) => data.places.get(row[name]) ?? null);
const onTrack = (file) => rowsOf(file).filter((row) => data.places.has(row.position));

/** A track's positions, labelled with the reference's numbers. */
function sequenceAxis(more) {
  const room = Math.min(20, Math.floor(document.querySelector("main").clientWidth / 70));
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((n) => data.track.length / n <= room) ?? 1000;
  const ticks = rowsOf("positions.tsv").filter(
    (row) => data.places.has(row.position) && (step === 1 || (row.resnum != null && !row.icode && row.resnum % step === 0)),
  );
  return axis("Residue", {
    range: [0.4, data.track.length + 0.6],
    tickvals: placesOf(ticks),
    ticktext: ticks.map((row) => plain(step === 1 ? data.labels[row.position] : row.resnum)),
    showgrid: false,
    ticks: "outside",
    ...more,
  });
}
const trackLayout = (text, more) => ({
  xaxis: sequenceAxis(),
  yaxis: axis(text, { fixedrange: true, rangemode: "tozero", ...more }),
  barmode: "overlay",
});

/** A trace of a column against position. Clicking it chooses the position. */
const alongSequence = (rows, name, describe, more) => ({
  x: placesOf(rows),
  y: column(rows, name),
  customdata: column(rows, "position"),
  mode: "markers",
  ...hover(rows, (row) => [data.labels[row.position], ...describe(row)]),
  ...more,
});

/** From zero to above every estimate and most intervals: a few vast ones would flatten the rest. */
function rangeFor(rows, name) {
  const highs = rows.map((row) => row[`${name}_high`] ?? row[name]).sort((a, b) => a - b);
  return [0, 1.08 * Math.max(highs[Math.floor(0.9 * highs.length)], ...column(rows, name))];
}

function intervalBars(rows, name) {
  const reach = (end) =>
    rows.map((row) => (row[`${name}_${end}`] == null ? null : Math.abs(row[`${name}_${end}`] - row[name])));
  return { array: reach("high"), arrayminus: reach("low"), symmetric: false, width: 0, thickness: 1, color: "#1c253040" };
}

function setUpFigure(host) {
  const name = host.dataset.figure;
  const figure = figures[name];
  const choices = figure.choices?.() ?? new Map();
  const menu = element("select", { ariaLabel: "What to show", hidden: choices.size < 2, onchange: draw });
  menu.append(...[...choices.keys()].map((label) => new Option(label)));
  const plot = element("div", { className: "plot" });
  const absent = element("p", { className: "absent", hidden: true });
  let drawn;
  const saveImage = () => Plotly.downloadImage(plot, { format: "svg", filename: `${data.family}_${name}`, width: null, height: null });
  const controls = element("div", { className: "controls" }, menu,
    element("button", { onclick: saveImage }, "Save SVG"),
    element("button", { onclick: () => saveRows(drawn.rows, `${name}.tsv`) }, "Save data"));
  host.append(controls, plot, absent);

  async function draw() {
    drawn = figure.draw([...choices.values()][menu.selectedIndex]);
    plot.hidden = typeof drawn === "string";
    absent.hidden = !plot.hidden;
    host.querySelector(".help").hidden = plot.hidden;
    for (const button of controls.querySelectorAll("button")) button.hidden = plot.hidden;
    if (plot.hidden) absent.textContent = drawn;
    else {
      const layout = {
        margin: { l: 56, r: 14, t: 30, b: 44 },
        font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" },
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
        hovermode: "closest",
        hoverlabel: { align: "left" },
        ...drawn.layout,
      };
      await Plotly.react(plot, drawn.traces, layout, { responsive: true, displayModeBar: false });
      plot.removeAllListeners("plotly_click");
      plot.on("plotly_click", ({ points }) => points[0].customdata && showPosition(points[0].customdata));
    }
    host.dataset.drawn = "";
  }

  const approach = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    approach.disconnect();
    draw();
    if (figure.follows) addEventListener("position", draw);
  }, { rootMargin: "400px" });
  approach.observe(host);
}
