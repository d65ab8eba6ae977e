// The flame graph's section: zoom, search, the tooltip and the keys.

import { CallTree, callsTo, pathTo } from "./call_tree.js";
import { button, byId, hideTip, html, replace, setChoices, setText, showTip } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { baseName, formatCount, formatMeasure, formatShare, shortName } from "./format.js";
import { GREW_HUE, Palette, SHRANK_HUE, isDark, isMarker } from "./palette.js";
import { MEASURES } from "./report.js";
import { CALLERS_ONLY, locationOf } from "./stacks.js";

/** @typedef {import("./call_tree.js").Call} Call */
/** @typedef {import("./report.js").Heap} Heap */
/** @typedef {import("./view.js").View} View */

const MAX_CRUMBS = 5;
const MAX_LEGEND = 8;
const MAX_TIP_LINES = 4;

export class Flame {
  /** @param {View} view @param {Heap} heap */
  constructor(view, heap) {
    this.view = view;
    this.graph = new FlameCanvas();
    this.palette = new Palette();
    this.tree = this.buildTree(heap);
    this.top = this.tree.root;
    /** @type {string[]} The names that lead to the frame that the keys are on. */
    this.cursor = [];
    /** @type {Call | undefined} */
    this.hovered = undefined;
    this.listen();
  }

  listen() {
    const { canvas, window: frame } = this.graph;
    canvas.addEventListener("mousemove", (event) => this.hover(event));
    canvas.addEventListener("mouseleave", () => this.hover());
    canvas.addEventListener("click", (event) => {
      const call = this.graph.callAt(event);
      if (call) this.zoom(call === this.top ? call.parent ?? call : call);
    });
    frame.addEventListener("keydown", (event) => this.press(event));
    frame.addEventListener("scroll", () => this.hover());
    frame.addEventListener("focus", () => this.paint());
    frame.addEventListener("blur", () => this.paint());
  }

  /** @param {Heap} heap */
  buildTree(heap) {
    const { view } = this;
    const { bottomUp, onlyMatches } = view.choices;
    const tree = view.treeOf(heap);
    const stacks = onlyMatches ? view.matchesIn(heap) : tree.stacks;
    const build = () => new CallTree(tree, stacks, view.measure, bottomUp);
    return view.remember("calls", [stacks, view.measure, bottomUp], build);
  }

  /** @param {Heap} heap */
  render(heap) {
    const { view, graph } = this;
    this.tree = this.buildTree(heap);
    this.top = this.tree.find(view.choices.zoom);
    this.palette.dark = isDark();
    const width = graph.window.clientWidth;
    view.remember("layout", [this.top, width], () => graph.layOut(this.tree, this.top));
    const whole = !this.top.parent && !this.tree.bottomUp;
    const scroll = () => (whole ? graph.revealBranches() : graph.reveal(0));
    view.remember("scroll", [view.choices.zoom, view.measure], scroll);
    view.remember("first match", [view.query], () => this.revealMatch());
    this.renderControls(heap);
    this.renderCrumbs();
    this.renderLegend(heap);
    this.paint();
  }

  revealMatch() {
    const row = this.graph.rows.findIndex((boxes) => boxes.some(({ call }) => this.found(call)));
    if (row < 0) return;
    this.graph.reveal(row + 3);
    this.graph.reveal(row - 2);
  }

  /** @param {Call} call */
  found(call) {
    const { query } = this.view;
    if (!query) return false;
    const { tree } = this.tree;
    const hits = this.view.remember("hits", [tree, query], () => tree.hits(query));
    return call.nodes.some((node) => hits[node]);
  }

  /** @param {Heap} heap */
  renderControls(heap) {
    const { measure, measures, choices, query, report } = this.view;
    const labels = measures.map((one) => [String(one), MEASURES[one].label]);
    setChoices("measure", /** @type {[string, string][]} */ (labels), String(measure));
    byId("top-down").setAttribute("aria-pressed", String(!choices.bottomUp));
    byId("bottom-up").setAttribute("aria-pressed", String(choices.bottomUp));
    const reading = choices.bottomUp
      ? "Allocation sites are on top, with their callers below."
      : "Each function is above those it called.";
    const subject = report.diff ? `: what ${heap.name.toLowerCase()}` : "";
    setText("flame-meaning", `${MEASURES[measure].meaning}${subject}. ${reading}`);

    byId("flame-search").hidden = !query;
    let found = 0;
    for (const { kind, values } of query ? this.view.matchesIn(heap) : []) {
      if (kind !== CALLERS_ONLY) found += values[measure];
    }
    const share = formatShare(found, heap.totals[measure]);
    const result = `${formatMeasure(found, measure)} (${share}) in matching stacks`;
    setText("flame-found", found ? result : "No match");
    byId("flame-empty").hidden = this.top.value > 0;
  }

  renderCrumbs() {
    const calls = [this.tree.root, ...callsTo(this.top)];
    const crumbs = calls.map((call) => {
      const attributes = { title: call.place.name };
      const label = shortName(call.place.name);
      return button(`crumb ${call.depth}`, attributes, () => this.zoom(call), label);
    });
    const gap = html("span", {}, "…");
    const long = crumbs.length > MAX_CRUMBS;
    const shown = long ? [crumbs[0], gap, ...crumbs.slice(2 - MAX_CRUMBS)] : crumbs;
    const hint = html("span", { class: "hint" }, "Click a frame to zoom in.");
    replace("crumbs", ...(this.top.parent ? shown : [hint]));
  }

