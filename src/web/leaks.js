// What a scan of the heap found: blocks that nothing points to, and what keeps the others alive.

import { bar, byId, html, replace, setText } from "./dom.js";
import { formatBytes, formatCount } from "./format.js";
import { LEAKED } from "./report.js";
import { NO_PLACE, figureTable, firstOf, foldButton, numberCell } from "./rows.js";
import { siteLabel, traceList, wideRow } from "./rows.js";
import { placeMatches } from "./stacks.js";

/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./report.js").Origin} Origin */
/** @typedef {import("./report.js").Retainer} Retainer */
/** @typedef {import("./view.js").View} View */

/**
 * The places from the site outwards.
 * @param {View} view @param {Origin} origin
 */
function originPlaces(view, { frames, wrappers }) {
  return frames.flatMap((frame) => view.frames[frame]).slice(wrappers);
}

/** @param {number} bytes @param {number} whole */
function bytesGauge(bytes, whole) {
  const figure = html("span", { class: "figure" }, formatBytes(bytes));
  const gauge = html("div", { class: "gauge" }, bar(bytes, whole), figure);
  return numberCell(gauge);
}

/** @param {Heap} heap */
function describeLeaks({ totals, leaks, leakCount, suppressed }) {
  const found = leakCount
    ? `The program can no longer reach ${formatBytes(totals[LEAKED])}. ` +
      "Indirect leaks are held only by other leaked blocks."
    : "The scan found no leak: something points to every live block.";
  const hidden = suppressed ? ` Another ${formatBytes(suppressed)} is suppressed.` : "";
  return found + hidden + describeCut(leaks.length, leakCount);
}

/** @param {number} listed @param {number} count */
function describeCut(listed, count) {
  return listed < count ? ` This page has ${listed} of the ${formatCount(count)} rows.` : "";
}

/** @param {View} view @param {Heap} heap */
export function renderLeaks(view, heap) {
  byId("leaks").hidden = !heap.scanned;
  setText("leaks-meaning", describeLeaks(heap));
  const leaks = heap.leaks
    .map((leak, index) => ({ ...leak, key: `leak ${index}`, places: originPlaces(view, leak) }))
    .filter(({ places }) => !view.query || places.some((place) => placeMatches(place, view.query)));
  const { shown, more } = firstOf(view, "leaks", leaks);
  const rows = shown.flatMap(({ key, places, type, direct, indirect, objects }) => [
    html(
      "tr",
      {},
      html("td", {}, foldButton(view, key, ...siteLabel(places[0] ?? NO_PLACE, type, places))),
      bytesGauge(direct + indirect, heap.totals[LEAKED]),
      ...[formatBytes(direct), formatBytes(indirect), formatCount(objects)].map((text) =>
        numberCell(text)
      )
    ),
    view.unfolded.has(key) && wideRow(traceList(view, key, places)),
  ]);
  const headings = ["Allocated at", "Leaked", "Direct", "Indirect", "Blocks"];
  replace("leak-table", rows.length > 0 && figureTable(headings, rows), more);
}

/** @param {View} view @param {Retainer} row @param {string} key @param {number} depth */
function retainerLabel(view, row, key, depth) {
  const places = originPlaces(view, row);
  const label = row.label
    ? [html("span", { class: "name" }, row.label)]
    : siteLabel(places[0] ?? NO_PLACE, row.type, places);
  const chain = row.chain > 1 && `chain of ${formatCount(row.chain)}`;
  const cell = html(
    "td",
    {},
    foldButton(view, key, ...label, chain && html("span", { class: "badge" }, chain))
  );
  cell.style.paddingLeft = `${0.5 + Math.min(depth, 12)}em`;
  return cell;
}

/**
 * The rows in reading order, each under its parent.
 * @param {Retainer[]} retainers
 */
function inTreeOrder(retainers) {
  /** @type {number[][]} */
  const children = [[], ...retainers.map(() => [])];
  retainers.forEach(({ parent }, index) => children[parent].push(index));
  /** @type {(parent: number, depth: number) => {index: number, depth: number}[]} */
  const below = (parent, depth) =>
    children[parent].flatMap((index) => [{ index, depth }, ...below(index + 1, depth + 1)]);
  return below(0, 0);
}

/** @param {View} view @param {Heap} heap */
export function renderRetainers(view, { retainers, retainerCount }) {
  byId("retainers").hidden = !retainers.length;
  setText(
    "retainers-meaning",
    "Freeing a row's blocks would let go of all that it retains, which is listed under it." +
      describeCut(retainers.length, retainerCount)
  );
  const whole = retainers.reduce((sum, row) => sum + (row.parent ? 0 : row.retained), 0);
  const { shown, more } = firstOf(view, "retainers", inTreeOrder(retainers));
  const rows = shown.flatMap(({ index, depth }) => {
    const row = retainers[index];
    const key = `retainer ${index}`;
    const path = html("p", {}, row.path ? `Reached from ${row.path}` : "A root of the heap.");
    return [
      html(
        "tr",
        {},
        retainerLabel(view, row, key, depth),
        bytesGauge(row.retained, whole),
        numberCell(row.objects > 0 && formatBytes(row.bytes)),
        numberCell(row.objects > 0 && formatCount(row.objects))
      ),
      view.unfolded.has(key) && wideRow(path, traceList(view, key, originPlaces(view, row))),
    ];
  });
  const headings = ["Root, or where allocated", "Retains", "Own size", "Blocks"];
  replace("retainer-table", figureTable(headings, rows), more);
}
