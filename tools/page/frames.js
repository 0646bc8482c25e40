// The frames of a graph. Each one's children are worked out when they are first wanted.
"use strict";
/* global hashName */
/* exported Frame */

/**
 * @typedef {{shares: number[], change: number, noise: number}} Change
 *   Fractions of the two sides' totals. It is beyond noise if the change is the larger.
 */

/** @typedef {{showsCallers: boolean, part: "self" | "total"}} FrameKind `part` is what its origins count with */

class Frame {
  /**
   * @param {Model} model
   * @param {Frame | null} parent
   * @param {number} name
   * @param {FrameKind} kind
   * @param {ArrayLike<number>} origins the nodes whose values it has
   * @param {ArrayLike<number>} nodes for each, the node that it stands for; among callees the same
   */
  constructor(model, parent, name, kind, origins, nodes) {
    this.model = model;
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.origins = origins;
    this.nodes = nodes;
    this.total = this.sum(model.sums[kind.part]);
    this.knownChildren = /** @type {Frame[] | null} */ (null);
    this.knownChange = /** @type {Change | null} */ (null);
  }

  /**
   * The whole profile, from the roots down or from the leaves up.
   * @param {Model} model
   * @param {boolean} showsCallers
   */
  static ofAll(model, showsCallers) {
    const root = new Frame(model, null, model.nameOf[0], { showsCallers, part: "total" }, [0], [0]);
    if (!showsCallers) return root;
    const [first, second] = model.sides?.map(({ values }) => values.self) ?? [model.sums.self, model.sums.self];
    const leaves = [];
    for (let node = 1; node < first.length; node++) if (first[node] > 0 || second[node] > 0) leaves.push(node);
    root.knownChildren = Frame.largestFirst(root.gather({ showsCallers, part: "self" }, leaves, leaves));
    return root;
  }

  /**
   * One function, wherever it appears.
   * @param {Model} model
   * @param {number} name
   * @param {boolean} showsCallers
   */
  static ofFunction(model, name, showsCallers) {
    const { nameOf, isOutermost } = model;
    const calls = [];
    for (let node = 1; node < nameOf.length; node++) if (nameOf[node] === name && isOutermost[node]) calls.push(node);
    return new Frame(model, null, name, { showsCallers, part: "total" }, calls, calls);
  }

  /**
   * A counting sort by name, since a frame may have a hundred thousand nodes.
   * @param {FrameKind} kind
   * @param {ArrayLike<number>} origins
   * @param {ArrayLike<number>} nodes the root among them is left out
   * @returns {Frame[]} a child for each name
   */
  gather(kind, origins, nodes) {
    const { model } = this;
    const { nameOf, countsByName: ends } = model;
    const names = [];
    for (let at = 0; at < nodes.length; at++) if (nodes[at] && ends[nameOf[nodes[at]]]++ === 0) names.push(nameOf[nodes[at]]);
    let start = 0;
    for (const name of names) [ends[name], start] = [start, start + ends[name]];
    const sorted = new Int32Array(2 * start);
    const half = start;
    for (let at = 0; at < nodes.length; at++) {
      if (!nodes[at]) continue;
      const place = ends[nameOf[nodes[at]]]++;
      sorted[place] = origins[at];
      sorted[half + place] = nodes[at];
    }
    start = 0;
    return names.map((name) => {
      const frame = new Frame(model, this, name, kind, sorted.subarray(start, ends[name]), sorted.subarray(half + start, half + ends[name]));
      [start, ends[name]] = [ends[name], 0];
      return frame;
    });
  }

  /** @returns {Frame[]} */
  findChildren() {
    const { model, kind, origins, nodes } = this;
    const { nameOf, parentOf, firstChild, nextSibling, sums: { total } } = model;
    const next = /** @type {number[]} */ ([]);
    for (let at = 0; at < nodes.length; at++) {
      if (kind.showsCallers) next.push(parentOf[nodes[at]]);
      else for (let child = firstChild[nodes[at]]; child; child = nextSibling[child]) if (model.sides || total[child] > 0) next.push(child);
    }
    if (nodes.length > 1) return this.gather(kind, kind.showsCallers ? origins : next, next);
    // The neighbours of one node have different names already.
    return next.filter(Boolean).map((node) => new Frame(model, this, nameOf[node], kind, kind.showsCallers ? origins : [node], [node]));
  }

  /** @returns {Frame[]} those that have a value, the largest first */
  get children() {
    return (this.knownChildren ??= Frame.largestFirst(this.findChildren()));
  }

  /** @param {Frame[]} frames */
  static largestFirst(frames) {
    return frames.filter(({ total }) => total > 0).sort((a, b) => b.total - a.total || a.name - b.name);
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
    const { origins } = this;
    let sum = 0;
    for (let at = 0; at < origins.length; at++) sum += byNode[origins[at]];
    return sum;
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
