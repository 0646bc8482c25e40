// Unpacks the data that tools/view/page_json.h writes.
"use strict";
/* exported unpackData */

/**
 * @typedef {{name: string, title: string, noun: string, unit: string}} Metric
 * @typedef {{kind: string, key: string}} Facet `key` is that of a label
 * @typedef {{facet: number, text: string, isOther?: boolean, process?: string, thread?: string,
 *   first?: number}} Value
 *   `process` and `thread` are the words that the command takes for it. The names of one thread share `first`.
 * @typedef {{name: string | null, buckets: [number, number][], percentiles: [string, number][]}} Latencies
 *   Of one name or of all. A bucket is its middle, in nanoseconds, and a count.
 * @typedef {{firstRun: number, first: number, peaks: number[]}} Run
 *   `peaks` has its highest total in each column from `first` on. The runs of one process share `firstRun`.
 * @typedef {{name: string, samples: number, allowance: number}} Side
 *   `allowance` is the share that a stack may lack on this side, for unknown time and hidden frames.
 * @typedef {{name: number, module: number, file: number, line: number, isInlined: boolean,
 *   isPosition: boolean}} Place
 *   One frame as it was recorded. Its first three are among the texts. Its line is where the thread
 *   was if `isPosition`, and else where the function is defined.
 * @typedef {{isLabelled: boolean, inIdlePool: boolean, band: number, run: number, ended: number,
 *   replaced: number, values: number[], thread: number}} Source
 *   Its requests are slower than the first `band` of the latencies' edges. `run` is -1 unless it is a
 *   level of a known run, which has ended and been replaced by those columns. `thread` is the `first`
 *   of its thread's value, or -1.
 * @typedef {{source: number[], stack: number[], column: number[], a: number[], b: number[]}} Cells
 *   They are sorted by source. Time is in microseconds. By kind, `a` and `b` are:
 *   time: CPU and wall time. openWait: a count. locks: waiting and holding. alloc: bytes and blocks.
 *   live: their change in the column. overLive: bytes at the run's peak in the column, less those at
 *   its end. peak: bytes, for the whole page. resident: bytes. diff: a value, and the sum of its
 *   samples' squares in 10^-15 of the square of its side's total; the column is the side.
 * @typedef {{sources: Source[], cells: Record<string, Cells | undefined>,
 *   foldedValues: [number, number][], unlistedValues: number, foldedStacks: number}} Table
 *   `foldedValues` has each "other", and the number of values in it.
 * @typedef {{title: string, summary: string, notices: string[], metrics: Metric[], firstMetric: string,
 *   edges: number[], options: string[][], paths: string[], hasDividedTime: boolean, latencyEdges: number[],
 *   histograms: Latencies[], sides?: Side[], deviations?: number, noise?: number[], texts: string[],
 *   places: Place[], parentOf: Int32Array, placeOf: Int32Array, facets: Facet[], values: Value[],
 *   code: Record<number, {isNewer: boolean, lines: Record<number, string>} | undefined>,
 *   tables: Table[], runs?: Run[]}} Data
 *   `edges` are those of the columns, in milliseconds since the epoch. `parentOf` and `placeOf` are by
 *   stack, and stack 0 is the root. `noise` has two for each text: diff's, for self and total shares.
 *   `hasDividedTime`: the stacks of brief processes are estimated from those of their like.
 *   The tables are those of time or a diff, of locks, and of the heap.
 */

/** @param {number[]} steps */
function addUpSteps(steps) {
  for (let at = 1; at < steps.length; at++) steps[at] += steps[at - 1];
}

/**
 * @param {number[]} packed
 * @param {Data} data
 * @returns {Source}
 */
function unpackSource([isLabelled, inIdlePool, band, run, ended, replaced, ...values], data) {
  const thread = values.map((value) => data.values[value].first).find((first) => first !== undefined) ?? -1;
  return {
    isLabelled: isLabelled > 0,
    inIdlePool: inIdlePool > 0,
    band,
    run: run - 1,
    ended,
    replaced,
    values,
    thread,
  };
}

/**
 * @param {string} base64
 * @returns {Promise<Data>}
 */
async function unpackData(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const data = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
  const { stacks, frames } = data;

  data.parentOf = Int32Array.from({ length: stacks.length / 2 }, (_, stack) => stack - stacks[2 * stack]);
  data.placeOf = Int32Array.from({ length: stacks.length / 2 }, (_, stack) => stacks[2 * stack + 1]);
  data.places = Array.from({ length: frames.length / 5 }, (_, place) => {
    const [name, module, file, line, flags] = frames.slice(5 * place, 5 * place + 5);
    return { name, module, file, line, isInlined: (flags & 1) > 0, isPosition: (flags & 2) > 0 };
  });
  for (const table of data.tables) {
    table.sources = table.sources.map((/** @type {number[]} */ source) => unpackSource(source, data));
    for (const { source, stack, column } of Object.values(table.cells))
      [source, stack, column].forEach(addUpSteps);
  }
  return data;
}
