// Saving figures and tables under names that say what they show.

import { data, labelOf } from "report/data.js";
import { element } from "report/dom.js";

const SPELLED = new Map(Object.entries(data.symbols).map(([name, sign]) => [sign, name]));

/** `kinases_ramachandran_F382.svg`. `subjects` are the choices that the file depends on. */
function fileName(name, subjects, extension) {
  const part = (text) =>
    text
      .replace(/\p{Script=Greek}[₁-₄]?/gu, (sign) => SPELLED.get(sign) ?? sign)
      .replace(/[^\p{L}\p{N}+_-]+/gu, "-")
      .replace(/^-|-$/g, "");
  return `${[data.family, name, ...subjects].map(part).join("_").slice(0, 200)}.${extension}`;
}

export function saveUrl(href, name, subjects, extension) {
  element("a", { href, download: fileName(name, subjects, extension) }).click();
}

/** Whether a column holds alignment columns, which the reader knows by their residues' labels. */
export const holdsPositions = (name) => /^(position|partner)(_\d)?$/.test(name);

/** Saves rows as TSV, with a label beside each position. Text stays text in a spreadsheet. */
export function saveRows(rows, name, subjects) {
  const formula = new RegExp(`^${data.formulaStart}`);
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const text = formula.test(value) ? `'${value}` : value;
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const names = Object.keys(rows[0] ?? {});
  const header = names.flatMap((key) => (holdsPositions(key) ? [key, `${key}_label`] : [key]));
  const cells = (row) => names.flatMap((key) => (holdsPositions(key) ? [row[key], labelOf(row[key])] : [row[key]]));
  const lines = [header, ...rows.map(cells)].map((line) => `${line.map(cell).join("\t")}\n`);
  saveUrl(URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" })), name, subjects, "tsv");
}