  /** The modules on show, by the area that they cover. */
  modules() {
    /** @type {Map<string, number>} */
    const areas = new Map();
    for (const row of this.graph.rows) {
      for (const { call, width } of row) {
        const { module } = call.place;
        if (!isMarker(call.place)) areas.set(module, (areas.get(module) ?? 0) + width);
      }
    }
    return [...areas].sort((a, b) => b[1] - a[1]).map(([module]) => module);
  }

  /** @param {Heap} heap */
  renderLegend(heap) {
    const { view } = this;
    const modules = view.report.diff ? [] : view.remember("modules", [this.graph.rows], () => {
      const all = this.modules();
      const program = all.find((module) => baseName(module) === view.process.name);
      if (program) this.palette.hueOf(program);
      return all;
    });
    const keys = modules.slice(0, MAX_LEGEND).map((module) => {
      const swatch = html("i");
      swatch.style.background = this.palette.shade(this.palette.hueOf(module), "");
      return html("span", { title: module }, swatch, baseName(module) || "other code");
    });
    replace("flame-legend", ...keys);
    byId("flame-deeper").hidden = !this.graph.cutShort;
    byId("flame-omitted").hidden = !heap.shortened;
    setText(
      "flame-omitted",
      `To keep this page small, the ${formatCount(heap.shortened)} lightest of ` +
        `${formatCount(heap.stackCount)} stacks have frames left out, marked [omitted]. ` +
        "They still count in every total and width, but a search cannot see those frames."
    );
  }

  /** @param {Call} call */
  fill(call) {
    const { palette, view } = this;
    const { place } = call;
    if (this.found(call)) return palette.found;
    if (isMarker(place) || (view.query && !view.choices.onlyMatches)) return palette.muted;
    if (!view.report.diff) return palette.shade(palette.hueOf(place.module), place.name);
    return palette.shade(view.heap === view.process.heaps[0] ? GREW_HUE : SHRANK_HUE, place.name);
  }

  /** The call that the keys are on, which is always one in view. */
  current() {
    const call = this.tree.find(this.cursor);
    const row = this.graph.rows[call.depth - this.top.depth] ?? [];
    return row.some((box) => box.call === call) ? call : this.top;
  }

  paint() {
    const focused = this.graph.window.matches(":focus-visible");
    const current = this.current();
    this.graph.paint({
      fill: (call) => this.fill(call),
      muted: this.palette.muted,
      figure: (call) => formatMeasure(call.value, this.view.measure),
      outlined: this.hovered ?? (focused ? current : null),
    });
    const { place } = current;
    const parts = [place.name, locationOf(place), this.figureOf(current)];
    setText("flame-current", current.parent || focused ? parts.filter(Boolean).join(" · ") : "");
  }

  /** @param {Call} call */
  figureOf({ value }) {
    const { heap, measure } = this.view;
    const share = formatShare(value, heap?.totals[measure] ?? 0);
    return `${heap?.qualifier}${formatMeasure(value, measure)} (${share})`;
  }

  /** @param {MouseEvent} [event] */
  hover(event) {
    const call = event && this.graph.callAt(event);
    if (call !== this.hovered || !event) {
      this.hovered = call;
      this.paint();
    }
    if (event && call) showTip(event.clientX, event.clientY, ...this.describe(call));
    else hideTip();
  }

  /** @param {Call} call */
  describe(call) {
    const { place } = call;
    const { measure } = this.view;
    const lines = this.view.remember("lines", [call], () => this.tree.linesOf(call));
    const rows = lines.slice(0, MAX_TIP_LINES).map((line) => {
      const figure = lines.length > 1 && html("span", {}, formatMeasure(line.value, measure));
      const { file, line: number } = line.place;
      const where = html("span", {}, number ? `${file}:${number}` : file);
      return file && html("div", { class: "pair dim" }, where, figure);
    });
    const origin = [baseName(place.module), place.inlined && "inlined"].filter(Boolean).join(", ");
    return [
      html("div", { class: "code name" }, place.name),
      html("div", { class: "pair" }, html("b", {}, this.figureOf(call)), html("span", {}, origin)),
      ...rows,
    ];
  }

  /** @param {Call} call */
  zoom(call) {
    this.cursor = pathTo(call);
    this.hovered = undefined;
    hideTip();
    this.view.choose({ zoom: this.cursor });
  }

  /** @param {string} key @returns {Call | undefined} */
  neighbour(key) {
    const call = this.current();
    const depth = call.depth - this.top.depth;
    const row = this.graph.rows[depth] ?? [];
    const index = row.findIndex((box) => box.call === call);
    const moves = /** @type {Record<string, Call | undefined>} */ ({
      ArrowLeft: row[index - 1]?.call ?? call,
      ArrowRight: row[index + 1]?.call ?? call,
      ArrowUp: (depth && call.parent) || call,
      ArrowDown: this.graph.rows[depth + 1]?.find((box) => box.call.parent === call)?.call ?? call,
      Home: this.top,
    });
    return moves[key];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const next = this.neighbour(event.key);
    if (next) {
      this.cursor = pathTo(next);
      this.hovered = undefined;
      this.graph.reveal(next.depth - this.top.depth);
      this.paint();
    } else if (event.key === "Enter" || event.key === " ") {
      this.zoom(this.current());
    } else if (event.key === "Backspace") {
      this.zoom(this.top.parent ?? this.top);
    } else {
      return;
    }
    event.preventDefault();
  }
}
