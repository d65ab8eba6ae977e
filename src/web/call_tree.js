// Merges stacks by function name, from the top down or from the bottom up.
// A call's children are worked out only when asked for: most are too narrow ever to be drawn.

import { CALLERS_ONLY, SITE_ONLY } from "./stacks.js";

/** @typedef {import("./stacks.js").Place} Place */
/** @typedef {import("./stacks.js").Stack} Stack */
/** @typedef {import("./stacks.js").StackTree} StackTree */

/**
 * @typedef {object} Call
 * @property {Place} place Its heaviest line.
 * @property {number} value
 * @property {number} depth
 * @property {Call | null} parent
 * @property {Call[] | null} children Heaviest first; null until they are asked for.
 * @property {number[]} nodes The nodes of the stack tree that it stands for,
 * @property {number[]} weights and their shares of its value.
 * @property {number} heaviest The largest of those.
 */

/** @param {Place} place @param {Call | null} parent @returns {Call} */
function newCall(place, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { place, value: 0, depth, parent, children: null, nodes: [], weights: [], heaviest: 0 };
}

export class CallTree {
  /**
   * @param {StackTree} tree @param {Stack[]} stacks @param {number} measure
   * @param {boolean} bottomUp
   */
  constructor(tree, stacks, measure, bottomUp) {
    this.tree = tree;
    this.bottomUp = bottomUp;
    this.root = newCall(tree.places[0], null);
    this.weights = new Float64Array(tree.parents.length);
    this.firstChild = new Int32Array(tree.parents.length);
    this.nextSibling = new Int32Array(tree.parents.length);

    for (const { kind, node, site, values } of stacks) {
      if (kind === (bottomUp ? CALLERS_ONLY : SITE_ONLY)) continue;
      this.weights[bottomUp ? site : node] += values[measure];
      this.root.value += values[measure];
    }
    if (!bottomUp) this.addUpCallees();
  }

  addUpCallees() {
    for (let node = this.weights.length - 1; node > 0; node--) {
      if (!this.weights[node]) continue;
      const parent = this.tree.parents[node];
      this.weights[parent] += this.weights[node];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  /**
   * Visits the nodes one step further from the root than those of `call`.
   * @param {Call} call @param {(node: number, weight: number) => void} visit
   */
  step(call, visit) {
    if (!this.bottomUp) {
      for (const parent of call.parent ? call.nodes : [0]) {
        for (let node = this.firstChild[parent]; node; node = this.nextSibling[node]) {
          visit(node, this.weights[node]);
        }
      }
    } else if (call.parent) {
      call.nodes.forEach((node, index) => visit(this.tree.parents[node], call.weights[index]));
    } else {
      this.weights.forEach((weight, node) => visit(node, weight));
    }
  }

  /** @param {Call} call */
  childrenOf(call) {
    if (call.children) return call.children;
    /** @type {Map<string, Call>} */
    const byName = new Map();
    this.step(call, (node, weight) => {
      if (!node || !weight) return;
      const place = this.tree.places[node];
      let child = byName.get(place.name);
      if (!child) byName.set(place.name, (child = newCall(place, call)));
      if (weight > child.heaviest) {
        child.heaviest = weight;
        child.place = place;
      }
      child.value += weight;
      child.nodes.push(node);
      child.weights.push(weight);
    });
    call.children = [...byName.values()].sort(
      (a, b) => b.value - a.value || (a.place.name < b.place.name ? -1 : 1)
    );
    return call.children;
  }

  /**
   * Follows names from the root for as long as they lead somewhere.
   * @param {string[]} path
   */
  find(path) {
    let call = this.root;
    for (const name of path) {
      const child = this.childrenOf(call).find(({ place }) => place.name === name);
      if (!child) break;
      call = child;
    }
    return call;
  }

  /**
   * A call's value by line, heaviest first.
   * @param {Call} call
   */
  linesOf(call) {
    /** @type {Map<string, {place: Place, value: number}>} */
    const lines = new Map();
    call.nodes.forEach((node, index) => {
      const place = this.tree.places[node];
      const key = `${place.file}:${place.line}`;
      const line = lines.get(key) ?? { place, value: 0 };
      line.value += call.weights[index];
      lines.set(key, line);
    });
    return [...lines.values()].sort((a, b) => b.value - a.value);
  }
}

/**
 * The calls from the root, which is left out, to `call`.
 * @param {Call} call
 */
export function callsTo(call) {
  const calls = [];
  for (; call.parent; call = call.parent) calls.push(call);
  return calls.reverse();
}

/**
 * What `find` takes: it outlasts a change of measure and a refresh.
 * @param {Call} call
 */
export function pathTo(call) {
  return callsTo(call).map(({ place }) => place.name);
}
