// Tables that sort, filter and save.

const PAGE_ROWS = 20;

function plainTable(headings, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, ...rows.map((row) => line("td", row)));
  return element("div", { className: "scroll" }, element("table", {}, element("thead", {}, line("th", headings)), body));
}

function setUpTable(host) {
  const table = data.tables[host.dataset.table];
  const count = Object.values(table.columns)[0]?.length ?? 0;
  if (count === 0) return host.remove();
  host.querySelector("summary").append(` (${count.toLocaleString("en")})`);
  host.addEventListener("toggle", () => fillTable(host, table), { once: true });
}

function fillTable(host, table) {
  const file = host.dataset.table;
  const all = [...rowsOf(file)];
  const names = Object.keys(table.columns).filter((name) => table.columns[name].some((value) => value != null && value !== ""));
  const isNumber = (name) => table.columns[name].some((value) => typeof value === "number");
  let page = 0;

  const turn = (step) => () => show(page + step);
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: () => show(0) });
  const [back, next] = [element("button", { onclick: turn(-1) }, "Previous"), element("button", { onclick: turn(1) }, "Next")];
  const [body, place] = [element("tbody"), element("span")];
  const headings = names.map((name) =>
    element("th", { title: table.help[name], className: isNumber(name) ? "number" : "", onclick: (event) => sort(name, event.currentTarget) },
      element("button", {}, name)));

  function sort(name, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    all.sort(({ [name]: a }, { [name]: b }) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
    show(0);
  }

  function cell(row, name) {
    const value = row[name];
    const link = name.startsWith("position") && value in data.labels;
    const text = link ? positionLink(value, `${value} · ${data.labels[value]}`) : String(value ?? "");
    return element("td", { className: isNumber(name) ? "number" : "" }, text);
  }

  function show(wanted) {
    page = wanted;
    const word = filter.value.toLowerCase();
    const rows = word ? all.filter((row) => [data.labels[row.position], ...Object.values(row)].join("\t").toLowerCase().includes(word)) : all;
    const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...names.map((name) => cell(row, name)))));
    const end = page * PAGE_ROWS + shown.length;
    place.textContent = `${end - shown.length + (end > 0)}–${end} of ${rows.length}`;
    [back.disabled, next.disabled] = [page === 0, end >= rows.length];
  }

  host.append(
    element("p", { className: "help" },
      `${table.about.replaceAll("`", "")} Click a heading to sort, or hover for its meaning. `,
      `${file} holds all ${table.stored.toLocaleString("en")} rows, with every column and digit.`),
    element("div", { className: "controls" }, filter, back, next, place,
      element("button", { onclick: () => saveRows(all, file) }, "Save data")),
    element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body)),
  );
  show(0);
}
