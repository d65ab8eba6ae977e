// The chart of the heap and the resident size over time.

import { byId, html, replace, svg } from "./dom.js";
import { formatBytes, formatDuration, formatRoundBytes } from "./format.js";

/** @typedef {import("./report.js").Point} Point */

const CHART = { height: 150, left: 58, right: 10, top: 10, bottom: 22 };
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/**
 * The least of 1, 2, 5, 10, 20... that is not below `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} least */
function timeStep(least) {
  if (least < 1) return roundStep(least);
  return TIME_STEPS.find((step) => step >= least) ?? 86400 * roundStep(least / 86400);
}

/** @param {number} step @param {number} end */
function ticks(step, end) {
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
}

export class Timeline {
  constructor() {
    this.frame = byId("timeline-chart");
    /** @type {Point[]} */
    this.points = [];
    /** @type {number | null} The time that the pointer or the keys are on. */
    this.cursor = null;
    this.end = 1;
    this.highest = 1;

    this.frame.addEventListener("mousemove", ({ clientX }) => {
      const offset = clientX - this.frame.getBoundingClientRect().left - CHART.left;
      this.point((offset / this.plotWidth) * this.end);
    });
    this.frame.addEventListener("mouseleave", () => this.point(null));
    this.frame.addEventListener("blur", () => this.point(null));
    this.frame.addEventListener("keydown", (event) => this.press(event));
  }

  get plotWidth() {
    return this.frame.clientWidth - CHART.left - CHART.right;
  }

  /** @param {number} time */
  x(time) {
    return CHART.left + (time / this.end) * this.plotWidth;
  }

  /** @param {number} bytes */
  y(bytes) {
    const floor = CHART.height - CHART.bottom;
    return floor - (bytes / this.highest) * (floor - CHART.top);
  }

  /** @param {Point[]} points */
  render(points) {
    this.points = points;
    byId("timeline").hidden = points.length < 2;
    if (points.length < 2) return;
    this.end = points[points.length - 1][0] || 1;
    this.highest = 1.04 * points.reduce((most, [, heap, rss]) => Math.max(most, heap, rss), 1);
    const shapes = [...this.axes(), ...this.series(2, "rss"), ...this.series(1, "heap")];
    const chart = svg("svg", { height: CHART.height, "aria-hidden": "true" }, ...shapes);
    chart.append(svg("g", { id: "timeline-cursor" }));
    replace("timeline-chart", chart);
    this.point(this.cursor);
  }

  axes() {
    const right = this.x(this.end);
    const byteStep = 2 ** Math.ceil(Math.log2(this.highest / 4));
    const across = ticks(byteStep, this.highest).flatMap((bytes) => {
      const y = this.y(bytes);
      const label = { x: CHART.left - 8, y: y + 4, "text-anchor": "end" };
      return [
        svg("line", { class: "grid", x1: CHART.left, x2: right, y1: y, y2: y }),
        svg("text", label, bytes ? formatRoundBytes(bytes) : "0"),
      ];
    });
    const along = ticks(timeStep((this.end * 90) / Math.max(90, this.plotWidth)), this.end)
      .filter((time) => time && this.x(time) < right - 20)
      .map((time) => {
        const label = { x: this.x(time), y: CHART.height - 4, "text-anchor": "middle" };
        return svg("text", label, formatDuration(time));
      });
    return [...across, ...along];
  }

  /** @param {number} column @param {string} name */
  series(column, name) {
    const line = [[0, 0, 0], ...this.points].map((at) => `${this.x(at[0])},${this.y(at[column])}`);
    const corner = `${this.x(this.end)},${this.y(0)}`;
    return [
      svg("polygon", { class: `area ${name}`, points: [...line, corner].join(" ") }),
      svg("polyline", { class: `line ${name}`, points: line.join(" ") }),
    ];
  }

  /**
   * The index of the point nearest to a time.
   * @param {number} time
   */
  nearest(time) {
    const away = (/** @type {number} */ index) => Math.abs(this.points[index][0] - time);
    return this.points.reduce((best, _, index) => (away(index) < away(best) ? index : best), 0);
  }

  /**
   * Marks a time and gives its figures, or gives the highest ones.
   * @param {number | null} time
   */
  point(time) {
    this.cursor = time;
    if (this.points.length < 2) return;
    const most = (/** @type {number} */ column) => Math.max(...this.points.map((p) => p[column]));
    const [at, heap, rss] = time === null ? [0, most(1), most(2)] : this.points[this.nearest(time)];
    const key = (/** @type {string} */ name, /** @type {string} */ label, bytes = 0) =>
      html("span", {}, html("i", { class: name }), `${label} `, html("b", {}, formatBytes(bytes)));
    const when = html("span", {}, time === null ? "Highest" : `At ${formatDuration(at)}`);
    replace("timeline-reading", when, key("heap", "Heap", heap), key("rss", "Resident", rss));

    const x = this.x(at);
    const marks = [
      svg("line", { class: "rule", x1: x, x2: x, y1: CHART.top, y2: this.y(0) }),
      svg("circle", { class: "rss", cx: x, cy: this.y(rss), r: 3.5 }),
      svg("circle", { class: "heap", cx: x, cy: this.y(heap), r: 3.5 }),
    ];
    replace("timeline-cursor", ...(time === null ? [] : marks));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const last = this.points.length - 1;
    const index = this.nearest(this.cursor ?? this.end);
    const step = Math.ceil(last / 60);
    const moves = /** @type {Record<string, number | undefined>} */ ({
      ArrowLeft: Math.max(0, index - step),
      ArrowRight: Math.min(last, index + step),
      Home: 0,
      End: last,
    });
    const next = moves[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    this.point(this.points[next][0]);
  }
}
