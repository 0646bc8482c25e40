// The profile's data, and the trees and tables that a selection of it gives.
"use strict";
/* global Heap, formatValue */
/* exported Model */

/**
 * @typedef {{idle: boolean, pid: number, tid: number, thread: string, service: string,
 *   labels: Record<string, string>[], tier: number}} Source
 *   Its samples are inside requests that are slower than the first `tier` of the data's `tiers`.
 * @typedef {{name: string, title: string, noun: string, unit: string}} Metric
 * @typedef {{diff: boolean, columns: number, startMs: number, columnMs: number, title: string,
 *   summary: string, notices: string[], names: string[], sources: Source[], tiers: string[],
 *   stacks: number[], metrics: Metric[], firstMetric: string, cellValues: number,
 *   cells: number[], lockCells?: number[], heap?: HeapData}} Data
 *   `stacks` holds pairs of parent and name. `cells` holds, for each cell, its source, column and
 *   stack, and then values for the first `cellValues` metrics. Time is in microseconds.
 *   `lockCells` is the same for LOCK_METRICS.
 * @typedef {{metric: number, first: number, last: number, hidesIdle: boolean, tier: number,
 *   takes: (source: Source) => boolean}} Choice
 * @typedef {{name: number, self: number, total: number, otherSelf: number, otherTotal: number}} Row
 *   In a diff, "other" is the side that does not give the widths, scaled to the same whole.
 */

const CELL_KEYS = 3;
const LOCK_METRICS = ["lock-wait", "lock-hold"];

/** A frame of the graph. Its children are worked out when they are first wanted. */
class Frame {
  /**
   * @param {Model} model
   * @param {Frame | null} parent
   * @param {number} name
   */
  constructor(model, parent, name) {
    this.model = model;
    this.parent = parent;
    this.name = name;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    this.other = 0;
    /** Pairs of a stack with time of its own, and how far towards its root this frame stands. */
    this.paths = /** @type {number[]} */ ([]);
    /** The stack that it is, when the graph is top down. */
    this.stack = 0;
    this.known = /** @type {Frame[] | null} */ (null);
  }

  /** @returns {Frame[]} */
  get children() {
    this.known ??= (this.model.upward ? this.callers() : this.callees()).sort(
      (a, b) => b.total - a.total || a.name - b.name,
    );
    return this.known;
  }

  /** @returns {Frame[]} */
  callees() {
    const { model } = this;
    const frames = [];
    for (let stack = model.firstChild[this.stack]; stack; stack = model.nextSibling[stack]) {
      if (model.total[stack] > 0) {
        const frame = new Frame(model, this, model.nameOf[stack]);
        frames.push(Object.assign(frame, { stack, total: model.total[stack], other: model.otherTotal[stack] }));
      }
    }
    return frames;
  }

  /** @returns {Frame[]} */
  callers() {
    const { model, paths } = this;
    const frames = /** @type {Map<number, Frame>} */ (new Map());
    for (let at = 0; at < paths.length; at += 2) {
      const [origin, stack] = [paths[at], paths[at + 1]];
      if (stack === 0) continue;
      const frame = frames.get(model.nameOf[stack]) ?? new Frame(model, this, model.nameOf[stack]);
      frames.set(frame.name, frame);
      frame.total += model.self[origin];
      frame.other += model.otherSelf[origin];
      frame.paths.push(origin, model.parentOf[stack]);
    }
    return [...frames.values()].filter((frame) => frame.total > 0);
  }
}

class Model {
  /** @param {Data} data */
  constructor(data) {
    const count = data.stacks.length / 2;
    this.data = data;
    this.parentOf = Int32Array.from({ length: count }, (_, stack) => data.stacks[2 * stack]);
    this.nameOf = Int32Array.from({ length: count }, (_, stack) => data.stacks[2 * stack + 1]);
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    for (let stack = 1; stack < count; stack++) {
      this.nextSibling[stack] = this.firstChild[this.parentOf[stack]];
      this.firstChild[this.parentOf[stack]] = stack;
    }
    this.self = new Float64Array(count);
    this.total = new Float64Array(count);
    this.otherSelf = new Float64Array(count);
    this.otherTotal = new Float64Array(count);
    this.byColumn = new Float64Array(data.columns);
    this.heap = data.heap && new Heap(data.heap, data.columns);
    /** Bytes by column, if there is a heap. */
    this.memory = /** @type {{live: Float64Array, resident: Float64Array} | null} */ (null);
    this.upward = false;
    this.metric = data.metrics[0];
  }

