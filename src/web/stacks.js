// Unpacks a heap's call stacks, giving each inlined call a node of its own.

import { baseName } from "./format.js";
import { MEASURES, unpack } from "./report.js";

/** @typedef {import("./report.js").Report} Report */
/** @typedef {import("./report.js").Heap} Heap */

/**
 * A line of a function.
 * @typedef {object} Place
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {string} module
 * @property {boolean} inlined
 */

/**
 * @typedef {object} Stack
 * @property {number} kind
 * @property {number} node The innermost.
 * @property {number} site The innermost outside allocator wrappers.
 * @property {string} type
 * @property {number[]} values By measure.
 */

// Stacks too small to fit in the page are added up twice: by the callers that did fit, and by
// site. A view takes the whole stacks and one of the two sums, so its widths are still right.
export const WHOLE = 0;
export const CALLERS_ONLY = 1;
export const SITE_ONLY = 2;

/** @param {Report} report @returns {Place[][]} Each frame's places, innermost first. */
export function unpackFrames(report) {
  const { strings } = report;
  const numbers = unpack(report.frames);
  const frames = [];
  for (let at = 0; at < numbers.length; ) {
    const module = strings[numbers[at++]];
    const places = [];
    for (let left = numbers[at++]; left > 0; left--, at += 3) {
      const [name, file] = [strings[numbers[at]], strings[numbers[at + 1]]];
      places.push({ name, file, line: numbers[at + 2], module, inlined: left > 1 });
    }
    frames.push(places);
  }
  return frames;
}

/**
 * A place with no symbol goes by its module and an offset.
 * @param {Place} place
 */
export function isUnnamed({ name, module }) {
  return name.startsWith(`${baseName(module)}+0x`);
}

/** @param {Place} place */
export function locationOf(place) {
  const { file, line, module } = place;
  if (file) return `${baseName(file)}${line ? `:${line}` : ""}`;
  return isUnnamed(place) ? "" : baseName(module);
}

/** @param {Place} place @param {string} query In lower case. */
export function placeMatches(place, query) {
  const text = `${place.name}\n${place.file}:${place.line}\n${baseName(place.module)}`;
  return text.toLowerCase().includes(query);
}

/** @type {Place} */
const ROOT_PLACE = { name: "all", file: "", line: 0, module: "", inlined: false };

/** Node 0 is the root, and a parent precedes its children. */
export class StackTree {
  /** @param {Heap} heap @param {Place[][]} frames @param {string[]} strings */
  constructor(heap, frames, strings) {
    this.parents = [0];
    this.places = [ROOT_PLACE];
    const innermost = this.addNodes(unpack(heap.nodes), frames);

    /** @type {Stack[]} */
    this.stacks = [];
    const numbers = unpack(heap.stacks);
    const width = 4 + MEASURES.length;
    for (let at = 0; at < numbers.length; at += width) {
      const node = innermost[numbers[at + 1]];
      let site = node;
      for (let left = numbers[at + 2]; left > 0; left--) site = this.parents[site];
      const values = numbers.slice(at + 4, at + width);
      this.stacks.push({ kind: numbers[at], node, site, type: strings[numbers[at + 3]], values });
    }
  }

  /** @param {number[]} numbers @param {Place[][]} frames */
  addNodes(numbers, frames) {
    const innermost = [0];
    for (let at = 0; at < numbers.length; at += 2) {
      let parent = innermost[innermost.length - numbers[at]];
      const places = frames[numbers[at + 1]];
      for (let index = places.length - 1; index >= 0; index--) {
        this.parents.push(parent);
        parent = this.places.push(places[index]) - 1;
      }
      innermost.push(parent);
    }
    return innermost;
  }

  /**
   * The places from a node outwards.
   * @param {number} node
   */
  trace(node) {
    const places = [];
    for (; node; node = this.parents[node]) places.push(this.places[node]);
    return places;
  }

  /**
   * Flags the nodes whose own place has `query` in it.
   * @param {string} query
   */
  hits(query) {
    /** @type {Map<Place, boolean>} */
    const known = new Map();
    return this.places.map((place, node) => {
      if (!known.has(place)) known.set(place, node > 0 && placeMatches(place, query));
      return known.get(place);
    });
  }

  /**
   * The stacks that have `query` in any frame or in their type.
   * @param {string} query
   */
  matching(query) {
    if (!query) return this.stacks;
    const under = this.hits(query);
    this.parents.forEach((parent, node) => (under[node] = under[node] || under[parent]));
    return this.stacks.filter((one) => under[one.node] || one.type.toLowerCase().includes(query));
  }
}
