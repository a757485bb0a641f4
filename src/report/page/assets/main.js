// Puts the views behind tabs, and gives the page its keys.
import { files, isOneMoment, profiles, spaces, steps } from "./data.js";
import { button, find, make, table } from "./dom.js";
import { flameView } from "./flame.js";
import { chartKeys } from "./gestures.js";
import { deepSpaces, insideView } from "./inside.js";
import { lifetimesView } from "./lifetimes.js";
import { planView } from "./plan.js";
import { searchBox } from "./search.js";
import { processesView, stepsView } from "./series.js";
import { sourceView } from "./source.js";
import { readAddress, redraw, state, update, watch } from "./state.js";

const HELP = [
  ["1 to 9", "Choose a view"],
  ["/", "Search"],
  ["Click", "List what was alive at a moment"],
  ["Drag, Ctrl + wheel, + and −", "Zoom"],
  ["Shift + drag, ← and →", "Pan"],
  ["Double click, 0", "Show the whole run"],
  [", and .", "Go to the moment before or after"],
  ["p", "Go to the peak"],
  ["a", "Lay events out by time, or evenly in their order"],
  ["t", "Light or dark"],
  ["Esc", "Clear the search and the chosen finding"],
];

/** A view is built when it is first shown, and that returns what draws it.
 * @type {[string, string, (element: HTMLElement) => () => void, number][]} */
const VIEWS = [
  ["plan", "Plan", planView, 1],
  ["lifetimes", "Lifetimes", lifetimesView, isOneMoment ? 0 : spaces.length],
  ["inside", "Inside", insideView, deepSpaces.length],
  ["source", "Source", sourceView, files.length],
  ["flames", "Flame graphs", flameView, profiles.length],
  ["steps", "Steps", stepsView, steps.length],
  ["processes", "Processes and devices", processesView, isOneMoment ? 0 : 1],
];

const views = VIEWS.map(([id, title, build, hasContent]) => {
  const element = find(`#${id}`) ?? find("main").appendChild(make("section", { id }));
  const tab = button(title, "", () => update({ view: id }));
  element.hidden = true;
  return { id, element, build, hasContent, tab, draw: /** @type {(() => void) | null} */ (null) };
}).filter((view) => view.hasContent);

const prefersDark = matchMedia("(prefers-color-scheme: dark)"), search = searchBox();
const isDark = () => (state.theme ? state.theme === "dark" : prefersDark.matches);
const switchTheme = () => update({ theme: isDark() ? "light" : "dark" });
const help = make(
  "dialog",
  {},
  table(
    ["To do this", "Use"],
    HELP.map(([keys, what]) => make("tr", {}, make("td", {}, what), make("td", {}, keys))),
  ),
  make("p", { class: "dim" }, "The address keeps the view, so it can be sent with the file."),
  button("Close", "", () => help.close()),
);

function drawPage() {
  const shown = views.find((view) => view.id === state.view) ?? views[0];
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  if (search.input.value !== state.search) search.input.value = state.search;
  for (const view of views) {
    view.element.hidden = view !== shown;
    view.tab.setAttribute("aria-current", String(view === shown));
  }
  (shown.draw ??= shown.build(shown.element))();
  document.body.dataset.drawn = shown.id;
}

/** @param {KeyboardEvent} event */
function takeKey(event) {
  const { key, target } = event, tab = views[Number(key) - 1]?.tab;
  if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return;
  if (tab) tab.click();
  else if (key === "/") search.input.select();
  else if (key === "?") help.showModal();
  else if (key === "t") switchTheme();
  else if (key === "Escape") update({ search: "", finding: -1 });
  else if (
    Object.hasOwn(chartKeys, key) && spaces.length && ["plan", "lifetimes"].includes(state.view)
  ) chartKeys[key](spaces[state.space]);
  else return;
  if (key === "/") search.input.focus();
  event.preventDefault();
}

find("header").after(
  make(
    "nav",
    {},
    make("div", { class: "tabs" }, ...views.map((view) => view.tab)),
    search.element,
    button("◐", "Light or dark (t)", switchTheme),
    button("?", "Keys and gestures (?)", () => help.showModal()),
  ),
  help,
);
watch(drawPage);
addEventListener("keydown", takeKey);
addEventListener("resize", redraw);
addEventListener("popstate", readAddress);
prefersDark.addEventListener("change", redraw);
readAddress();
