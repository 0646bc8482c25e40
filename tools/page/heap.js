// The heap's metrics for a range of columns, worked out as tools/model/heap.c does.
"use strict";
/* exported Heap */

/**
 * @typedef {{firstRun: number, first: number, replaced: number, peaks: number[],
 *   resident: number[]}} Run
 *   Its arrays start at the column `first`. A later run of the same process starts in `replaced`.
 * @typedef {{runs: Run[], cells: number[], rows: number[]}} HeapData
 *   `cells` holds a source, a stack and a run for each. `rows` holds a cell, a column in which it
 *   changed, and then HEAP_VALUES. Levels are those at the column's end, and at its run's peak.
 */

const HEAP_VALUES = ["alloc", "alloc-count", "live", "live-count", "peak"];
const HEAP_CELL = 3;
const ROW_KEYS = 2;
const ROW_LENGTH = ROW_KEYS + HEAP_VALUES.length;

class Heap {
  /**
   * @param {HeapData} data
   * @param {number} columns
   */
  constructor(data, columns) {
    this.data = data;
    this.columns = columns;
    this.cellCount = data.cells.length / HEAP_CELL;
  }

  /** @param {string} name of a metric */
  static has(name) {
    return HEAP_VALUES.includes(name);
  }

  /** @param {string} name of a metric */
  static isLevel(name) {
    return HEAP_VALUES.indexOf(name) >= HEAP_VALUES.indexOf("live");
  }

  /**
   * Visits the rows of the sources that are taken. A cell's rows come in the order of time.
   * @param {boolean[]} taken by source
   * @param {(cell: number, run: Run, column: number, values: number) => void} visit
   */
  eachRow(taken, visit) {
    const { runs, cells, rows } = this.data;
    for (let at = 0; at < rows.length; at += ROW_LENGTH) {
      const cell = rows[at];
      if (taken[cells[HEAP_CELL * cell]]) visit(cell, runs[cells[HEAP_CELL * cell + 2]], rows[at + 1], at + ROW_KEYS);
    }
  }

  /**
   * @param {Choice} choice
   * @returns {Map<number, {bytes: number, run: Run, column: number}>} by a process's first run
   */
  findPeaks({ first, last }) {
    const found = new Map();
    for (const run of this.data.runs) {
      run.peaks.forEach((bytes, at) => {
        const column = run.first + at;
        if (column >= first && column <= last && bytes > (found.get(run.firstRun)?.bytes ?? 0)) {
          found.set(run.firstRun, { bytes, run, column });
        }
      });
    }
    return found;
  }

  /**
   * Adds the metric's value within the chosen columns to each stack.
   * @param {string} name
   * @param {Choice} choice
   * @param {boolean[]} taken
   * @param {Float64Array} byStack
   */
  select(name, choice, taken, byStack) {
    const { cells, rows } = this.data;
    const { first, last } = choice;
    const [own, live] = [HEAP_VALUES.indexOf(name), HEAP_VALUES.indexOf("live")];
    const byCell = new Float64Array(this.cellCount);
    const peaks = this.findPeaks(choice);
    this.eachRow(taken, (cell, run, column, values) => {
      if (column > last) return;
      if (own < live) {
        if (column >= first) byCell[cell] += rows[values + own];
      } else if (name === "peak") {
        const peak = peaks.get(run.firstRun);
        if (peak?.run === run && column <= peak.column) byCell[cell] = rows[values + (column === peak.column ? own : live)];
      } else if (run.first + run.peaks.length > first && run.replaced > last) {
        byCell[cell] = rows[values + own];
      }
    });
    byCell.forEach((value, cell) => (byStack[cells[HEAP_CELL * cell + 1]] += value));
  }

  /**
   * @param {Run} run
   * @returns {number} the first column in which its levels no longer count
   */
  endOf(run) {
    return Math.min(run.first + run.peaks.length, run.replaced);
  }

  /**
   * @param {string} name
   * @param {boolean[]} taken
   * @returns {Float64Array} what each column gives when it is chosen alone; for the peak, what is live
   */
  byColumn(name, taken) {
    const { rows } = this.data;
    const own = HEAP_VALUES.indexOf(name === "peak" ? "live" : name);
    const sums = new Float64Array(this.columns + 1);
    const levels = new Float64Array(this.cellCount);
    const isLevel = Heap.isLevel(name);
    this.eachRow(taken, (cell, run, column, values) => {
      if (!isLevel) {
        sums[column] += rows[values + own];
      } else if (column < this.endOf(run)) {
        sums[column] += rows[values + own] - levels[cell];
        sums[this.endOf(run)] -= rows[values + own] - levels[cell];
        levels[cell] = rows[values + own];
      }
    });
    for (let column = 1; isLevel && column < this.columns; column++) sums[column] += sums[column - 1];
    return sums.subarray(0, this.columns);
  }

  /**
   * @param {boolean[]} taken
   * @returns {Float64Array} by column, of the processes that have such a source; 0 where unknown
   */
  resident(taken) {
    const runs = /** @type {Set<Run>} */ (new Set());
    const sums = new Float64Array(this.columns);
    this.eachRow(taken, (_, run) => runs.add(run));
    for (const run of runs) {
      for (let column = run.first; column < this.endOf(run); column++) sums[column] += run.resident[column - run.first];
    }
    return sums;
  }
}
