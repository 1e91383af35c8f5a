// Numbers and names as the reader sees them.

import { data } from "report/data.js";

export const symbol = (angle) => data.symbols[angle] ?? angle;
export const count = (number) => number.toLocaleString("en");
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const brief = (value, digits = 3) =>
  value == null ? "–" : String(Number(value.toPrecision(digits))).replace("-", "−");

/** A share that is neither none nor all is never rounded to 0% or 100%. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share > 0.995 && share < 0.99999 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const degrees = (value) =>
  value == null ? "–" : `${brief(Number(value.toFixed(Math.abs(value) < 10 ? 1 : 0)))}°`;

export const angstroms = (value) => (value == null ? "–" : `${brief(value, 2)} Å`);

export function duration(picoseconds) {
  if (picoseconds == null) return "–";
  const step = Math.min(3, Math.max(0, Math.floor(Math.log10(picoseconds) / 3)));
  return `${brief(picoseconds / 1000 ** step, 2)} ${["ps", "ns", "µs", "ms"][step]}`;
}

/** `12 (9 to 15)` from a row's columns NAME, NAME_low and NAME_high. */
export function withInterval(row, name, format = (value) => brief(value)) {
  const [low, high] = [row[`${name}_low`], row[`${name}_high`]];
  return format(row[name]) + (low == null || high == null ? "" : ` (${format(low)} to ${format(high)})`);
}

export const qValue = (row) => (row.q == null ? "not tested" : `q = ${brief(row.q, 2)}`);

/** `a, b and 7 more`, where `total` counts the items that were left out too. */
export const listed = (items, total = items.length) =>
  items.join(", ") + (total > items.length ? ` and ${count(total - items.length)} more` : "");
