// Finds the pools of idle threads within a view, as tools/model/idle.c does.
"use strict";
/* exported leaveOutIdle */

const IDLE_PARTS = 500;
const LOCKING_DEPTH = 6;

/**
 * @typedef {{cpu: number, wall: number, isExempt: boolean, waits: Map<number, number> | null}} Activity
 *   `waits` is its wall time by stack, if it may be idle.
 */

/**
 * @param {Data} data
 * @param {number} innermost a stack
 */
function waitsForLock({ texts, places, placeOf, parentOf }, innermost) {
  for (let depth = 0, stack = innermost; stack && depth < LOCKING_DEPTH; depth++, stack = parentOf[stack]) {
    if (/pthread_mutex_lock|pthread_rwlock_/.test(texts[places[placeOf[stack]].name])) return true;
  }
  return false;
}

/**
 * @param {Table} table
 * @param {Cells} cells
 * @param {View} view
 * @param {Uint8Array} taken by source
 * @returns {Map<number, Activity>} by thread; those that are folded share the key -1
 */
function measureThreads({ sources, cells: { openWait } }, cells, { first, last }, taken) {
  const threads = /** @type {Map<number, Activity>} */ (new Map());
  const bySource = sources.map(({ thread }) => {
    if (!threads.has(thread)) threads.set(thread, { cpu: 0, wall: 0, isExempt: thread < 0, waits: null });
    return /** @type {Activity} */ (threads.get(thread));
  });
  const isInside = (/** @type {number} */ at) =>
    taken[cells.source[at]] && cells.column[at] >= first && cells.column[at] <= last;

  for (let at = 0; at < cells.source.length; at++) {
    if (!isInside(at)) continue;
    const activity = bySource[cells.source[at]];
    activity.cpu += cells.a[at];
    activity.wall += cells.b[at];
    activity.isExempt ||= sources[cells.source[at]].isLabelled;
  }
  openWait?.source.forEach(
    (source, at) =>
      (bySource[source].isExempt ||= openWait.column[at] >= first && openWait.column[at] <= last),
  );
  for (const activity of threads.values()) {
    if (!activity.isExempt && activity.cpu < activity.wall / IDLE_PARTS) activity.waits = new Map();
  }
  const hasCandidates = bySource.some(({ waits }) => waits);
  for (let at = 0; hasCandidates && at < cells.source.length; at++) {
    const { waits } = bySource[cells.source[at]];
    if (waits && isInside(at)) waits.set(cells.stack[at], (waits.get(cells.stack[at]) ?? 0) + cells.b[at]);
  }
  return threads;
}

/**
 * Folded threads cannot be told apart, so they keep the verdict that they got for the whole page.
 * @param {Data} data
 * @param {View} view
 * @param {Uint8Array} taken by source; those of idle pools are cleared
 * @returns {boolean} whether any was
 */
function leaveOutIdle(data, view, taken) {
  const table = data.tables[0];
  if (!table.cells.time) return false;
  const isFolded =
    table.unlistedValues > 0 ||
    table.foldedValues.some(([other]) => data.facets[data.values[other].facet].kind === "thread");
  const mainWaits = /** @type {Map<number, number>} */ (new Map());
  const waiters = /** @type {Map<number, number>} */ (new Map());
  let isAnyBusy = false;

  for (const [thread, { cpu, wall, waits }] of measureThreads(table, table.cells.time, view, taken)) {
    const stack = waits && [...waits].reduce((most, wait) => (wait[1] > most[1] ? wait : most))[0];
    if (stack === null || waitsForLock(data, stack)) {
      isAnyBusy ||= cpu + wall > 0 && (thread >= 0 || isFolded);
    } else {
      mainWaits.set(thread, stack);
      waiters.set(stack, (waiters.get(stack) ?? 0) + 1);
    }
  }
  let hasHidden = false;
  table.sources.forEach(({ thread, inIdlePool }, source) => {
    const isPooled = (waiters.get(mainWaits.get(thread) ?? -1) ?? 0) > 1;
    const wasPooled = isFolded && inIdlePool && (thread < 0 || mainWaits.has(thread));
    if (!isAnyBusy || !taken[source] || !(isPooled || wasPooled)) return;
    taken[source] = 0;
    hasHidden = true;
  });
  return hasHidden;
}
