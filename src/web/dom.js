// Builds elements. Text only ever enters the page as text nodes and attribute values.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} node @param {Attributes} attributes @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A button that `replace` finds again by its key.
 * @param {string} key @param {Attributes} attributes @param {() => void} press
 * @param {Child[]} children
 */
export function button(key, attributes, press, ...children) {
  const node = html("button", { type: "button", "data-key": key, ...attributes }, ...children);
  node.addEventListener("click", press);
  return node;
}

/**
 * Replaces the children of an element, and moves the focus to the twin of the one that had it.
 * @param {string} id @param {Child[]} children
 */
export function replace(id, ...children) {
  const parent = byId(id);
  const key = document.activeElement?.getAttribute("data-key");
  const focused = key && parent.contains(document.activeElement);
  parent.replaceChildren();
  fill(parent, {}, children);
  if (!focused) return;
  for (const node of parent.querySelectorAll("button")) {
    if (node.dataset.key === key) node.focus({ preventScroll: true });
  }
}

/** Leaves equal text alone, so that a screen reader does not repeat it. */
export function setText(/** @type {string} */ id, /** @type {string} */ text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Changes a menu in place, so that it stays open while the page refreshes.
 * @param {string} id @param {[value: string, label: string][]} choices @param {string} chosen
 */
export function setChoices(id, choices, chosen) {
  const menu = /** @type {HTMLSelectElement} */ (byId(id));
  if (menu.length !== choices.length) menu.length = choices.length;
  choices.forEach(([value, label], index) => {
    const option = menu.options[index];
    if (option.value !== value || option.text !== label) {
      Object.assign(option, { value, text: label });
    }
  });
  if (menu.value !== chosen) menu.value = chosen;
}

/**
 * A bar that fills `part` of `whole`.
 * @param {number} part @param {number} whole
 */
export function bar(part, whole) {
  const filled = html("i");
  filled.style.width = `${whole ? Math.min(100, (100 * Math.abs(part)) / whole) : 0}%`;
  return html("span", { class: "bar", "aria-hidden": "true" }, filled);
}

/** Shows the tooltip by a point of the window. */
export function showTip(
  /** @type {number} */ x,
  /** @type {number} */ y,
  /** @type {Child[]} */ ...children
) {
  const tip = byId("tip");
  replace("tip", ...children);
  tip.hidden = false;
  const left = Math.min(x + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const fitsBelow = y + 20 + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? y + 18 : y - tip.offsetHeight - 10;
  tip.style.translate = `${Math.max(8, left)}px ${Math.max(8, top)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}
