// The frames of a graph. Each one's children are worked out when they are first wanted.
"use strict";
/* global hashName */
/* exported Frame */

/**
 * @typedef {{shares: number[], change: number, noise: number}} Change
 *   Fractions of the two sides' totals. It is beyond noise if the change is the larger.
 */

class Frame {
  /**
   * @param {Model} model
   * @param {Frame | null} parent
   * @param {number} name
   * @param {{showsCallers: boolean, part: "self" | "total"}} kind `part` is what its origins count with
   */
  constructor(model, parent, name, kind) {
    this.model = model;
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    /** The nodes whose values it has, and for each the node that it stands for. Among callees they are the same. */
    this.origins = /** @type {number[]} */ ([]);
    this.nodes = /** @type {number[]} */ ([]);
    this.knownChildren = /** @type {Frame[] | null} */ (null);
    this.knownChange = /** @type {Change | null} */ (null);
  }

  /**
   * The whole profile, from the roots down or from the leaves up.
   * @param {Model} model
   * @param {boolean} showsCallers
   */
  static ofAll(model, showsCallers) {
    const root = new Frame(model, null, model.nameOf[0], { showsCallers, part: "total" });
    root.add(0, 0);
    if (!showsCallers) return root;
    const { self } = model.sums;
    const hasValue = (/** @type {number} */ node) => self[node] > 0 || model.sides?.some(({ values }) => values.self[node] > 0);
    root.knownChildren = root.gather({ showsCallers, part: "self" }, (add) => {
      for (let node = 1; node < self.length; node++) if (hasValue(node)) add(node, node);
    });
    return root;
  }

  /**
   * One function, wherever it appears.
   * @param {Model} model
   * @param {number} name
   * @param {boolean} showsCallers
   */
  static ofFunction(model, name, showsCallers) {
    const root = new Frame(model, null, name, { showsCallers, part: "total" });
    for (let node = 1; node < model.nameOf.length; node++) {
      if (model.nameOf[node] === name && model.isOutermost[node]) root.add(node, node);
    }
    return root;
  }

  /**
   * @param {number} origin
   * @param {number} node
   */
  add(origin, node) {
    this.origins.push(origin);
    this.nodes.push(node);
    this.total += this.model.sums[this.kind.part][origin];
  }

  /**
   * @param {Frame["kind"]} kind
   * @param {(add: (origin: number, node: number) => void) => void} list
   * @returns {Frame[]} a child for each name that has a value, the largest first
   */
  gather(kind, list) {
    const { model } = this;
    const frames = /** @type {Map<number, Frame>} */ (new Map());
    list((origin, node) => {
      const name = model.nameOf[node];
      let frame = frames.get(name);
      if (!frame) frames.set(name, (frame = new Frame(model, this, name, kind)));
      frame.add(origin, node);
    });
    return [...frames.values()].filter(({ total }) => total > 0).sort((a, b) => b.total - a.total || a.name - b.name);
  }

  /** @returns {Frame[]} */
  get children() {
    const { parentOf, firstChild, nextSibling } = this.model;
    this.knownChildren ??= this.gather(this.kind, (add) =>
      this.nodes.forEach((node, at) => {
        if (this.kind.showsCallers && parentOf[node]) add(this.origins[at], parentOf[node]);
        for (let child = this.kind.showsCallers ? 0 : firstChild[node]; child; child = nextSibling[child]) add(child, child);
      }),
    );
    return this.knownChildren;
  }

  get text() {
    return this.model.data.texts[this.name];
  }

  /** @returns {string[]} what leads to it from the root, for a link */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent) path.push(hashName(frame.text));
    return path.reverse();
  }

  /**
   * @param {string[]} path
   * @returns {Frame} the frame at its end, or the last one on the way that is still there
   */
  follow(path) {
    let frame = /** @type {Frame} */ (this);
    for (const step of path) {
      const child = frame.children.find(({ text }) => hashName(text) === step);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /** @param {Float64Array} byNode */
  sum(byNode) {
    return this.origins.reduce((sum, origin) => sum + byNode[origin], 0);
  }

  /** @returns {Change | null} in a diff; the noise is worked out as in tools/model/compare.c */
  get change() {
    const { sides, data, metric } = this.model;
    if (!sides || !data.sides || this.knownChange) return this.knownChange;
    const shares = sides.map(({ values }) => this.sum(values[this.kind.part]) / values.total[0]);
    const [middle, change] = [(shares[0] + shares[1]) / 2, shares[1] - shares[0]];
    const variances = sides.map(({ squares }, side) => {
      const inside = this.sum(squares[this.kind.part]);
      const outside = Math.max(squares.total[0] - inside, 0);
      const ofRuns = ["cpu", "wall"].includes(metric.name) ? Math.min(inside, outside) : 0;
      return Math.max(inside * (1 - shares[side]) ** 2 + outside * shares[side] ** 2, ofRuns, middle * (1 - middle) * squares.total[0]);
    });
    // diff's table knows which markers say nothing of the program.
    const ofMarker = this.text.startsWith("[") ? (data.noise?.[2 * this.name + 1] ?? 0) / 100 : 0;
    const noise = (data.deviations ?? 0) * Math.sqrt(variances[0] + variances[1]) + data.sides[Number(change < 0)].allowance;
    return (this.knownChange = { shares, change, noise: Math.max(noise, ofMarker * 1.001, 5e-5) });
  }
}
