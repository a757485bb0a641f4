// The first view. Its tables are in the page already: this adds the charts, and ties them together.
import { AliveList } from "./alive.js";
import { Chart } from "./chart.js";
import { files, isOneMoment, spaces } from "./data.js";
import { find, findAll, makePressable } from "./dom.js";
import { redraw, showSource, stateOf, update } from "./state.js";

/** @param {HTMLElement} section @param {import("./data.js").Space} space */
function enliven(section, space) {
  const chart = new Chart(() => space, space.isHost && space.index ? 190 : 300, () => 62);
  const alive = new AliveList(() => space, find(".alive", section));
  const rows = findAll("[data-finding]", section);
  find(".pair", section).prepend(chart.element);
  section.addEventListener("toggle", redraw);
  for (const row of rows) {
    const id = Number(row.dataset.finding);
    makePressable(
      row,
      () => update({ space: space.index, finding: stateOf(space).finding?.id === id ? -1 : id }),
    );
  }
  return () => {
    for (const row of rows) {
      const isChosen = Number(row.dataset.finding) === stateOf(space).finding?.id;
      if (isChosen && row.ariaCurrent !== "true") {
        for (
          let at = row.closest("details");
          at;
          at = at.parentElement?.closest("details") ?? null
        ) at.open = true;
        row.scrollIntoView({ block: "nearest" });
      }
      row.setAttribute("aria-current", String(isChosen));
    }
    if (!section.hasAttribute("open")) return;
    chart.draw();
    alive.draw();
  };
}

/** @param {HTMLElement} element */
export function planView(element) {
  if (isOneMoment) return () => {};
  const drawers = findAll(".space", element).map((section, index) =>
    enliven(section, spaces[index])
  );
  for (const cell of findAll("[data-line]", element)) {
    const file = files.find((one) => one.path === cell.title);
    if (!file) continue;
    cell.addEventListener("click", (event) => event.stopPropagation());
    makePressable(cell, () => showSource({ file, line: Number(cell.dataset.line) }));
  }
  return () => drawers.forEach((draw) => draw());
}
