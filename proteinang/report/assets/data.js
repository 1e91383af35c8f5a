// The page's data, and small helpers for showing and saving it.
"use strict";

const MISSING = -32768;
let data;

const bytesOf = (base64) => {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
};

async function unpack() {
  const packed = new Blob([bytesOf(document.getElementById("payload").textContent)]);
  data = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  data.places = new Map(data.track.map((position, i) => [position, i + 1]));
  const seen = data.observations;
  seen.tenths = new Int16Array(bytesOf(seen.tenths).buffer);
  seen.modes &&= new Int16Array(bytesOf(seen.modes).buffer);
  seen.positions = seen.tenths.length / seen.names.length / seen.angles.length;
}

function rowsOf(file) {
  const table = data.tables[file];
  const columns = Object.entries(table.columns);
  table.rows ??= (columns[0]?.[1] ?? []).map((_, i) =>
    Object.fromEntries(columns.map(([name, values]) => [name, values[i]])),
  );
  return table.rows;
}

/** The observations at a position that have all of `angles`, in degrees. */
function observedAt(position, angles) {
  const seen = data.observations;
  return seen.names.flatMap((name, i) => {
    const start = (i * seen.positions + position - 1) * seen.angles.length;
    const values = angles.map((angle) => seen.tenths[start + seen.angles.indexOf(angle)]);
    if (values.includes(MISSING)) return [];
    const degrees = Object.fromEntries(angles.map((angle, j) => [angle, values[j] / 10]));
    return [{ name, group: seen.groups[i], ...degrees }];
  });
}

const column = (rows, name) => rows.map((row) => row[name]);
const distinct = (values) => [...new Set(values)];
const symbol = (angle) => data.symbols[angle] ?? { eta: "η", theta: "θ" }[angle];
const brief = (value, digits = 3) =>
  value == null ? "–" : String(Number(value.toPrecision(digits))).replace("-", "−");
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const degrees = (value) => (value == null ? "–" : `${brief(Number(value.toFixed(Math.abs(value) < 10 ? 1 : 0)))}°`);

/** `12 (9 to 15)` from a row's columns NAME, NAME_low and NAME_high. */
function withInterval(row, name, format = brief) {
  const [low, high] = [row[`${name}_low`], row[`${name}_high`]];
  return format(row[name]) + (low == null || high == null ? "" : ` (${format(low)} to ${format(high)})`);
}

/** Children that are strings become text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

function saveRows(rows, name) {
  const formula = new RegExp(`^${data.formulaStart}`);
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const text = formula.test(value) ? `'${value}` : value;
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)];
  const text = lines.map((line) => `${line.map(cell).join("\t")}\n`);
  const href = URL.createObjectURL(new Blob(text, { type: "text/tab-separated-values" }));
  element("a", { href, download: `${data.family}_${name}` }).click();
}
