// The list of what is alive at the chosen moment, and who holds it.
import { places, sourceOf } from "./data.js";
import { barCell, button, make, makePressable, table, withoutEmptyColumns } from "./dom.js";
import { duration, number, size } from "./format.js";
import { matches, showSource, state, stateOf } from "./state.js";

/** @typedef {import("./data.js").Space} Space */

const FIRST_ROWS = 8, MOST_ROWS = 1000;

/** @param {import("./data.js").Place} place */
export function placeCell(place) {
  const cell = make("td", { class: "place", title: sourceOf(place) }, place.text);
  if (place.file) makePressable(cell, () => showSource(place));
  return cell;
}

/** Objects that differ only in their shape share a row. @param {Space} space @param {number} moment */
function holdingsAt(space, moment) {
  const { first, end, kind, bytes, count } = space.lives;
  const sums = new Float64Array(space.kinds.length * 2);
  for (let i = 0; first[i] <= moment; i++) {
    if (end[i] <= moment) continue;
    sums[kind[i] * 2] += bytes[i];
    sums[kind[i] * 2 + 1] += count[i];
  }
  /** @type {Map<string, import("./data.js").Kind & { bytes: number, count: number }>} */
  const rows = new Map();
  space.kinds.forEach((one, i) => {
    if (!sums[i * 2 + 1] || !matches(one.place.text, one.words, one.holder, sourceOf(one.place))) {
      return;
    }
    const general = one.words.replace(/(^|, )\w+\[[\d, ]*\]$/, "");
    const key = JSON.stringify([
      one.place.text,
      one.stack.map((at) => at.text),
      general,
      one.holder,
    ]);
    const row = rows.get(key) ?? { ...one, bytes: 0, count: 0 };
    rows.set(key, {
      ...row,
      words: row.words === one.words ? row.words : general,
      sampled: row.sampled || one.sampled,
      bytes: row.bytes + sums[i * 2],
      count: row.count + sums[i * 2 + 1],
    });
  });
  return [...rows.values()].sort((a, b) => b.bytes - a.bytes);
}

export class AliveList {
  /** @param {() => Space} space @param {HTMLElement} element */
  constructor(space, element) {
    this.space = space;
    this.element = element;
    this.shown = "";
    this.most = FIRST_ROWS;
  }

  draw() {
    const space = this.space(), { moment } = stateOf(space), total = space.total[moment];
    const wanted = JSON.stringify([space.index, moment, state.search, this.most]);
    if (wanted === this.shown) return;
    this.shown = wanted;
    const holdings = holdingsAt(space, moment), rest = holdings.slice(this.most);
    const rows = holdings.slice(0, this.most).map((row) => {
      const about = row.sampled ? "about " : "",
        callers = row.stack.slice(0, row.stack.indexOf(row.place)).reverse();
      return make(
        "tr",
        {},
        barCell(about + size(row.bytes), row.bytes / total),
        make("td", { class: "figure" }, about + number(row.count)),
        placeCell(row.place),
        make("td", { class: "code" }, row.words),
        make("td", {}, row.holder),
        make(
          "td",
          { class: "code dim" },
          callers.slice(0, 3).map((at) => at.text).join(" ‹ ") + (callers.length > 3 ? " …" : ""),
        ),
      );
    });
    const when = moment === space.peakMoment
      ? "At the peak"
      : `At ${duration(space.times[moment], space.times[moment] / 1000)}`;
    const running = places[space.running[moment]];
    this.element.replaceChildren(
      make(
        "h3",
        {},
        `${when}: ${size(total)}`,
        make(
          "span",
          { class: "dim" },
          (space.running[moment] ? ` in ${running.text}` : "") +
            (state.search ? `; only what matches “${state.search}”` : ""),
        ),
      ),
      rows.length
        ? withoutEmptyColumns(
          table([">Size", ">Objects", "Made at", "What", "Kept alive by", "Called from"], rows),
        )
        : make("p", { class: "dim" }, "Nothing."),
    );
    if (!rest.length) return;
    const words = `${number(rest.length)} more ${rest.length === 1 ? "holds" : "hold"} ${
      size(rest.reduce((sum, row) => sum + row.bytes, 0))
    }`;
    this.element.append(button(words, "Show more rows", () => {
      this.most = this.most < MOST_ROWS ? MOST_ROWS : FIRST_ROWS;
      this.draw();
    }));
  }
}
