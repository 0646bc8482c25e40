// The command that gives a view's numbers.
"use strict";
/* global isLevel */
/* exported commandFor, FACET_FLAGS */

const FACET_FLAGS = /** @type {Record<string, string>} */ ({
  host: "--host",
  service: "--process",
  process: "--process",
  name: "--thread",
  thread: "--thread",
  request: "--request",
  label: "--label",
});

/**
 * Characters that a terminal would act on, or that reorder text, are written as escapes.
 * @param {string} word
 */
function shellWord(word) {
  if (/^[\w./:=+@-]+$/.test(word)) return word;
  const escaped = (/** @type {string} */ text) =>
    [...new TextEncoder().encode(text)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `'${word.replaceAll("'", "'\\''").replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, (text) => `'$'${escaped(text)}''`)}'`;
}

/** @param {number} ns */
function durationWord(ns) {
  const [size, unit] = /** @type {[number, string][]} */ ([
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
  ]).find(([least]) => ns >= least) ?? [1, "ns"];
  return `${ns / size}${unit}`;
}

/**
 * @param {Model} model
 * @param {View} view
 * @returns {string[][]} flags and their values
 */
function filterOptions(model, { filters }) {
  const options = /** @type {Map<string, string[]>} */ (new Map());
  const literal = (/** @type {string} */ text) => text.replace(/[\\*?[]/g, "\\$&");
  for (const [key, text] of filters) {
    const [kind] = key.split(".");
    const value = model.data.values.find((known, at) => known.text === text && model.keyOf(at) === key);
    const flag = FACET_FLAGS[kind];
    // A single process or thread is narrower than any name, and so replaces it.
    if (kind === "label") options.set(key, [flag, `${key.slice("label.".length)}=${literal(text)}`]);
    else if (value?.thread) options.set(flag, [flag, value.thread]);
    else if (!options.has(flag)) options.set(flag, [flag, literal(text)]);
    if (value?.process) options.set("--process", ["--process", value.process]);
  }
  return [...options.values()];
}

/**
 * @param {Model} model
 * @param {View} view
 * @returns {{text: string, note: string}} the note says how far it agrees with the page
 */
function commandFor(model, view) {
  const { edges, options, paths, sides } = model.data;
  const timeAt = (/** @type {number} */ edge) => new Date(edges[edge]).toISOString().replace(".000", "");
  const own = /** @type {string[][]} */ (
    [
      view.metric !== "cpu" && ["--metric", view.metric],
      view.first > 0 && ["--since", timeAt(view.first)],
      view.last < model.columns - 1 && ["--until", timeAt(view.last + 1)],
      ...filterOptions(model, view),
      view.slowerNs && !isLevel(view.metric) && ["--slower-than", durationWord(view.slowerNs)],
      !view.hidesIdle && model.canHideIdle(view) && ["--keep-idle"],
      view.sortsByTotal && !sides && ["--sort", "total"],
    ].filter(Boolean)
  );
  // Two values of one option would be alternatives, so the view's replaces the page's.
  const subjectOf = (/** @type {string[]} */ [flag, value]) =>
    flag === "--label" ? value.split("=")[0] : flag;
  const kept = options.filter((option) => !own.some((other) => subjectOf(other) === subjectOf(option)));
  const words = [
    "tickprof",
    sides ? "diff" : "report",
    ...kept.flat(),
    ...own.flat(),
    ...paths.map((path) => (/^-./.test(path) ? `./${path}` : path)),
  ];
  // These are judged anew within a narrower view.
  const isRelative =
    (model.data.hasDividedTime && ["cpu", "wall"].includes(view.metric)) ||
    kept.some(([flag, value]) => flag === "--no-idle" || (flag === "--slower-than" && /^p/i.test(value)));
  const isNarrowed = view.filters.size > 0 || view.last - view.first < model.columns - 1;
  const isFolded = model.tableOf(view).foldedStacks > 0 && model.foldedValue > 0;
  const exactly = isFolded ? "The same total, with nothing folded:" : "The same numbers:";
  return {
    text: words.map(shellWord).join(" "),
    note: isRelative && isNarrowed ? "Nearly the same numbers:" : exactly,
  };
}
