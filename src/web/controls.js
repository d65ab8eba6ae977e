// Connects the page's fixed controls and its keys to the view.

import { byId } from "./dom.js";
import { isDark } from "./palette.js";

/** @typedef {import("./view.js").View} View */

/** @param {string} id */
function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {View} view @param {boolean} bottomUp */
function turn(view, bottomUp) {
  if (bottomUp !== view.choices.bottomUp) view.choose({ bottomUp, zoom: [] });
}

/**
 * Undoes the search if there is one, and otherwise the zoom.
 * @param {View} view
 */
function backOut(view) {
  field("search").value = "";
  view.choose(view.choices.search ? { search: "" } : { zoom: [] });
}

/** @param {View} view @param {KeyboardEvent} event */
function pressKey(view, event) {
  const { key, target } = event;
  const typing = target === byId("search") || target instanceof HTMLSelectElement;
  const modified = event.altKey || event.ctrlKey || event.metaKey;
  if (modified || byId("help").hasAttribute("open")) return;
  const actions = /** @type {Record<string, (() => void) | undefined>} */ ({
    "/": () => field("search").select(),
    "?": () => byId("show-help").click(),
    b: () => turn(view, !view.choices.bottomUp),
    f: () => byId("flame-window").focus(),
    p: () => byId("live").click(),
    t: () => byId("theme").click(),
  });
  if (key === "Escape") backOut(view);
  else if (key === "Enter" && target === byId("search")) byId("flame-window").focus();
  else if (!typing && /^[1-9]$/.test(key)) view.chooseMeasure(Number(key) - 1);
  else if (!typing && actions[key]) actions[key]?.();
  else return;
  event.preventDefault();
}

/** @param {View} view */
export function connectControls(view) {
  /** @type {[id: string, event: string, action: (control: HTMLInputElement) => void][]} */
  const controls = [
    ["search", "input", ({ value }) => view.choose({ search: value })],
    ["only-matches", "change", ({ checked }) => view.choose({ onlyMatches: checked })],
    ["process", "change", ({ value }) => view.choose({ process: value, zoom: [] })],
    ["heap", "change", ({ value }) => view.choose({ heap: value, zoom: [] })],
    ["measure", "change", ({ value }) => view.chooseMeasure(Number(value))],
    ["top-down", "click", () => turn(view, false)],
    ["bottom-up", "click", () => turn(view, true)],
    ["show-help", "click", () => /** @type {HTMLDialogElement} */ (byId("help")).showModal()],
    ["theme", "click", () => {
      document.documentElement.dataset.theme = isDark() ? "light" : "dark";
      view.render(view);
    }],
  ];
  for (const [id, event, action] of controls) {
    byId(id).addEventListener(event, () => action(field(id)));
  }
  for (const link of byId("sections").querySelectorAll("button")) {
    link.addEventListener("click", () => byId(link.value).scrollIntoView());
  }
  field("search").value = view.choices.search;
  addEventListener("keydown", (event) => pressKey(view, event));
  addEventListener("resize", () => view.render(view));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => view.render(view));
}
