// The numbers that a view gives. A *stack* is a path of recorded frames, with their lines. A *node*
// is a path of names, which is what the graph and the table show.
"use strict";
/* global addLevels, facetKey, isLevel, leaveOutIdle, levelsByColumn */
/* exported Model */

/**
 * @typedef {{total: number, byStack: Float64Array, bySource: Float64Array, byColumn: Float64Array,
 *   hasHiddenIdle: boolean}} Measure
 *   `byColumn` covers the columns outside the range too.
 * @typedef {{self: Float64Array, total: Float64Array}} Sums by node, or by name
 */

/** The table, the kind of cell and the value of each metric that adds up over time. */
const SUMMED = /** @type {Record<string, [number, string, "a" | "b"] | undefined>} */ ({
  cpu: [0, "time", "a"],
  wall: [0, "time", "b"],
  "lock-wait": [1, "locks", "a"],
  "lock-hold": [1, "locks", "b"],
  alloc: [2, "alloc", "a"],
  "alloc-count": [2, "alloc", "b"],
});
const SQUARE_PARTS = 1e15;

class Model {
  /** @param {Data} data */
  constructor(data) {
    const nodes = /** @type {Map<number, number>} */ (new Map());
    const [parents, names] = [[0], [data.places[0].name]];
    this.data = data;
    this.columns = data.edges.length - 1;
    this.nodeOf = new Int32Array(data.parentOf.length);
    for (let stack = 1; stack < this.nodeOf.length; stack++) {
      const [parent, name] = [this.nodeOf[data.parentOf[stack]], data.places[data.placeOf[stack]].name];
      const key = parent * data.texts.length + name;
      if (!nodes.has(key)) nodes.set(key, (parents.push(parent), names.push(name)) - 1);
      this.nodeOf[stack] = nodes.get(key) ?? 0;
    }
    this.parentOf = Int32Array.from(parents);
    this.nameOf = Int32Array.from(names);
    this.firstChild = new Int32Array(parents.length);
    this.nextSibling = new Int32Array(parents.length);
    for (let node = 1; node < parents.length; node++) {
      this.nextSibling[node] = this.firstChild[parents[node]];
      this.firstChild[parents[node]] = node;
    }
    this.isOutermost = this.findOutermost();
    /** For whoever sums by name, and leaves them all zero again. */
    this.byName = { totals: new Float64Array(data.texts.length), places: new Int32Array(data.texts.length) };

    // select() sets the rest.
    this.metric = data.metrics[0];
    this.measured = /** @type {Measure} */ ({});
    this.sums = /** @type {Sums} */ ({});
    this.rows = /** @type {Sums} */ ({});
    /** In a diff: by side, its values and their squares. */
    this.sides = /** @type {{values: Sums, squares: Sums, rows: Sums}[] | null} */ (null);
  }

