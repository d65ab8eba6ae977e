// The top of the page: what was profiled, what the figures cannot say, and the headline figures.

import { button, byId, html, replace, setChoices, setText } from "./dom.js";
import { formatBytes, formatChange, formatCount, formatDuration } from "./format.js";
import { formatMeasure, formatPlural, formatShare } from "./format.js";
import { COUNT, LEAKED, LIVE, LIVE_BLOCKS, MEASURES, PEAK, TEMPORARY } from "./report.js";
import { processKey } from "./view.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./report.js").Diff} Diff */
/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./report.js").Process} Process */
/** @typedef {import("./view.js").View} View */

const DATE_AND_TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

/** @param {View} view */
function renderIdentity({ process, report: { title, diff } }) {
  const { pid, name, status, duration, start } = process;
  document.title = `${name || title} · heapwire${diff ? " diff" : ""}`;
  setText("name", name || title);
  const facts = diff
    ? []
    : [
        pid > 0 && `pid ${pid}`,
        status,
        duration > 0 && formatDuration(duration),
        start > 0 && DATE_AND_TIME.format(1000 * start),
      ];
  setText("facts", facts.filter(Boolean).join(" · "));
  const sides = diff?.sides.map((side, index) =>
    html("div", {}, html("b", {}, index ? "after  " : "before "), side.title)
  );
  replace("command", ...(sides ?? [process.command]));
  byId("command").title = process.command;
}

/** @param {View} view */
function renderPickers(view) {
  const { process, heap, report } = view;
  /** @type {Map<string, string>} */
  const processes = new Map();
  for (const one of report.processes) {
    const peak = one.heaps.length ? `peak ${formatBytes(one.heaps[0].totals[PEAK])}` : "untracked";
    const label = `${one.name} (${one.pid}), ${peak}`;
    if (!processes.has(processKey(one))) processes.set(processKey(one), label);
  }
  setChoices("process", [...processes], processKey(process));
  byId("process-picker").hidden = processes.size < 2;
  const heaps = report.diff ? [] : process.heaps;
  setChoices("heap", heaps.map(({ name }) => [name, name]), heap?.name ?? "");
  byId("heap-picker").hidden = heaps.length < 2;

  const directions = (report.diff ? process.heaps : []).map((one) => {
    const attributes = { "aria-pressed": String(one === heap) };
    const label = `${one.name} ${formatMeasure(one.totals[view.measure], view.measure)}`;
    return button(one.name, attributes, () => view.choose({ heap: one.name, zoom: [] }), label);
  });
  replace("direction", ...directions);
  byId("direction").hidden = !report.diff;
}

/** @param {View} view */
function renderNotes({ process, heap, report: { diff, omittedProcesses } }) {
  const notes = [...(diff ?? heap ?? process).notes];
  if (omittedProcesses) {
    notes.push(`This page leaves out the ${formatCount(omittedProcesses)} smallest processes.`);
  }
  replace("notes", ...notes.map((note) => html("li", {}, note)));
  byId("notes").hidden = !notes.length;
}

/** @param {string} label @param {Child[]} figure @param {string} detail */
function cardParts(label, figure, detail) {
  return [
    html("span", { class: "label" }, label),
    html("span", { class: "value" }, ...figure),
    html("span", { class: "detail" }, detail),
  ];
}

/** @param {View} view @param {number} measure @param {Child[]} parts */
function measureCard(view, measure, parts) {
  const { id, meaning } = MEASURES[measure];
  const pressed = String(measure === view.measure);
  const attributes = { id: `figure-${id}`, title: meaning, "aria-pressed": pressed };
  return button(id, attributes, () => view.chooseMeasure(measure), ...parts);
}

/** @param {Process} process @param {Heap} heap @param {number} measure */
function measureDetail({ duration }, { totals, leakCount }, measure) {
  const value = totals[measure];
  if (measure === LIVE) {
    return totals[LIVE_BLOCKS] ? `in ${formatPlural(totals[LIVE_BLOCKS], "block")}` : "";
  }
  if (measure === PEAK) return "the most live at once";
  if (measure === TEMPORARY) return `${formatShare(value, totals[COUNT])} of allocations`;
  if (measure === LEAKED) {
    return leakCount ? `from ${formatPlural(leakCount, "stack")}` : "none found";
  }
  return duration ? `${formatMeasure(value / duration, measure)} a second` : "";
}

/** @param {View} view @param {Heap} heap @param {number[]} measures */
function heapCards(view, heap, measures) {
  const { process } = view;
  const cards = measures.map((measure) => {
    const ended = measure === LIVE && !process.running && process.status;
    const figure = [
      heap.qualifier && html("small", {}, heap.qualifier),
      formatMeasure(heap.totals[measure], measure),
    ];
    const label = ended ? "Live at exit" : MEASURES[measure].label;
    const parts = cardParts(label, figure, measureDetail(process, heap, measure));
    if (measure === LEAKED && heap.totals[LEAKED]) parts[1].classList.add("grew");
    return measureCard(view, measure, parts);
  });
  const now = process.running ? `${formatBytes(process.rss)} now` : "the whole process";
  const resident = cardParts("Peak RSS", [formatBytes(process.peakRss)], now);
  return [...cards, process.peakRss > 0 && html("div", { id: "figure-rss" }, ...resident)];
}

/** @param {View} view @param {Diff} diff @param {number[]} measures */
function diffCards(view, { sides }, measures) {
  return measures.map((measure) => {
    const [before, after] = sides.map(({ totals }) => totals[measure]);
    const sign = after > before ? "grew" : after < before ? "shrank" : undefined;
    const figure = html("span", { class: sign }, formatChange(after - before, measure));
    const detail = `${formatMeasure(before, measure)} → ${formatMeasure(after, measure)}`;
    return measureCard(view, measure, cardParts(MEASURES[measure].label, [figure], detail));
  });
}

/** @param {View} view */
export function renderSummary(view) {
  renderIdentity(view);
  renderPickers(view);
  renderNotes(view);
  const { heap, report } = view;
  const measures = view.measures.filter((measure) => measure !== LIVE_BLOCKS);
  if (report.diff) replace("figures", ...diffCards(view, report.diff, measures));
  else replace("figures", ...(heap ? heapCards(view, heap, measures) : []));
}
