// The data that heapwire writes into the page (see page_document.c), and the measures it holds.
// Sizes are bytes and times are seconds.

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {boolean} live
 * @property {number} measure The one to open on.
 * @property {number} process The index of the one to open on.
 * @property {string} heap The name of the one to open on.
 * @property {string[]} strings
 * @property {string} frames Packed: module, line count, then name, file and line, innermost first.
 * @property {Process[]} processes
 * @property {number} omittedProcesses
 * @property {Diff} [diff]
 */

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {string} name
 * @property {string} command
 * @property {string} status
 * @property {boolean} running
 * @property {boolean} foreign Whether another tool measured it.
 * @property {number} start Unix time.
 * @property {number} duration
 * @property {number} rss
 * @property {number} peakRss
 * @property {string[]} notes Those of a process with no heap.
 * @property {Point[]} timeline
 * @property {[name: string, bytes: number][]} residency
 * @property {[name: string, tid: number, allocations: number, bytes: number][]} threads
 * @property {number} threadCount
 * @property {[name: string, pauses: Spread, resident: Spread][]} collectors
 * @property {Heap[]} heaps
 */

/** @typedef {[time: number, heap: number, rss: number]} Point */
/** @typedef {[count: number, mean: number, maximum: number]} Spread */

/**
 * @typedef {object} Heap
 * @property {string} name
 * @property {string} qualifier What goes before each figure: "", "about " or "at least ".
 * @property {string[]} notes
 * @property {number[]} totals By measure.
 * @property {number[]} sizes Allocations, by the number of bits in their size.
 * @property {string} nodes Packed: distance back to the parent, and frame.
 * @property {string} stacks Packed: kind, node, wrapper lines, type, then each measure.
 * @property {number} stackCount
 * @property {number} shortened How many of the stacks did not fit whole.
 * @property {boolean} scanned
 * @property {number} suppressed
 * @property {Leak[]} leaks
 * @property {number} leakCount
 * @property {Retainer[]} retainers
 * @property {number} retainerCount
 */

/**
 * @typedef {object} Origin
 * @property {number[]} frames Innermost first.
 * @property {number} wrappers How many lines of those lie inside the site.
 * @property {string} type
 */

/**
 * @typedef {Origin & {direct: number, indirect: number, objects: number}} Leak
 * @typedef {Origin & {parent: number, label: string, path: string, objects: number,
 *     bytes: number, retained: number, chain: number}} Retainer
 */

/**
 * A comparison. Its report has one process, whose two heaps hold what grew and what shrank.
 * @typedef {object} Diff
 * @property {{title: string, totals: number[]}[]} sides Before and after.
 * @property {string[]} notes
 * @property {{name: string, file: string, line: number, type: string, before: number[],
 *     after: number[]}[][]} sites Those that changed, for each measure.
 * @property {boolean} cut Whether the smallest changes are left out.
 */

export const LIVE = 0;
export const PEAK = 1;
export const COUNT = 3;
export const TEMPORARY = 4;
export const LIVE_BLOCKS = 5;
export const LEAKED = 6;

/** In the order of the profile's own measures, and then the leaks. */
export const MEASURES = [
  { id: "live", label: "Live", bytes: true, meaning: "Bytes allocated and not freed" },
  { id: "peak", label: "Peak", bytes: true, meaning: "Bytes live when the heap was largest" },
  { id: "total", label: "Total", bytes: true, meaning: "Bytes ever allocated, freed or not" },
  { id: "count", label: "Allocations", bytes: false, meaning: "Allocations ever made" },
  {
    id: "temporary",
    label: "Temporary",
    bytes: false,
    meaning: "Allocations freed before their thread made another",
  },
  { id: "blocks", label: "Live blocks", bytes: false, meaning: "Blocks allocated and not freed" },
  { id: "leaked", label: "Leaked", bytes: true, meaning: "Bytes that nothing points to" },
];

/**
 * Reads packed numbers. Each is base 26, highest digit first: capitals, then one small letter.
 * @param {string} text
 */
export function unpack(text) {
  const numbers = [];
  let value = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    value = value * 26 + ((code & 31) - 1);
    if (code & 32) {
      numbers.push(value);
      value = 0;
    }
  }
  return numbers;
}
