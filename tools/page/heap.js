// The heap's levels for a range of columns, as tools/model/heap.c works them out.
"use strict";
/* exported isLevel, addLevels, levelsByColumn */

/** @param {string} metric */
function isLevel(metric) {
  return ["live", "live-count", "peak"].includes(metric);
}

/**
 * @param {Run[]} runs
 * @param {View} view
 * @returns {Int32Array} by run: the column in which its process had its peak, or -1 if another run had it
 */
function findPeaks(runs, { first, last }) {
  const best = /** @type {Map<number, {bytes: number, run: number, column: number}>} */ (new Map());
  runs.forEach(({ firstRun, first: start, peaks }, run) => {
    peaks.forEach((bytes, at) => {
      const column = start + at;
      if (column >= first && column <= last && bytes > (best.get(firstRun)?.bytes ?? 0))
        best.set(firstRun, { bytes, run, column });
    });
  });
  const columns = new Int32Array(runs.length).fill(-1);
  for (const { run, column } of best.values()) columns[run] = column;
  return columns;
}

/**
 * @param {Data} data
 * @param {View} view whose metric is a level
 * @param {(cells: Cells | undefined, values: "a" | "b", counts: (source: Source, column: number) => boolean) => void} add
 */
function addLevels({ tables: [, , { cells }], runs, edges }, view, add) {
  const { metric, first, last } = view;
  if (metric !== "peak") {
    add(
      cells.live,
      metric === "live" ? "a" : "b",
      ({ ended, replaced }, column) => column <= last && ended > first && replaced > last,
    );
  } else if (runs) {
    const peaks = findPeaks(runs, view);
    add(cells.live, "a", ({ run }, column) => column <= peaks[run]);
    add(cells.overLive, "a", ({ run }, column) => column === peaks[run]);
  } else if (first === 0 && last === edges.length - 2) {
    add(cells.peak, "a", () => true);
  }
}

/**
 * @param {Data} data
 * @param {"a" | "b"} values
 * @param {Uint8Array} taken by source
 * @returns {Float64Array} what is live at the end of each column
 */
function levelsByColumn({ tables: [, , { cells, sources }], edges }, values, taken) {
  const sums = new Float64Array(edges.length);
  const { live } = cells;
  for (let at = 0; live && at < live.source.length; at++) {
    const { ended, replaced } = sources[live.source[at]];
    if (!taken[live.source[at]] || live.column[at] >= Math.min(ended, replaced)) continue;
    sums[live.column[at]] += live[values][at];
    sums[Math.min(ended, replaced)] -= live[values][at];
  }
  for (let column = 1; column < sums.length; column++) sums[column] += sums[column - 1];
  return sums.subarray(0, -1);
}
