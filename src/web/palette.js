// The colours of flame graphs: one hue for each module, in shades that tell neighbours apart.

/** @typedef {import("./stacks.js").Place} Place */

const MODULE_HUES = [62, 240, 152, 295, 15, 195, 110, 268];
export const GREW_HUE = 28;
export const SHRANK_HUE = 240;

export function isDark() {
  return getComputedStyle(document.documentElement).getPropertyValue("--dark").trim() === "1";
}

/**
 * Markers such as "[truncated]" and the root are not code.
 * @param {Place} place
 */
export function isMarker({ name, module, file }) {
  return !module && !file && (name === "all" || name.startsWith("["));
}

export class Palette {
  constructor() {
    this.dark = false;
    /** @type {Map<string, number>} A module keeps its hue for as long as the page is open. */
    this.hues = new Map();
  }

  /** @param {string} module */
  hueOf(module) {
    const hue = this.hues.get(module) ?? MODULE_HUES[this.hues.size % MODULE_HUES.length];
    this.hues.set(module, hue);
    return hue;
  }

  /** @param {number} hue @param {string} name */
  shade(hue, name) {
    let hash = 0;
    for (let index = 0; index < name.length && index < 40; index++) {
      hash = (hash * 31 + name.charCodeAt(index)) % 9973;
    }
    const lightness = (this.dark ? 70 : 81) + (hash % 7);
    return `oklch(${lightness}% ${this.dark ? 0.105 : 0.09} ${hue + (hash % 21) - 10})`;
  }

  get muted() {
    return this.dark ? "#2f343e" : "#e4e7ec";
  }

  get found() {
    return this.dark ? "oklch(74% 0.16 325)" : "oklch(82% 0.14 325)";
  }
}
