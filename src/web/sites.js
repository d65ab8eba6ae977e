// The table of allocation sites. A row unfolds into the heaviest stacks that reach its site.

import { bar, button, byId, html, replace, setText } from "./dom.js";
import { formatMeasure, formatPlural, formatShare } from "./format.js";
import { firstOf, foldButton, siteLabel, traceList, wideRow } from "./rows.js";
import { listSites, siteColumns, sitePlace } from "./site_list.js";
import { CALLERS_ONLY } from "./stacks.js";

/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./site_list.js").Column} Column */
/** @typedef {import("./site_list.js").Site} Site */
/** @typedef {import("./view.js").View} View */

const SITE_STACKS = 3;

/** @param {Site[]} sites @param {Column | undefined} column Undefined sorts by name. */
function sortSites(sites, column) {
  const byName = (/** @type {Site} */ a, /** @type {Site} */ b) => (a.key < b.key ? -1 : 1);
  if (!column) return [...sites].sort(byName);
  const size = (/** @type {Site} */ site) => Math.abs(column.value(site));
  return sites.filter(size).sort((a, b) => size(b) - size(a) || byName(a, b));
}

/** @param {View} view @param {string} sorted @param {Column | undefined} column */
function sortHeading(view, sorted, column) {
  const id = column?.id ?? "name";
  const { reversed } = view.choices;
  const sort = () => {
    if (id === sorted) view.choose({ reversed: !reversed });
    else if (column?.measure === undefined) view.choose({ sort: id, reversed: false });
    else view.chooseMeasure(column.measure);
  };
  const order = reversed === Boolean(column) ? "ascending" : "descending";
  const attributes = {
    scope: "col",
    class: column && "number spare",
    "aria-sort": id === sorted ? order : undefined,
  };
  const label = column?.label ?? "Site";
  return html("th", attributes, button(`sort ${id}`, { title: column?.meaning }, sort, label));
}

/** @param {View} view @param {Heap} heap @param {Site} site */
function siteDetails(view, heap, site) {
  const { measure, report, process } = view;
  const source = report.diff
    ? process.heaps[site.values[measure] < site.before[measure] ? 1 : 0]
    : heap;
  const tree = view.treeOf(source);
  const stacks = view
    .matchesIn(source)
    .filter((stack) => {
      const { name, file, line } = sitePlace(tree, stack);
      const same = report.diff || (file === site.place.file && line === site.place.line);
      return stack.kind !== CALLERS_ONLY && stack.values[measure] && stack.type === site.type &&
        name === site.place.name && same;
    })
    .sort((a, b) => b.values[measure] - a.values[measure]);

  const showCallers = () => {
    view.choose({ heap: source.name, bottomUp: true, zoom: [site.place.name] });
    byId("flame").scrollIntoView();
    byId("flame-window").focus({ preventScroll: true });
  };
  const traces = stacks.slice(0, SITE_STACKS).map((stack, index) => {
    const figure = html("b", {}, source.qualifier + formatMeasure(stack.values[measure], measure));
    return html("div", {}, figure, traceList(view, site.key + index, tree.trace(stack.site)));
  });
  const count = formatPlural(stacks.length, "stack");
  const heading = stacks.length > SITE_STACKS ? `The heaviest of ${count}` : count;
  const callers = button(`callers ${site.key}`, { class: "link" }, showCallers, "Show all callers");
  return wideRow(
    html("p", { class: "dim" }, `${heading}. `, stacks.length > 0 && callers),
    html("div", { class: "traces" }, ...traces)
  );
}

/** @param {Column} column @param {Site} site */
function signOf(column, site) {
  const value = column.signed ? column.value(site) : 0;
  return value > 0 ? "grew" : value < 0 ? "shrank" : "";
}

/** @param {Column} column @param {Site} site @param {number} whole */
function shareCell(column, site, whole) {
  const value = column.value(site);
  const share = !column.signed && html("span", { class: "share" }, formatShare(value, whole));
  const gauge = html("div", { class: "gauge" }, bar(value, whole), share);
  return html("td", { class: `number ${signOf(column, site)}` }, gauge);
}

/** @param {Column} column @param {Site} site @param {boolean} chosen */
function figureCell(column, site, chosen) {
  const value = column.value(site);
  const classes = ["number", chosen ? "figure" : "spare", value ? signOf(column, site) : "dim"];
  return html("td", { class: classes.join(" ") }, column.format(value));
}

/** @param {View} view @param {Heap} heap */
export function renderSites(view, heap) {
  const { columns, usual } = siteColumns(view);
  const { sort, reversed } = view.choices;
  const sorted = sort === "name" || columns.some(({ id }) => id === sort) ? String(sort) : usual;
  const column = columns.find(({ id }) => id === sorted);
  const all = listSites(view, heap);
  const sites = view.remember("sorted sites", [all, sorted, reversed, view.measure], () => {
    const list = sortSites(all, column);
    return reversed ? list.reverse() : list;
  });

  const gauged = column ?? columns[0];
  const largest = sites.reduce((most, site) => Math.max(most, Math.abs(gauged.value(site))), 0);
  const sum = sites.reduce((total, site) => total + gauged.value(site), 0);
  const whole = gauged.signed ? largest : heap.totals[gauged.measure ?? -1] ?? sum;
  const { shown, more } = firstOf(view, "sites", sites);
  const label = (/** @type {Site} */ { place, type, heaviest }) =>
    siteLabel(place, type, heaviest && view.treeOf(heap).trace(heaviest.site));
  const rows = shown.flatMap((site) => [
    html(
      "tr",
      {},
      html("td", {}, foldButton(view, site.key, ...label(site))),
      shareCell(gauged, site, whole),
      ...columns.map((one) => figureCell(one, site, one === gauged))
    ),
    view.unfolded.has(site.key) && siteDetails(view, heap, site),
  ]);
  const headings = [undefined, ...columns].map((one) => sortHeading(view, sorted, one));
  headings[1 + columns.indexOf(gauged)].classList.remove("spare");
  const share = html("th", { scope: "col", class: "number" }, gauged.signed ? "" : "Share");
  const head = html("thead", {}, html("tr", {}, headings[0], share, ...headings.slice(1)));
  const empty = !sites.length && html("p", { class: "empty" }, "No site has any.");
  replace("site-table", html("table", {}, head, html("tbody", {}, ...rows)), empty, more);
  setText("sites-meaning", describeSites(view, sites.length));
}

/** @param {View} view @param {number} count */
function describeSites({ report: { diff }, query }, count) {
  return (
    `${formatPlural(count, "site")}${query ? " in matching stacks" : ""}. ` +
    "A site is the first caller outside the allocator and its wrappers." +
    (diff?.cut ? " The smallest changes are left out." : "")
  );
}
