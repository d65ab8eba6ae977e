// Lays out and paints a flame graph. The canvas is only as tall as its window onto the graph,
// so a stack of any depth costs the same to paint.

import { byId } from "./dom.js";
import { baseName, shortName } from "./format.js";

/** @typedef {import("./call_tree.js").Call} Call */
/** @typedef {import("./call_tree.js").CallTree} CallTree */
/** @typedef {{call: Call, left: number, width: number}} Box */

/**
 * @typedef {object} Look
 * @property {(call: Call) => string} fill
 * @property {string} muted The one fill that takes the page's own colour of text.
 * @property {(call: Call) => string} figure
 * @property {Call | null} outlined
 */

const ROW_HEIGHT = 21;
const MIN_ROWS = 6;
const MIN_BOX_WIDTH = 1;
const MIN_LABEL_WIDTH = 28;
const LABEL_PADDING = 5;
/** Bottom-up, deep recursion takes time by the square of its depth, so layout stops here. */
const MAX_LAYOUT_STEPS = 4e6;
const DARK_INK = "#15171c";
/** A frame that has this much of the whole is part of the trunk, which says little. */
const TRUNK_SHARE = 0.85;

export class FlameCanvas {
  constructor() {
    this.window = byId("flame-window");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    /** @type {Box[][]} */
    this.rows = [];
    this.cutShort = false;
  }

  /** @param {CallTree} tree @param {Call} top */
  layOut(tree, top) {
    const full = this.window.clientWidth;
    const scale = full / top.value;
    this.rows = [];
    let row = top.value ? [{ call: top, left: 0, width: full }] : [];
    let steps = 0;
    while (row.length && steps < MAX_LAYOUT_STEPS) {
      this.rows.push(row);
      const below = [];
      for (const box of row) {
        let { left } = box;
        steps += box.call.nodes.length;
        for (const call of tree.childrenOf(box.call)) {
          const width = call.value * scale;
          if (width < MIN_BOX_WIDTH) break;
          below.push({ call, left, width });
          left += width;
        }
      }
      row = below;
    }
    this.cutShort = row.length > 0;
    byId("flame-extent").style.height = `${Math.max(this.rows.length, MIN_ROWS) * ROW_HEIGHT}px`;
  }

  /** @param {MouseEvent} event */
  callAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.window.scrollTop) / ROW_HEIGHT)] ?? [];
    return row.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.call;
  }

  /**
   * Scrolls as little as will show a row.
   * @param {number} row
   */
  reveal(row) {
    const { scrollTop, clientHeight } = this.window;
    const lowest = (row + 1) * ROW_HEIGHT - clientHeight;
    this.window.scrollTop = Math.min(row * ROW_HEIGHT, Math.max(scrollTop, lowest));
  }

  /** Scrolls to the top, or past a trunk that would fill most of the window. */
  revealBranches() {
    const { clientWidth, clientHeight } = this.window;
    const trunk = TRUNK_SHARE * clientWidth;
    const fork = this.rows.findIndex((row) => row.every(({ width }) => width < trunk));
    const long = fork * ROW_HEIGHT > clientHeight / 2;
    this.window.scrollTop = long ? (fork - 4.5) * ROW_HEIGHT : 0;
  }

  /** @param {Look} look */
  paint(look) {
    const { canvas, context } = this;
    const { scrollTop, clientWidth, clientHeight } = this.window;
    canvas.style.height = `${clientHeight}px`;
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    const { color, fontFamily } = getComputedStyle(canvas);
    Object.assign(context, { font: `12px ${fontFamily}`, textBaseline: "middle", lineWidth: 2 });
    // Some fonts would join the 0x of an address into a multiplication.
    Object.assign(context, { strokeStyle: color, textRendering: "optimizeSpeed" });

    const end = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);
    for (let row = Math.floor(scrollTop / ROW_HEIGHT); row < end; row++) {
      const top = row * ROW_HEIGHT - scrollTop;
      for (const box of this.rows[row] ?? []) this.paintBox(box, top, look, color);
    }
    this.window.classList.toggle("higher", scrollTop > 0);
    this.window.classList.toggle("deeper", end < this.rows.length - 0.5);
  }

  /** @param {Box} box @param {number} top @param {Look} look @param {string} ink */
  paintBox(box, top, look, ink) {
    const { context } = this;
    const left = Math.round(box.left);
    const span = Math.round(box.left + box.width) - left;
    const width = span > 2 ? span - 1 : span;
    const fill = look.fill(box.call);
    context.fillStyle = fill;
    context.fillRect(left, top, width, ROW_HEIGHT - 1);
    if (box.call === look.outlined) {
      context.strokeRect(left + 1, top + 1, Math.max(0, width - 2), ROW_HEIGHT - 3);
    }
    if (width < MIN_LABEL_WIDTH) return;

    const room = width - 2 * LABEL_PADDING;
    const middle = top + ROW_HEIGHT / 2;
    const label = this.fit(box.call.place.name, room);
    context.fillStyle = fill === look.muted ? ink : DARK_INK;
    context.fillText(label, left + LABEL_PADDING, middle);

    const figure = look.figure(box.call);
    const figureWidth = this.measure(figure);
    if (this.measure(label) + figureWidth + 3 * LABEL_PADDING > room) return;
    context.globalAlpha = 0.7;
    context.fillText(figure, left + width - LABEL_PADDING - figureWidth, middle);
    context.globalAlpha = 1;
  }

  /** @param {string} text */
  measure(text) {
    return this.context.measureText(text).width;
  }

  /**
   * Drops template arguments, then outer namespaces or the module before an offset, and only then
   * the end of the name.
   * @param {string} name @param {number} room
   */
  fit(name, room) {
    let label = shortName(name);
    if (label.startsWith("/")) label = baseName(label);
    if (this.measure(label) > room) label = label.replace(/.*(?=\+0x[\da-f]+$)/, "");
    let width = this.measure(label);
    while (width > room && /.::[^{]/.test(label)) {
      label = label.slice(label.indexOf("::") + 2);
      width = this.measure(label);
    }
    if (width <= room) return label;
    let length = Math.floor((label.length * room) / width);
    while (length > 0 && this.measure(`${label.slice(0, length)}…`) > room) length--;
    return length > 1 ? `${label.slice(0, length)}…` : "";
  }
}
