// The small panels: block sizes, resident memory, threads and collectors.

import { bar, byId, html, replace, setText } from "./dom.js";
import { formatBytes, formatCount, formatDuration, formatRoundBytes } from "./format.js";
import { formatShare } from "./format.js";
import { figureTable, firstOf, numberCell } from "./rows.js";

/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./report.js").Process} Process */
/** @typedef {import("./view.js").View} View */

/** @param {[label: string, value: number][]} items @param {(value: number) => string} format */
function barChart(items, format) {
  const sum = items.reduce((total, [, value]) => total + value, 0);
  const largest = Math.max(...items.map(([, value]) => value));
  const rows = items.map(([label, value]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, label),
      html("td", {}, bar(value, largest)),
      numberCell(format(value)),
      html("td", { class: "number dim" }, formatShare(value, sum))
    )
  );
  return html("table", { class: "chart" }, html("tbody", {}, ...rows));
}

/** @param {number} bits */
function sizeClassLabel(bits) {
  if (bits < 2) return formatBytes(bits);
  const least = 2 ** (bits - 1);
  if (bits <= 10) return `${least}–${2 * least - 1} B`;
  const [number, unit] = formatRoundBytes(least).split(" ");
  return `${number}–${2 * Number(number)} ${unit}`;
}

/** @param {Heap} heap */
export function renderSizes({ sizes }) {
  const used = [...sizes.keys()].filter((bits) => sizes[bits]);
  byId("sizes").hidden = !used.length;
  /** @type {[string, number][]} */
  const classes = sizes.map((count, bits) => [sizeClassLabel(bits), count]);
  replace("size-chart", barChart(classes.slice(used[0], used[used.length - 1] + 1), formatCount));
}

/** @param {Process} process */
export function renderResidency({ residency, running }) {
  byId("residency").hidden = !residency.length;
  const sum = formatBytes(residency.reduce((total, [, bytes]) => total + bytes, 0));
  setText("residency-meaning", `What makes up the ${sum} ${running ? "in RAM" : "last measured"}.`);
  replace("residency-chart", barChart(residency, formatBytes));
}

/** @param {View} view */
export function renderThreads(view) {
  const { threads, threadCount } = view.process;
  const which = threads.length < threadCount ? ` (top ${threads.length} of ${threadCount})` : "";
  setText("threads-meaning", `What each has allocated${which}.`);
  byId("threads").hidden = !threads.length;
  const { shown, more } = firstOf(view, "threads", threads, 8);
  const rows = shown.map(([name, tid, allocations, bytes]) =>
    html(
      "tr",
      {},
      html("td", { class: "clip" }, name, " ", html("span", { class: "where" }, String(tid))),
      numberCell(formatCount(allocations)),
      numberCell(formatBytes(bytes))
    )
  );
  replace("thread-table", figureTable(["Thread", "Allocations", "Total"], rows), more);
}

/** @param {Process} process */
export function renderCollectors({ collectors }) {
  byId("collectors").hidden = !collectors.length;
  const rows = collectors.map(([name, [runs, mean, longest], [measured, , resident]]) =>
    html(
      "tr",
      {},
      html("td", { class: "clip" }, name),
      numberCell(formatCount(runs)),
      numberCell(formatDuration(mean / 1e9)),
      numberCell(formatDuration(longest / 1e9)),
      numberCell(measured > 0 && formatBytes(resident))
    )
  );
  const headings = ["Collector", "Runs", "Mean pause", "Longest", "Peak RSS"];
  replace("collector-table", figureTable(headings, rows));
}
