// What the reader has chosen to look at. It is kept apart from the data, so that a refresh loses
// none of it, and its main choices are kept in the address, so that a link or a reload has them.

import { LEAKED, MEASURES } from "./report.js";
import { StackTree, unpackFrames } from "./stacks.js";

/** @typedef {import("./report.js").Report} Report */
/** @typedef {import("./report.js").Process} Process */
/** @typedef {import("./report.js").Heap} Heap */

/**
 * A pid alone is not enough: it stays the same across exec.
 * @param {Process} process
 */
export function processKey({ pid, name }) {
  return `${pid}:${name}`;
}

/** @param {Report} report */
function defaultChoices(report) {
  return {
    process: processKey(report.processes[report.process]),
    heap: report.heap,
    measure: report.measure,
    bottomUp: false,
    search: "",
    onlyMatches: false,
    /** @type {string[]} The names that lead to the frame zoomed into. */
    zoom: [],
    /** @type {string | null} The column of sites to sort by, if not the measure's. */
    sort: null,
    reversed: false,
  };
}

/** @typedef {ReturnType<typeof defaultChoices>} Choices */

export class View {
  /** @param {Report} report @param {(view: View) => void} render */
  constructor(report, render) {
    this.render = render;
    this.report = report;
    this.frames = unpackFrames(report);
    this.choices = defaultChoices(report);
    /** @type {Set<string>} The keys of the rows that are unfolded. */
    this.unfolded = new Set();
    /** @type {Map<string, number>} How many rows each list shows, once more were asked for. */
    this.lengths = new Map();
    /** @type {Map<string, {inputs: unknown[], result: any}>} */
    this.cache = new Map();
    this.readAddress();
  }

  /** @param {Report} report */
  refresh(report) {
    this.report = report;
    this.frames = unpackFrames(report);
    this.render(this);
  }

  /** @param {Partial<Choices>} changes */
  choose(changes) {
    Object.assign(this.choices, changes);
    this.render(this);
    this.writeAddress();
  }

  /** @param {number} measure */
  chooseMeasure(measure) {
    if (this.measures.includes(measure)) this.choose({ measure, sort: null, reversed: false });
  }

  /** @param {string} key */
  toggle(key) {
    if (!this.unfolded.delete(key)) this.unfolded.add(key);
    this.render(this);
  }

  /**
   * Gives the last result under `name` for as long as its inputs stay the same.
   * @template T
   * @param {string} name @param {unknown[]} inputs @param {() => T} compute
   * @returns {T}
   */
  remember(name, inputs, compute) {
    let entry = this.cache.get(name);
    if (!entry || entry.inputs.some((input, index) => input !== inputs[index])) {
      this.cache.set(name, (entry = { inputs, result: compute() }));
    }
    return entry.result;
  }

  get process() {
    const { processes, process } = this.report;
    // Of two images with one pid and name, the report has put the more useful first.
    return processes.find((one) => processKey(one) === this.choices.process) ?? processes[process];
  }

  /** @returns {Heap | undefined} A process that could not be tracked has none. */
  get heap() {
    const { heaps } = this.process;
    return heaps.find(({ name }) => name === this.choices.heap) ?? heaps[0];
  }

  /** The measures that this heap has. Another tool's zeroes stand for what it does not measure. */
  get measures() {
    const { heap, process, report } = this;
    const sides = report.diff?.sides ?? (process.foreign && heap ? [heap] : null);
    return [...MEASURES.keys()].filter((measure) => {
      if (measure === LEAKED) return heap?.scanned;
      return measure === report.measure || !sides || sides.some(({ totals }) => totals[measure]);
    });
  }

  get measure() {
    const { measure } = this.choices;
    return this.measures.includes(measure) ? measure : this.report.measure;
  }

  get query() {
    return this.choices.search.trim().toLowerCase();
  }

  /** @param {Heap} heap */
  treeOf(heap) {
    const build = () => new StackTree(heap, this.frames, this.report.strings);
    return this.remember(`tree ${heap.name}`, [heap], build);
  }

  /**
   * The stacks that the search finds.
   * @param {Heap} heap
   */
  matchesIn(heap) {
    const search = () => this.treeOf(heap).matching(this.query);
    return this.remember(`matches ${heap.name}`, [heap, this.query], search);
  }

  readAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    const { choices } = this;
    const measure = MEASURES.findIndex(({ id }) => id === address.get("by"));
    choices.measure = measure < 0 ? choices.measure : measure;
    choices.process = address.get("process") ?? choices.process;
    choices.heap = address.get("heap") ?? choices.heap;
    choices.search = address.get("search") ?? "";
    choices.bottomUp = address.has("bottom-up");
  }

  writeAddress() {
    const { process, heap, measure, search, bottomUp } = this.choices;
    const address = new URLSearchParams({ process, heap, by: MEASURES[measure].id });
    if (search) address.set("search", search);
    if (bottomUp) address.set("bottom-up", "1");
    if (location.hash !== `#${address}`) history.replaceState(null, "", `#${address}`);
  }
}
