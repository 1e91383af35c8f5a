// Sorts the index by the heading clicked.

const headings = [...document.querySelectorAll("th")];
for (const heading of headings) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = document.querySelector("tbody");
    const ordered = [...body.rows].sort((...rows) => {
      const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
      if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
      return +!a.dataset.value - +!b.dataset.value || sign * (+a.dataset.value - +b.dataset.value);
    });
    body.append(...ordered);
  });
}
