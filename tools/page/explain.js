// Says what narrows a view, what was folded, and why a view is empty.
"use strict";
/* global FACET_FLAGS, formatAmount, formatCount, formatShare, formatTime, isLevel, make, makeButton */
/* exported FACET_NOUNS, narrowingsOf, explainFolding, explainEmpty */

const FACET_NOUNS = /** @type {Record<string, string>} */ ({
  host: "host",
  service: "service",
  process: "process",
  name: "thread name",
  thread: "thread",
  request: "request name",
});
const FOLDED_FACETS_SHOWN = 8;

/**
 * @param {string} key of a facet
 * @param {string} text
 */
function describeFilter(key, text) {
  return key.startsWith("label.") ? `${key.slice("label.".length)}=${text}` : `${FACET_NOUNS[key]} ${text}`;
}

/**
 * @param {Model} model
 * @param {View} view
 * @returns {{text: string, undo: Partial<View>}[]} what keeps samples out of the view
 */
function narrowingsOf(model, view) {
  const found = /** @type {{text: string, undo: Partial<View>}[]} */ ([]);
  if (view.last - view.first < model.columns - 1)
    found.push({ text: "time range", undo: { first: 0, last: model.columns - 1 } });
  for (const [key, text] of view.filters) {
    const filters = new Map([...view.filters].filter(([other]) => other !== key));
    found.push({ text: describeFilter(key, text), undo: { filters } });
  }
  if (view.slowerNs && !isLevel(view.metric))
    found.push({ text: `slower than ${formatTime(view.slowerNs / 1e3)}`, undo: { slowerNs: 0 } });
  return found;
}

/**
 * @param {Model} model
 * @param {View} view
 * @returns {string[]}
 */
function explainFolding(model, view) {
  const { foldedValues, unlistedValues, foldedStacks } = model.tableOf(view);
  const { facets, values } = model.data;
  const parts = foldedValues.slice(0, FOLDED_FACETS_SHOWN).map(([other, count]) => {
    const { kind, key } = facets[values[other].facet];
    return kind === "label"
      ? `${formatCount(count, "value")} of ${key} (--label ${key}=VALUE)`
      : `${formatCount(count, FACET_NOUNS[kind])} (${FACET_FLAGS[kind]})`;
  });
  const more = foldedValues
    .slice(FOLDED_FACETS_SHOWN)
    .reduce((sum, [, count]) => sum + count, unlistedValues);
  if (more) parts.push(`${formatCount(more, "other value")} (--host, --process, --thread, --label)`);
  if (foldedStacks) {
    const share = formatShare(model.foldedValue, model.measured.total);
    parts.push(
      `${formatCount(foldedStacks, "stack")} with ${share} of this view (--focus, or a shorter range)`,
    );
  }
  if (parts.length === 0) return [];
  const effect = foldedStacks
    ? "The total is exact, but functions in [other] have too low a share."
    : "Totals are exact.";
  return [
    `To keep the page small, the rarest are folded into [other]: ${parts.join(", ")}. ${effect} A page that is made with such a filter has them again.`,
  ];
}

/**
 * @param {Model} model
 * @param {View} view
 * @returns {string | undefined} a cause that lies in the page, and not in the profile
 */
function findGap(model, view) {
  const table = model.tableOf(view);
  if (view.metric === "peak" && !model.data.runs && view.last - view.first < model.columns - 1) {
    return "With so many processes, the page has the peak only for its whole range. The command below gives it for this one.";
  }
  if (isLevel(view.metric) && view.filters.has("request")) return "What is live is not recorded by request.";
  for (const [key, text] of view.filters) {
    const isThere = table.sources.some(({ values }) =>
      values.some((value) => model.data.values[value].text === text && model.keyOf(value) === key),
    );
    if (
      !isThere &&
      (table.unlistedValues || table.foldedValues.some(([other]) => model.keyOf(other) === key))
    ) {
      return `${text} may be among what is folded into [other]. The command below finds it.`;
    }
    if (!model.data.values.some((value, at) => value.text === text && model.keyOf(at) === key))
      return `This page has no ${describeFilter(key, text)}. The link may be from another page.`;
  }
  return undefined;
}

/**
 * @param {Model} model
 * @param {View} view whose total is 0, or which lacks its chosen function
 * @param {(change: Partial<View>) => void} go
 * @returns {Node[]}
 */
function explainEmpty(model, view, go) {
  const { metric, data } = model;
  const narrowings = narrowingsOf(model, view);
  if (model.measured.total > 0) {
    const ways = [
      { text: "Show all functions", undo: { chosen: "" } },
      ...narrowings.map(({ text, undo }) => ({ text: `Remove ${text}`, undo })),
    ];
    if (model.measured.hasHiddenIdle) ways.push({ text: "Show idle threads", undo: { hidesIdle: false } });
    return [
      make(
        "p",
        "",
        data.texts.includes(view.chosen)
          ? `${view.chosen} has no ${metric.noun} in this view.`
          : `This page has no function ${view.chosen}.`,
      ),
      ...ways.map(({ text, undo }) => makeButton(text, () => go(undo))),
    ];
  }
  const ways = [
    ...narrowings.map(({ text, undo }) => ({ text: `Without ${text}`, undo, metric })),
    { text: "With idle threads", undo: { hidesIdle: false }, metric },
    ...data.metrics.map((other) => ({ text: "Another metric", undo: { metric: other.name }, metric: other })),
  ].map((way) => ({ ...way, total: model.measure({ ...view, ...way.undo }).total }));
  const where = narrowings.length
    ? `with ${narrowings.map(({ text }) => text.replace(/^time range/, "this $&")).join(" and ")}`
    : "in this profile";
  const when = view.metric.startsWith("live") ? "At the end, there" : "There";
  return [
    make(
      "p",
      "",
      findGap(model, view) ?? `${when} ${metric.unit === "count" ? "are" : "is"} no ${metric.noun} ${where}.`,
    ),
    ...ways
      .filter(({ total }) => total > 0)
      .map((way) => makeButton(`${way.text}: ${formatAmount(way.total, way.metric)}`, () => go(way.undo))),
  ];
}
