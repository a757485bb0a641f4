// Unpacks what src/report/page/data.c wrote. Long lists come as flat rows of numbers, many of them
// differences from the row before. Times are nanoseconds since the start of the run.
import { find } from "./dom.js";

/**
 * @typedef {{ kind: number, bytes: number, sliceBytes: number, launches: number, stride: number,
 *   isWhole: boolean, columns: number[] }} HeatMap
 * @typedef {{ maps: HeatMap[], nodes: number[], edges: number[], edgesLeftOut: number }} Inside
 * @typedef {{ path: string, text: string | null, lines: string[] }} SourceFile
 * @typedef {{ text: string, file: SourceFile | null, line: number, name: string }} Place
 * @typedef {{ place: Place, stack: Place[], words: string, holder: string, sampled: boolean }} Kind
 * @typedef {{ id: number, pattern: string, advice: string, place: Place, step: number,
 *   besidePlan: boolean, curve: number, movesMemory: boolean, madeAt: Place[] }} Finding
 * @typedef {{ kind: Kind, bytes: number, made: number, ended: number, firstUse: number,
 *   lastUse: number, known: number, useCount: number, uses: number[] }} Lane
 * @typedef {{ place: Place, words: string, most: number, atPeak: number, area: number,
 *   spark: Float64Array }} Maker
 * @typedef {{ event: number, time: number, kind: number, name: string, place: Place,
 *   start: number, length: number }} Operation
 * @typedef {{ name: string, part: number, pid: number, stride: number,
 *   operations: Operation[] }} Queue
 * @typedef {{ name: string, pid: number, start: number, length: number }} Step
 * @typedef {{ place: Place, kernels: string, costs: Record<string, number | null> }} Line
 * @typedef {{ name: string, meaning: string, isBytes: boolean, weights: number[] }} Profile
 * @typedef {{ title: string, unit: string, points: number[] }} Gauge
 */

const SPARK_STEPS = 40, BANDS = 8;
/** How much of a lane's use is known. */
export const PAST_KNOWN = 1, ALL_KNOWN = 2;

async function unpack() {
  const text = atob(find("#data").textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return await new Response(stream).json();
}

/**
 * @template Item
 * @param {number[]} flat @param {number} width @param {(...row: number[]) => Item} read
 */
export function rowsOf(flat, width, read) {
  const items = [];
  for (let at = 0; at < flat.length; at += width) items.push(read(...flat.slice(at, at + width)));
  return items;
}

/** @param {number[]} flat @param {number} width @param {number} index @param {boolean} sums */
function columnOf(flat, width, index, sums) {
  const column = new Float64Array(flat.length / width);
  for (let i = 0, value = 0; i < column.length; i++) {
    column[i] = value = (sums ? value : 0) + flat[i * width + index];
  }
  return column;
}

/** Turns changes into levels. @param {Float64Array} changes */
function accumulate(changes) {
  for (let i = 1; i < changes.length; i++) changes[i] += changes[i - 1];
  return changes.subarray(0, -1);
}

/** The index of the last entry that is at most `value`, or -1.
 * @param {Float64Array} sorted @param {number} value */
export function lastUpTo(sorted, value) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** @template Value @param {() => Value} compute */
export function once(compute) {
  /** @type {Value | undefined} */
  let value;
  return () => (value ??= compute());
}

const raw = await unpack();

/** @type {number} */
export const runLength = Math.max(raw.end, 1);
/** An imported file without a history has no curve to draw. */
export const isOneMoment = !raw.end;
/** @type {string[]} */
export const texts = ["", ...raw.texts];
/** @type {SourceFile[]} */
export const files = raw.files.map((/** @type {SourceFile} */ file) => ({
  ...file,
  lines: file.text?.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/) ?? [],
}));
/** @type {Place[]} */
export const places = [
  { text: "(no line of yours)", file: null, line: 0, name: "" },
  ...rowsOf(
    raw.places,
    4,
    (text, file, line, name) => ({
      text: texts[text],
      file: files[file - 1] ?? null,
      line,
      name: texts[name],
    }),
  ),
];
/** The outermost frame comes first. @type {Place[][]} */
export const stacks = [
  [],
  ...raw.stacks.map((/** @type {number[]} */ row) => row.map((at) => places[at])),
];

