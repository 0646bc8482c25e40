// Says what the view's numbers are: their total, what is missing from them, and the command for them.
"use strict";
/* global commandFor, element, explainFolding, formatAmount, formatRange, formatShare, isLevel, make */
/* exported showStatus */

/**
 * @param {Model} model
 * @param {View} view
 * @returns {string | false} what the total means, where its name does not say
 */
function qualifyTotal(model, view) {
  if (!isLevel(view.metric)) return model.measured.hasHiddenIdle && "without idle threads";
  const { sources } = model.tableOf(view);
  const counted = sources.filter((_, source) => model.measured.bySource[source] !== 0);
  if (view.metric !== "peak")
    return (
      counted.some(({ ended }) => ended <= view.last) && "a process that has ended counts as it was then"
    );
  const processes = counted.flatMap(({ values }) =>
    values.filter((value) => model.keyOf(value) === "process"),
  );
  return new Set(processes).size > 1 && "the sum of each process's own peak";
}

/**
 * @param {Model} model
 * @param {View} view
 * @param {Uint8Array | null} matches by name
 * @param {string} searchError
 */
function showStatus(model, view, matches, searchError) {
  const { data } = model;
  const { total } = model.measured;
  const matching = matches ? model.valueIn(matches) : 0;
  const parts = [
    `${formatAmount(total, model.metric)}${data.sides ? ` in ${"AB"[view.side]}` : ""}`,
    !data.sides && formatRange(data.edges[view.first], data.edges[view.last + 1]),
    !data.sides && qualifyTotal(model, view),
    matches &&
      (matching > 0
        ? `${formatShare(matching, total)} matches the search`
        : "no function in this view matches the search"),
    searchError && `the pattern is not valid: ${searchError}`,
  ];
  const notices = [...explainFolding(model, view), ...data.notices];
  const command = commandFor(model, view);
  element("status", HTMLSpanElement).textContent = parts.filter(Boolean).join(" · ");
  element("status", HTMLSpanElement).dataset.total = String(total);
  element("notices", HTMLUListElement).replaceChildren(...notices.map((text) => make("li", "", text)));
  element("notices", HTMLUListElement).hidden = notices.length === 0;
  element("command-note", HTMLSpanElement).textContent = command.note;
  element("command", HTMLElement).textContent = command.text;
}