  /** @returns {Uint8Array} by node: none of its callers has its name, so a recursive call counts once */
  findOutermost() {
    const found = new Uint8Array(this.nameOf.length);
    const openCalls = new Int32Array(this.data.texts.length);
    for (let node = this.firstChild[0]; node;) {
      found[node] = Number(openCalls[this.nameOf[node]]++ === 0);
      let next = this.firstChild[node];
      for (; !next && node; node = this.parentOf[node]) {
        openCalls[this.nameOf[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return found;
  }

  /** The value of the view's stacks that are folded. */
  get foldedValue() {
    return this.rows.total[this.data.texts.indexOf("[other]")] ?? 0;
  }

  /** @param {View} view */
  tableOf({ metric }) {
    return this.data.tables[this.data.sides ? 0 : (SUMMED[metric]?.[0] ?? 2)];
  }

  /**
   * @param {number} value
   * @returns {string}
   */
  keyOf(value) {
    return facetKey(this.data.facets[this.data.values[value].facet]);
  }

  /**
   * @param {Table} table
   * @param {View} view
   * @param {boolean} ignoresAbsent a source passes the filters of facets that it has no value of
   * @returns {Uint8Array} by source
   */
  takenBy({ sources }, view, ignoresAbsent = false) {
    const band =
      view.slowerNs && !isLevel(view.metric) ? this.data.latencyEdges.indexOf(view.slowerNs) + 1 : 0;
    const wanted = this.data.facets.map((facet) => view.filters.get(facetKey(facet)));
    const verdicts = this.data.values.map(({ facet, text, isOther }) =>
      wanted[facet] === undefined ? 0 : wanted[facet] === text && !isOther ? 1 : -Infinity,
    );
    return Uint8Array.from(sources, (source) => {
      const matches = source.values.reduce((sum, value) => sum + verdicts[value], 0);
      return Number(ignoresAbsent ? matches >= 0 : matches === view.filters.size && source.band >= band);
    });
  }

  /**
   * As report does, unless a thread is chosen.
   * @param {View} view
   */
  canHideIdle(view) {
    const choosesThread =
      view.filters.has("thread") ||
      view.filters.has("name") ||
      this.data.options.some(([flag]) => flag === "--thread");
    return SUMMED[view.metric]?.[1] === "time" && !choosesThread && !this.data.sides;
  }

  /**
   * @param {View} view
   * @returns {Measure}
   */
  measure(view) {
    const table = this.tableOf(view);
    const taken = this.takenBy(table, view);
    const hasHiddenIdle = view.hidesIdle && this.canHideIdle(view) && leaveOutIdle(this.data, view, taken);
    const [byStack, bySource] = [new Float64Array(this.nodeOf.length), new Float64Array(taken.length)];
    let byColumn = /** @type {Float64Array} */ (new Float64Array(this.columns));
    /** @type {Parameters<typeof addLevels>[2]} */
    const add = (cells, which, counts) => {
      if (!cells) return;
      const { source, stack, column, [which]: values } = cells;
      for (let at = 0; at < values.length; at++) {
        if (!taken[source[at]]) continue;
        byColumn[column[at]] += values[at];
        if (!counts(table.sources[source[at]], column[at])) continue;
        byStack[stack[at]] += values[at];
        bySource[source[at]] += values[at];
      }
    };
    const summed = SUMMED[view.metric];
    if (this.data.sides) {
      add(table.cells.diff, "a", (_, column) => column === view.side);
    } else if (summed) {
      add(table.cells[summed[1]], summed[2], (_, column) => column >= view.first && column <= view.last);
    } else {
      addLevels(this.data, view, add);
      byColumn = levelsByColumn(this.data, view.metric === "live-count" ? "b" : "a", taken);
    }
    return {
      total: bySource.reduce((sum, value) => sum + value, 0),
      byStack,
      bySource,
      byColumn,
      hasHiddenIdle,
    };
  }

  /**
   * @param {View} view
   * @returns {{live: Float64Array, resident: Float64Array} | null} bytes by column; 0 where unknown
   */
  memory(view) {
    if (this.data.sides || !this.data.metrics.some(({ name }) => name === "live")) return null;
    const table = this.data.tables[2];
    const filters = new Map([...view.filters].filter(([key]) => key !== "request"));
    const level = { ...view, metric: "live", filters };
    const ofProcess = this.takenBy(table, level, true);
    const resident = new Float64Array(this.columns);
    const cells = table.cells.resident;
    cells?.source.forEach((source, at) => (resident[cells.column[at]] += ofProcess[source] * cells.a[at]));
    return { live: levelsByColumn(this.data, "a", this.takenBy(table, level)), resident };
  }

  /**
   * @param {Float64Array} byStack
   * @returns {Sums} by node
   */
  sumByNode(byStack) {
    const { nodeOf, parentOf } = this;
    // Without lines, each stack is a node.
    const self = parentOf.length === byStack.length ? byStack : new Float64Array(parentOf.length);
    for (let stack = 0; self !== byStack && stack < byStack.length; stack++)
      self[nodeOf[stack]] += byStack[stack];
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) total[parentOf[node]] += total[node];
    return { self, total };
  }

  /**
   * @param {Sums} byNode
   * @returns {Sums} by name
   */
  sumByName(byNode) {
    const [self, total] = [
      new Float64Array(this.data.texts.length),
      new Float64Array(this.data.texts.length),
    ];
    const [{ nameOf, isOutermost }, { self: selves, total: totals }] = [this, byNode];
    for (let node = 1; node < nameOf.length; node++) {
      if (totals[node] === 0) continue;
      self[nameOf[node]] += selves[node];
      total[nameOf[node]] += isOutermost[node] * totals[node];
    }
    return { self, total };
  }

  /** @param {number} side */
  measureSide(side) {
    const [values, squares] = [new Float64Array(this.nodeOf.length), new Float64Array(this.nodeOf.length)];
    const cells = this.data.tables[0].cells.diff;
    cells?.stack.forEach((stack, at) => {
      if (cells.column[at] !== side) return;
      values[stack] += cells.a[at];
      squares[stack] += cells.b[at] / SQUARE_PARTS;
    });
    const byNode = this.sumByNode(values);
    return { values: byNode, squares: this.sumByNode(squares), rows: this.sumByName(byNode) };
  }

  /** @param {View} view */
  select(view) {
    this.metric = this.data.metrics.find(({ name }) => name === view.metric) ?? this.metric;
    this.measured = this.measure(view);
    this.sums = this.sumByNode(this.measured.byStack);
    this.rows = this.sumByName(this.sums);
    if (this.data.sides) this.sides ??= [this.measureSide(0), this.measureSide(1)];
  }

  /**
   * @param {Uint8Array} matches by name
   * @returns {number} the value of the stacks that hold any of them
   */
  valueIn(matches) {
    const holds = new Uint8Array(this.nameOf.length);
    let value = 0;
    for (let node = 1; node < holds.length; node++) {
      holds[node] = holds[this.parentOf[node]] || matches[this.nameOf[node]];
      value += holds[node] * this.sums.self[node];
    }
    return value;
  }

  /**
   * Where the chosen nodes were recorded, the largest first. A line that is on a stack twice counts once.
   * @param {(node: number) => boolean} isChosen
   * @returns {{place: Place, self: number, total: number}[]}
   */
  placesOf(isChosen) {
    const { parentOf, placeOf, places, texts } = this.data;
    const { byStack } = this.measured;
    const totals = byStack.slice();
    const found = /** @type {Map<number, {place: Place, self: number, total: number}>} */ (new Map());
    const lineOf = (/** @type {number} */ stack) =>
      places[placeOf[stack]].line * texts.length + places[placeOf[stack]].file;
    const chosenCaller = new Int32Array(totals.length);
    for (let stack = totals.length - 1; stack > 0; stack--) totals[parentOf[stack]] += totals[stack];
    for (let stack = 1; stack < totals.length; stack++) {
      chosenCaller[stack] = chosenCaller[parentOf[stack]];
      if (totals[stack] <= 0 || !isChosen(this.nodeOf[stack])) continue;
      const line = lineOf(stack);
      let sums = found.get(line);
      if (!sums) found.set(line, (sums = { place: places[placeOf[stack]], self: 0, total: 0 }));
      let caller = chosenCaller[stack];
      while (caller && lineOf(caller) !== line) caller = chosenCaller[parentOf[caller]];
      sums.self += byStack[stack];
      sums.total += caller ? 0 : totals[stack];
      chosenCaller[stack] = stack;
    }
    return [...found.values()].sort((a, b) => b.total - a.total);
  }
}
