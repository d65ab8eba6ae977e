// Adds up stacks by allocation site, and says which columns the table of sites has.

import { formatChange, formatMeasure } from "./format.js";
import { LIVE, MEASURES } from "./report.js";
import { NO_PLACE } from "./rows.js";
import { CALLERS_ONLY, placeMatches } from "./stacks.js";
import { processKey } from "./view.js";

/** @typedef {import("./report.js").Diff} Diff */
/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./stacks.js").Place} Place */
/** @typedef {import("./stacks.js").Stack} Stack */
/** @typedef {import("./stacks.js").StackTree} StackTree */
/** @typedef {import("./view.js").View} View */

/**
 * @typedef {object} Site
 * @property {string} key
 * @property {Place} place
 * @property {string} type
 * @property {number[]} values By measure.
 * @property {number[]} before The same at an earlier time, if there is one.
 * @property {Stack} [heaviest] By the measure on show.
 */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} label
 * @property {string} meaning
 * @property {(site: Site) => number} value
 * @property {(value: number) => string} format
 * @property {boolean} [signed]
 * @property {number} [measure]
 */

/** @param {Place} place @param {string} type */
function siteKey({ name, file, line }, type) {
  return `site ${name}\n${file}:${line}\n${type}`;
}

/** @param {StackTree} tree @param {Stack} stack */
export function sitePlace(tree, stack) {
  return stack.site ? tree.places[stack.site] : NO_PLACE;
}

/** @param {StackTree} tree @param {Stack[]} stacks @param {number} measure */
function addUpSites(tree, stacks, measure) {
  /** @type {Map<string, Site>} */
  const sites = new Map();
  /** @type {Map<Place, Site>} Spares making a key for most stacks. */
  const latest = new Map();
  for (const stack of stacks) {
    if (stack.kind === CALLERS_ONLY) continue;
    const { type } = stack;
    const place = sitePlace(tree, stack);
    let site = latest.get(place);
    if (!site || site.type !== type) {
      const key = siteKey(place, type);
      site = sites.get(key) ?? { key, place, type, values: MEASURES.map(() => 0), before: [] };
      sites.set(key, site);
      latest.set(place, site);
    }
    for (let index = 0; index < MEASURES.length; index++) site.values[index] += stack.values[index];
    if (stack.values[measure] > (site.heaviest?.values[measure] ?? 0)) site.heaviest = stack;
  }
  return sites;
}

/** @param {View} view @param {Heap} heap */
function heapSites(view, heap) {
  const sites = addUpSites(view.treeOf(heap), view.matchesIn(heap), view.measure);
  if (view.report.live) {
    const name = `first sites ${processKey(view.process)} ${heap.name}`;
    const everything = () => addUpSites(view.treeOf(heap), view.treeOf(heap).stacks, LIVE);
    const first = view.remember(name, [], everything);
    for (const site of sites.values()) site.before = first.get(site.key)?.values ?? [];
  }
  return [...sites.values()];
}

/** @param {View} view @param {Diff} diff @returns {Site[]} */
function diffSites(view, diff) {
  const found = new Set();
  for (const heap of view.query ? view.process.heaps : []) {
    for (const stack of view.matchesIn(heap)) found.add(sitePlace(view.treeOf(heap), stack).name);
  }
  return diff.sites[view.measure]
    .map(({ name, file, line, type, before, after }) => {
      const place = { ...NO_PLACE, name, file, line };
      return { key: siteKey(place, type), place, type, values: after, before };
    })
    .filter(({ place }) => found.has(place.name) || placeMatches(place, view.query));
}

/**
 * The sites of the stacks that the search finds.
 * @param {View} view @param {Heap} heap
 */
export function listSites(view, heap) {
  const { diff } = view.report;
  const list = () => (diff ? diffSites(view, diff) : heapSites(view, heap));
  return view.remember("sites", [heap, view.query, view.measure], list);
}

/** @param {string} label @param {string} meaning @param {number} measure @returns {Column} */
function changeColumn(label, meaning, measure) {
  return {
    id: "change",
    label,
    meaning,
    value: ({ values, before }) => values[measure] - (before[measure] ?? 0),
    format: (value) => formatChange(value, measure),
    signed: true,
  };
}

/** @param {number} measure @returns {Column} */
function measureColumn(measure) {
  const { id, label, meaning } = MEASURES[measure];
  const format = (/** @type {number} */ value) => formatMeasure(value, measure);
  return { id, label, meaning, measure, value: ({ values }) => values[measure], format };
}

/**
 * @param {View} view
 * @returns {{columns: Column[], usual: string}} `usual` is the one to sort by.
 */
export function siteColumns({ report, measure, measures, query }) {
  if (report.diff) {
    const side = { ...measureColumn(measure), measure: undefined };
    /** @type {Column[]} */
    const columns = [
      changeColumn("Change", "After, less before", measure),
      { ...side, id: "before", label: "Before", value: ({ before }) => before[measure] },
      { ...side, id: "after", label: "After" },
    ];
    return { columns, usual: "change" };
  }
  const columns = measures.map(measureColumn);
  // A search leaves out some of a site's stacks, which its first figures had.
  if (report.live && !query) {
    columns.splice(1, 0, changeColumn("Growth", "Live bytes, since this page was opened", LIVE));
  }
  return { columns, usual: MEASURES[measure].id };
}