/** @param {{ file: SourceFile | null, line: number }} place */
export function sourceOf(place) {
  return place.file?.lines[place.line - 1]?.trim() ?? "";
}

export class Space {
  /** @param {typeof raw} of @param {number} index */
  constructor(of, index) {
    this.index = index;
    /** @type {string} */ this.title = of.title;
    /** @type {number} */ this.part = of.part;
    /** @type {number} */ this.pid = of.pid;
    /** @type {boolean} */ this.isHost = of.isHost;
    /** @type {number} */ this.eventCount = of.eventCount;
    /** @type {number} */ this.peak = of.peak;
    /** @type {number | null} */ this.floor = of.floor;
    /** @type {number | null} */ this.failureEvent = of.failureEvent;
    /** @type {number} */ this.planCurve = of.planCurve;
    /** @type {number} */ this.largeCount = of.largeCount;
    this.events = columnOf(of.moments, 3, 0, true);
    this.times = columnOf(of.moments, 3, 1, true);
    this.running = columnOf(of.moments, 3, 2, false);
    this.peakMoment = lastUpTo(this.events, of.peakEvent);
    /** @type {Kind[]} */
    this.kinds = rowsOf(of.kinds, 5, (place, stack, words, holder, flags) => ({
      place: places[place],
      stack: stacks[stack],
      words: texts[words],
      holder: texts[holder] + (flags & 1 ? " (inferred)" : ""),
      sampled: Boolean(flags & 2),
    }));
    const [first, length, kind, bytes, count] = [0, 1, 2, 3, 4].map((i) =>
      columnOf(of.lives, 5, i, !i)
    );
    this.lives = { first, end: length.map((moments, i) => first[i] + moments), kind, bytes, count };
    /** @type {Inside | undefined} */
    this.inside = of.inside;
    this.total = this.levelsOf(() => true);
    /** @type {Finding[]} */
    this.findings = of.findings.map((/** @type {typeof raw} */ one) => ({
      ...one,
      place: places[one.place],
      madeAt: one.madeAt.map((/** @type {number} */ at) => places[at]),
    }));
    /** They are numbered from 1. @type {(() => Float64Array | null)[]} */
    this.curves = [
      () => null,
      ...of.curves.map((/** @type {number[]} */ one) => once(() => this.curveOf(one))),
    ];
    /** @type {() => Lane[]} */
    this.lanes = once(() => of.lanes.map((/** @type {number[]} */ row) => this.laneOf(row)));
    this.makers = once(() => this.findMakers());
    this.bands = once(() => this.findBands());
    /** Whether so much happens in so little time that a time axis would hide it. */
    this.isCrowded =
      new Set(this.times.map((time) => Math.floor((time / runLength) * 100))).size < 30 &&
      !this.isHost;
  }

  /** The bytes of some kinds at each moment. @param {(kind: Kind) => boolean} counts */
  levelsOf(counts) {
    const changes = new Float64Array(this.events.length + 1), wanted = this.kinds.map(counts);
    const { first, end, kind, bytes } = this.lives;
    for (let i = 0; i < first.length; i++) {
      if (!wanted[kind[i]]) continue;
      changes[first[i]] += bytes[i];
      changes[end[i]] -= bytes[i];
    }
    return accumulate(changes);
  }

  /** @param {number[]} changes Of what is saved. */
  curveOf(changes) {
    const saved = new Float64Array(this.events.length + 1);
    for (let at = 0, moment = 0; at < changes.length; at += 2) {
      saved[moment += changes[at]] = changes[at + 1];
    }
    return accumulate(saved).map((bytes, moment) => this.total[moment] - bytes);
  }

  /** A use is twice its event, plus 1 if it only reads. @param {number[]} row @returns {Lane} */
  laneOf([kind, bytes, made, ended, firstUse, lastUse, known, useCount, ...steps]) {
    let event = made;
    const uses = steps.map((step) => (event += Math.floor(step / 2)) * 2 + (step % 2));
    return {
      kind: this.kinds[kind],
      bytes,
      made,
      ended: ended < 0 ? Infinity : ended,
      firstUse,
      lastUse,
      known,
      useCount,
      uses,
    };
  }