  showsLocks() {
    return LOCK_METRICS.includes(this.metric.name);
  }

  /** @param {number} value of the selected metric */
  format(value) {
    return formatValue(value, this.metric);
  }

  /**
   * @param {Choice} choice
   * @param {boolean[]} taken by source
   */
  addCells(choice, taken) {
    const { cellValues, diff } = this.data;
    const ofLocks = this.showsLocks() && !diff;
    const cells = ofLocks ? this.data.lockCells ?? [] : this.data.cells;
    const offset = CELL_KEYS + (ofLocks ? LOCK_METRICS.indexOf(this.metric.name) : choice.metric);
    for (let at = 0; at < cells.length; at += CELL_KEYS + cellValues) {
      if (!diff && !taken[cells[at]]) continue;
      const column = cells[at + 1];
      const inside = column >= choice.first && column <= choice.last;
      this.byColumn[column] += cells[at + offset];
      (inside ? this.self : this.otherSelf)[cells[at + 2]] += cells[at + offset];
    }
  }

  /** @param {Choice} choice */
  select(choice) {
    const { heap } = this;
    const { sources, metrics, diff } = this.data;
    const ofAnyTier = sources.map(choice.takes);
    const taken = sources.map(({ tier }, at) => ofAnyTier[at] && tier >= choice.tier);
    this.metric = metrics[choice.metric];
    for (const sums of [this.self, this.otherSelf, this.byColumn]) sums.fill(0);
    // The live heap is not divided by request.
    if (heap && metrics.some(({ name }) => name === "live")) this.memory = { live: heap.byColumn("live", ofAnyTier), resident: heap.resident(ofAnyTier) };
    if (heap && Heap.has(this.metric.name)) {
      heap.select(this.metric.name, choice, taken, this.self);
      this.byColumn.set(heap.byColumn(this.metric.name, taken));
    } else if (this.showsLocks()) {
      this.addCells(choice, taken);
    } else {
      this.addCells(choice, sources.map((source, at) => taken[at] && !(choice.hidesIdle && source.idle)));
    }
    const scale = diff ? this.byColumn[choice.first] / this.byColumn[1 - choice.first] || 0 : 0;
    this.otherSelf = this.otherSelf.map((value) => value * scale || 0);
    this.total.set(this.self);
    this.otherTotal.set(this.otherSelf);
    for (let stack = this.total.length - 1; stack > 0; stack--) {
      this.total[this.parentOf[stack]] += this.total[stack];
      this.otherTotal[this.parentOf[stack]] += this.otherTotal[stack];
    }
  }

  /**
   * @param {boolean} upward
   * @returns {Frame}
   */
  root(upward) {
    const root = Object.assign(new Frame(this, null, 0), { total: this.total[0], other: this.otherTotal[0] });
    this.upward = upward;
    for (let stack = 1; upward && stack < this.self.length; stack++) {
      if (this.self[stack] > 0 || this.otherSelf[stack] > 0) root.paths.push(stack, stack);
    }
    return root;
  }

  /** @returns {Row[]} a row for each function; a recursive call counts once */
  rows() {
    const rows = this.data.names.map((_, name) => ({ name, self: 0, total: 0, otherSelf: 0, otherTotal: 0 }));
    const openCalls = new Int32Array(rows.length);
    let stack = this.firstChild[0];
    while (stack) {
      const row = rows[this.nameOf[stack]];
      row.self += this.self[stack];
      row.otherSelf += this.otherSelf[stack];
      if (openCalls[row.name]++ === 0) {
        row.total += this.total[stack];
        row.otherTotal += this.otherTotal[stack];
      }
      let next = this.firstChild[stack];
      for (; !next && stack; stack = this.parentOf[stack]) {
        openCalls[this.nameOf[stack]]--;
        next = this.nextSibling[stack];
      }
      stack = next;
    }
    return rows.filter((row) => row.total > 0 || row.otherTotal > 0);
  }

  /**
   * @param {boolean[]} matches by name
   * @returns {number} the time of the stacks that hold any of them
   */
  timeIn(matches) {
    const holds = new Uint8Array(this.self.length);
    let time = 0;
    for (let stack = 1; stack < holds.length; stack++) {
      holds[stack] = holds[this.parentOf[stack]] || Number(matches[this.nameOf[stack]]);
      time += holds[stack] * this.self[stack];
    }
    return time;
  }
}
