// Starts the page.

unpack().then(() => {
  const links = [...document.querySelectorAll("section")].map((section) =>
    element("a", { href: `#${section.id}` }, section.querySelector("h2").textContent));
  document.querySelector("nav").append(...links);
  document.querySelectorAll("#chooser").forEach(setUpChooser);
  document.querySelectorAll("[data-figure]").forEach(setUpFigure);
  document.querySelectorAll("[data-table]").forEach(setUpTable);
  document.body.dataset.ready = "";
});