  /** What each line held: at most, at the peak, and in each step of its sparkline. */
  findMakers() {
    /** @type {Map<Place, Maker>} */
    const makers = new Map();
    const { first, end, kind, bytes } = this.lives, count = this.events.length;
    for (const { place, words } of this.kinds) {
      const known = makers.get(place);
      if (known && known.words !== words) known.words = "";
      if (!known) {
        makers.set(place, {
          place,
          words,
          most: 0,
          atPeak: 0,
          area: 0,
          spark: new Float64Array(SPARK_STEPS),
        });
      }
    }
    const all = [...makers.values()], numbers = new Map(all.map((one, i) => [one.place, i]));
    const makerOf = this.kinds.map((one) => numbers.get(one.place) ?? 0),
      held = new Float64Array(all.length);
    const lastEnding = new Int32Array(count + 1).fill(-1), earlier = new Int32Array(first.length);
    for (let i = 0; i < first.length; i++) {
      [earlier[i], lastEnding[end[i]]] = [lastEnding[end[i]], i];
    }
    let step = 0;
    const reach = (/** @type {number} */ share) => {
      while (step < Math.min(Math.floor(share * SPARK_STEPS), SPARK_STEPS - 1)) {
        step++;
        all.forEach((one, i) => (one.spark[step] = held[i]));
      }
    };
    for (let moment = 0, next = 0; moment < count; moment++) {
      reach(
        this.isCrowded ? this.events[moment] / this.eventCount : this.times[moment] / runLength,
      );
      for (let i = lastEnding[moment]; i >= 0; i = earlier[i]) held[makerOf[kind[i]]] -= bytes[i];
      for (; next < first.length && first[next] === moment; next++) {
        const index = makerOf[kind[next]], maker = all[index];
        held[index] += bytes[next];
        maker.area += bytes[next] * (end[next] - moment);
        maker.most = Math.max(maker.most, held[index]);
        maker.spark[step] = Math.max(maker.spark[step], held[index]);
      }
      if (moment === this.peakMoment) all.forEach((one, i) => (one.atPeak = held[i]));
    }
    reach(1);
    return all;
  }

  /** The lines that matter most, the steadiest at the bottom. */
  findBands() {
    return this.makers()
      .filter((one) => one.most >= this.peak / 500)
      .sort((a, b) => b.most + b.atPeak - a.most - a.atPeak)
      .slice(0, BANDS)
      .sort((a, b) => b.area / b.most - a.area / a.most)
      .map((maker) => ({ ...maker, levels: this.levelsOf((kind) => kind.place === maker.place) }));
  }

  /** The name in page.css of a line's colour. @param {Place} place */
  colourOf(place) {
    const index = this.bands().findIndex((band) => band.place === place);
    return index < 0 ? "rest" : `band${index}`;
  }
}

/** @type {Space[]} */
export const spaces = raw.spaces.map((/** @type {unknown} */ one, /** @type {number} */ i) =>
  new Space(one, i)
);

/** @type {() => Queue[]} */
export const queues = once(() =>
  raw.parts.flatMap(
    (/** @type {typeof raw} */ { part, pid, stride, queues: names, operations }) => {
      /** @type {Queue[]} */
      const all = names.map((/** @type {number} */ name) => ({
        name: texts[name],
        part,
        pid,
        stride,
        operations: [],
      }));
      let event = 0, time = 0;
      rowsOf(operations, 8, (events, elapsed, queue, kind, name, place, offset, length) => {
        event += events;
        time += elapsed;
        all[queue].operations.push({
          event,
          time,
          kind,
          name: texts[name],
          place: places[place],
          start: time + offset,
          length,
        });
      });
      return all.filter((queue) => queue.operations.length);
    },
  )
);

/** @type {Step[]} */
export const steps = rowsOf(
  raw.steps,
  4,
  (name, pid, start, length) => ({ name: texts[name], pid, start, length }),
);
/** @type {number} */
export const stepStride = raw.stepStride;
/** @type {Line[]} */
export const lines = raw.lines.map((/** @type {typeof raw} */ { place, kernels, ...costs }) => ({
  place: places[place],
  kernels: texts[kernels],
  costs,
}));
/** Their weights are rows of a stack, a leaf's text and a value. @type {Profile[]} */
export const profiles = raw.profiles;
/** Their points are rows of a time and a value. @type {Gauge[]} */
export const gauges = raw.gauges;
