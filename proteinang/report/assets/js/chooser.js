// The bar in which a residue is found and chosen for the whole page.

import { labelOf, positions, shortLabelOf } from "report/data.js";
import { button, element } from "report/dom.js";
import { summaryOf } from "report/residue_panel.js";
import { choosePosition, chosenPosition, findResidue, link, onChange } from "report/view.js";

export function setUpChooser(host) {
  const input = element("input", { ariaLabel: "Residue", size: 7, spellcheck: false, onchange: find });
  const summary = element("span", { role: "status" });
  const step = (by) => () => labelOf(chosenPosition() + by) && choosePosition(chosenPosition() + by);
  input.onfocus = () => input.select();

  function find() {
    const position = findResidue(input.value);
    if (!position) {
      const range = `${labelOf(positions[0])} to ${labelOf(positions.at(-1))}`;
      return summary.replaceChildren(`There is no residue ${input.value}. They run from ${range}.`);
    }
    choosePosition(position);
    show();
  }

  function show() {
    input.value = shortLabelOf(chosenPosition());
    summary.replaceChildren(link({ at: "residue" }, "Open"), ` · ${summaryOf(chosenPosition())}`);
  }

  const [previous, next] = [button("‹", step(-1), "Previous residue"), button("›", step(1), "Next residue")];
  host.append("Residue", previous, input, next, summary);
  onChange(["residue"], show);
  show();
}
