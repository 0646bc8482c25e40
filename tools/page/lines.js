// Where a frame or a function is in the source, and a function's hot lines.
"use strict";
/* global element, fileName, formatShare, formatValue, make, makeName */
/* exported describeFrame, showFunction */

const LINES_SHOWN = 30;

/**
 * @param {Data} data
 * @param {Place} place
 * @returns {string} such as "libshop.so, cart.cc:41, inlined"
 */
function describePlace({ texts }, { module, file, line, isInlined }) {
  return [
    fileName(texts[module]),
    texts[file] && `${texts[file]}${line ? `:${line}` : ""}`,
    isInlined && "inlined",
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * @param {Frame} frame
 * @returns {string[]} its name, its figures, and the line at which it has most
 */
function describeFrame(frame) {
  const { model, parent, change } = frame;
  const { metric, data } = model;
  const lines = [
    frame.text,
    `${formatValue(frame.total, metric)}, ${formatShare(frame.total, model.measured.total)} of all`,
  ];
  if (parent) lines.push(`${formatShare(frame.total, parent.total)} of its parent`);
  if (change) {
    const [before, after] = change.shares.map((share) => formatShare(share, 1));
    const verdict = Math.abs(change.change) > change.noise ? "beyond" : "within";
    lines.push(
      `${formatShare(change.change, 1, true)} points from A (${before}) to B (${after}), ${verdict} the noise of ${(100 * change.noise).toFixed(1)}`,
    );
  } else if (!frame.kind.showsCallers) {
    lines.push(`self ${formatValue(frame.sum(model.sums.self), metric)}`);
  }
  const nodes = new Set(Array.from(frame.nodes));
  const places = model.placesOf((node) => nodes.has(node));
  const where = places.length > 0 ? describePlace(data, places[0].place) : "";
  return where ? [...lines, `${where}${places.length > 1 ? ` and ${places.length - 1} more` : ""}`] : lines;
}

/**
 * @param {Data} data
 * @param {{place: Place, self: number, total: number}} line
 * @param {number} whole
 */
function makeLine({ texts, code }, { place, self, total }, whole) {
  const text = code[place.file]?.lines[place.line] ?? "";
  const shares = [self, total].map((value) => make("td", "", formatShare(value, whole)));
  const row = make(
    "tr",
    "",
    ...shares,
    make(
      "td",
      "",
      make("span", "faint", `${fileName(texts[place.file])}:${place.line}`),
      " ",
      make("code", "", text),
    ),
  );
  row.title = `${texts[place.file]}:${place.line}\n${text}`;
  return row;
}

/**
 * Fills the panel of the chosen function. Its lines' shares are of its own total, as in annotate.
 * @param {Model} model
 * @param {number} name
 */
function showFunction(model, name) {
  const { data, metric, rows, measured } = model;
  const places = model.placesOf((node) => model.nameOf[node] === name);
  const lines = places.filter(({ place }) => place.isPosition && place.line > 0).slice(0, LINES_SHOWN);
  const amounts = (/** @type {Sums} */ { total, self }, /** @type {number} */ whole) =>
    Object.entries({ total, self })
      .map(
        ([part, values]) =>
          `${part} ${formatValue(values[name], metric)} (${formatShare(values[name], whole)})`,
      )
      .join(", ");
  const sides = model.sides?.map(
    ({ rows: own, values }, side) => `${"AB"[side]}: ${amounts(own, values.total[0])}`,
  );
  const facts = [
    ...(sides ?? [amounts(rows, measured.total).replace("total", "Total")]),
    places.length > 0 &&
      describePlace(data, { ...places[0].place, line: lines.length ? 0 : places[0].place.line }),
    lines.length === 0 &&
      !data.sides &&
      !data.texts[name].startsWith("[") &&
      "Hot lines need native stacks and debug information.",
    lines.some(({ place }) => data.code[place.file]?.isNewer) &&
      "The source is newer than the profile, so its lines may have moved.",
  ];
  element("function-name", HTMLHeadingElement).replaceChildren(makeName(data.texts[name]));
  element("function-name", HTMLHeadingElement).title = data.texts[name];
  element("function-facts", HTMLParagraphElement).textContent = facts.filter(Boolean).join("\n");
  element("lines-table", HTMLTableElement).hidden = lines.length === 0;
  element("lines", HTMLTableSectionElement).replaceChildren(
    ...lines.map((line) => makeLine(data, line, rows.total[name])),
  );
}
