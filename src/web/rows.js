// The pieces that the lists of sites, leaks and retainers share.

import { button, html } from "./dom.js";
import { formatCount, shortName } from "./format.js";
import { isUnnamed, locationOf } from "./stacks.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./stacks.js").Place} Place */
/** @typedef {import("./view.js").View} View */

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const TRACE_ROWS = 14;
/** So few are not worth a button. */
const SPARE_ROWS = 3;

/** @type {Place} */
export const NO_PLACE = { name: "[no stack]", file: "", line: 0, module: "", inlined: false };

/**
 * The first items of a list, and a button for more if there are any.
 * @template T
 * @param {View} view @param {string} key @param {T[]} items
 */
export function firstOf(view, key, items, first = FIRST_ROWS) {
  const asked = view.lengths.get(key) ?? first;
  const length = items.length <= asked + SPARE_ROWS ? items.length : asked;
  const lengthen = () => {
    view.lengths.set(key, length + MORE_ROWS);
    view.render(view);
  };
  const label = `Show more (${formatCount(items.length - length)} left)`;
  const more = items.length > length && button(`more ${key}`, { class: "more" }, lengthen, label);
  return { shown: items.slice(0, length), more };
}

/**
 * A function's name, where it is, and the type that it allocated.
 * @param {Place} place @param {Place[]} callers The nearest with a name explains a place with none.
 */
export function siteLabel(place, type = "", callers = []) {
  const caller = isUnnamed(place) && callers.find((one) => !isUnnamed(one));
  const telling = caller && !/^(__libc_start|start_thread$|\[)/.test(caller.name);
  const where = telling ? `via ${shortName(caller.name)}` : locationOf(place);
  return [
    html("span", { class: "code name", title: place.name }, shortName(place.name)),
    type && html("span", { class: "badge" }, type),
    html("span", { class: "where", title: place.file || place.module }, where),
  ];
}

/** @param {View} view @param {string} key @param {Child[]} label */
export function foldButton(view, key, ...label) {
  const attributes = { class: "fold", "aria-expanded": String(view.unfolded.has(key)) };
  return button(key, attributes, () => view.toggle(key), ...label);
}

/**
 * A call stack, innermost first.
 * @param {View} view @param {string} key @param {Place[]} places
 */
export function traceList(view, key, places) {
  const { shown, more } = firstOf(view, `trace ${key}`, places, TRACE_ROWS);
  const items = shown.map((place) => {
    const inlined = place.inlined && html("span", { class: "where" }, "inlined");
    return html("li", {}, ...siteLabel(place), inlined);
  });
  return html("div", { class: "trace" }, html("ol", {}, ...items), more);
}

/** @param {Child[]} children */
export function numberCell(...children) {
  return html("td", { class: "number" }, ...children);
}

/**
 * A row that spans its table.
 * @param {Child[]} children
 */
export function wideRow(...children) {
  return html("tr", { class: "wide" }, html("td", { colspan: 99 }, ...children));
}

/** A table whose first column is text and whose others are figures. */
export function figureTable(/** @type {string[]} */ headings, /** @type {Child[]} */ rows) {
  const cells = headings.map((text, index) =>
    html("th", { scope: "col", class: index ? "number" : undefined }, text)
  );
  return html("table", {}, html("thead", {}, html("tr", {}, ...cells)), html("tbody", {}, ...rows));
}
