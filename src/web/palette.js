// The colours of flame graphs: one hue for each module, in shades that tell neighbours apart.

/** @typedef {import("./stacks.js").Place} Place */

const MODULE_HUES = [30, 205, 150, 268, 350, 180, 85, 232];
export const GREW_HUE = 8;
export const SHRANK_HUE = 205;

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
    const tint = hue + (hash % 15) - 7;
    const step = hash % 7;
    return this.dark ? `hsl(${tint} 46% ${27 + step}%)` : `hsl(${tint} 82% ${75 + step}%)`;
  }

  get muted() {
    return this.dark ? "hsl(222 10% 21%)" : "hsl(222 16% 91%)";
  }

  get found() {
    return this.dark ? "hsl(292 52% 42%)" : "hsl(292 85% 80%)";
  }
}
