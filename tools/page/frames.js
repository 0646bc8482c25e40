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
    /** All that have at least this value. */
    this.known = { least: Infinity, children: /** @type {Frame[]} */ ([]) };
    this.knownChange = /** @type {Change | null} */ (null);
  }

  /**
   * The whole profile, from the roots down or from the leaves up.
   * @param {Model} model
   * @param {boolean} showsCallers
   */
  static ofAll(model, showsCallers) {
    return new Frame(model, null, model.nameOf[0], { showsCallers, part: "total" }, [0], [0]);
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
    for (let node = 1; node < nameOf.length; node++)
      if (nameOf[node] === name && isOutermost[node]) calls.push(node);
    return new Frame(model, null, name, { showsCallers, part: "total" }, calls, calls);
  }

  /** @returns {{kind: FrameKind, origins: ArrayLike<number>, nodes: ArrayLike<number>}} the parts of all its children */
  findNeighbours() {
    const { model, kind, origins, nodes } = this;
    const { parentOf, firstChild, nextSibling, sides, sums } = model;
    const next = /** @type {number[]} */ ([]);
    if (kind.showsCallers && nodes[0] === 0) {
      const [first, second] = sides?.map(({ values }) => values.self) ?? [sums.self, sums.self];
      for (let node = 1; node < first.length; node++)
        if (first[node] > 0 || second[node] > 0) next.push(node);
      return { kind: { showsCallers: true, part: "self" }, origins: next, nodes: next };
    }
    if (kind.showsCallers) {
      const callers = new Int32Array(nodes.length);
      for (let at = 0; at < nodes.length; at++) callers[at] = parentOf[nodes[at]];
      return { kind, origins, nodes: callers };
    }
    for (let at = 0; at < nodes.length; at++) {
      for (let child = firstChild[nodes[at]]; child; child = nextSibling[child]) next.push(child);
    }
    return { kind, origins: next, nodes: next };
  }

  /**
   * A frame may have a hundred thousand neighbours, of which few are wide enough to see.
   * @param {number} least
   * @returns {Frame[]}
   */
  findChildren(least) {
    const { model } = this;
    const {
      nameOf,
      byName: { totals, places },
    } = model;
    const { kind, origins, nodes } = this.findNeighbours();
    const values = model.sums[kind.part];
    const names = [];
    for (let at = 0; at < nodes.length; at++) {
      if (!nodes[at]) continue;
      const name = nameOf[nodes[at]];
      if (places[name]++ === 0) names.push(name);
      totals[name] += values[origins[at]];
    }
    // A counting sort: each name's count becomes its next place, plus one, or 0 if it is left out.
    const starts = [0];
    const kept = names.filter((name) => {
      const [count, isKept] = [places[name], totals[name] > 0 && totals[name] >= least];
      totals[name] = 0;
      places[name] = isKept ? starts[starts.length - 1] + 1 : 0;
      return isKept && starts.push(starts[starts.length - 1] + count);
    });
    const [ownOrigins, ownNodes] = [new Int32Array(starts[kept.length]), new Int32Array(starts[kept.length])];
    for (let at = 0; at < nodes.length && kept.length > 0; at++) {
      if (!nodes[at] || !places[nameOf[nodes[at]]]) continue;
      const place = places[nameOf[nodes[at]]]++ - 1;
      ownOrigins[place] = origins[at];
      ownNodes[place] = nodes[at];
    }
    const children = kept.map((name, at) => {
      places[name] = 0;
      const part = (/** @type {Int32Array} */ all) =>
        kept.length > 1 ? all.subarray(starts[at], starts[at + 1]) : all;
      return new Frame(model, this, name, kind, part(ownOrigins), part(ownNodes));
    });
    return children.sort((a, b) => b.total - a.total || a.name - b.name);
  }

  /**
   * @param {number} least
   * @returns {Frame[]} those with that much value and perhaps more, the largest first; each stays the same object
   */
  childrenOver(least) {
    const { children } = this.known;
    if (least < this.known.least)
      this.known = { least, children: children.concat(this.findChildren(least).slice(children.length)) };
    return this.known.children;
  }

  get text() {
    return this.model.data.texts[this.name];
  }

  /** @returns {string[]} what leads to it from the root, for a link */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
      path.push(hashName(frame.text));
    return path.reverse();
  }

  /**
   * @param {string[]} path
   * @returns {Frame} the frame at its end, or the last one on the way that is still there
   */
  follow(path) {
    let frame = /** @type {Frame} */ (this);
    for (const step of path) {
      const child = frame.childrenOver(0).find(({ text }) => hashName(text) === step);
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
      return Math.max(
        inside * (1 - shares[side]) ** 2 + outside * shares[side] ** 2,
        ofRuns,
        middle * (1 - middle) * squares.total[0],
      );
    });
    // diff's table knows which markers say nothing of the program.
    const ofMarker = this.text.startsWith("[") ? (data.noise?.[2 * this.name + 1] ?? 0) / 100 : 0;
    const noise =
      (data.deviations ?? 0) * Math.sqrt(variances[0] + variances[1]) +
      data.sides[Number(change < 0)].allowance;
    return (this.knownChange = { shares, change, noise: Math.max(noise, ofMarker * 1.001, 5e-5) });
  }
}
