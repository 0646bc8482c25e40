// The controls, and what each of them changes.
"use strict";
/* global Heap, Model, Graph, Timeline, FunctionTable, element, formatShare */

const CHOICES_MAX = 300;
const HINT = "Click a frame to zoom. Arrow keys move, Enter zooms, Esc resets, / searches.";

const data = /** @type {Data} */ (JSON.parse(element("data", HTMLScriptElement).text));
const model = new Model(data);
const search = element("search", HTMLInputElement);
const hideIdle = element("idle", HTMLInputElement);
const slower = element("slower", HTMLSelectElement);
const timeline = new Timeline(model, () => refresh(true));
const graph = new Graph(data.names, model.root(false), describe);
const table = new FunctionTable(model, (name) => {
  search.value = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  highlight();
});

/** @param {string} group */
function chosen(group) {
  return /** @type {HTMLInputElement} */ (document.querySelector(`[name=${group}]:checked`)).value;
}

/**
 * Fills a menu with what the sources offer, and returns its test of a source.
 * @param {string} id
 * @param {string} everything
 * @param {(source: Source) => string[]} offers each kind of choice in its own place
 * @returns {(source: Source) => boolean}
 */
function makeMenu(id, everything, offers) {
  const menu = element(id, HTMLSelectElement);
  const kinds = /** @type {Set<string>[]} */ ([]);
  for (const source of data.sources) offers(source).forEach((text, at) => (kinds[at] ??= new Set()).add(text));
  const texts = kinds.flatMap((kind) => [...kind].sort().slice(0, CHOICES_MAX));
  menu.append(...[everything, ...new Set(texts)].map((text) => new Option(text, text)));
  menu.hidden = texts.length === 0;
  menu.addEventListener("change", () => refresh(true));
  return (source) => menu.selectedIndex === 0 || offers(source).includes(menu.value);
}

const takesThread = makeMenu("thread", "All threads", ({ service, pid, thread, tid }) => [
  `process ${service} (${pid})`,
  `threads named ${thread}`,
  `${thread} (${tid})`,
]);
const takesLabel = makeMenu("label", "All labels", ({ labels }) =>
  Object.entries({ ...labels[0], ...labels[1] }).map(([key, value]) => `${key}=${value}`),
);

/**
 * @param {Frame | null} frame
 * @param {MouseEvent | null} pointer
 */
function describe(frame, pointer) {
  const tooltip = element("tooltip", HTMLDivElement);
  const whole = model.total[0];
  const lines = [];
  if (frame) {
    lines.push(data.names[frame.name], `${model.format(frame.total)}, ${formatShare(frame.total, whole)} of all`);
    if (frame.parent) lines.push(`${formatShare(frame.total, frame.parent.total)} of its parent`);
    if (data.diff) lines.push(`${formatShare(graph.diffSign * (frame.total - frame.other), whole, true)} points from A to B`);
    else if (!model.upward) lines.push(`self ${model.format(model.self[frame.stack])}`);
  }
  element("details", HTMLElement).textContent = frame ? lines.join(" · ") : HINT;
  tooltip.textContent = lines.join("\n");
  tooltip.hidden = !frame || !pointer;
  if (!pointer) return;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 8), 0)}px`;
  tooltip.style.top = `${Math.min(pointer.clientY + 18, innerHeight - tooltip.offsetHeight - 8)}px`;
}

/**
 * A name matches if it holds the text as typed, or as a regular expression.
 * @param {string} text
 */
function findNames(text) {
  let pattern = /** @type {RegExp | null} */ (null);
  try {
    pattern = /^\[.*\]$/.test(text) ? null : new RegExp(text, "i");
  } catch {
    // Half-typed expressions, and names such as "operator++", are only text.
  }
  return data.names.map((name) => name.toLowerCase().includes(text.toLowerCase()) || Boolean(pattern?.test(name)));
}

function highlight() {
  const matches = search.value ? findNames(search.value) : null;
  const whole = model.total[0];
  const parts = [`${model.format(whole)} ${model.metric.unit === "count" ? "" : "of "}${model.metric.noun}`];
  if (data.diff) parts.push("red grew from A to B, blue shrank");
  else parts.push(`${timeline.timeAt(timeline.first)} to ${timeline.timeAt(timeline.last + 1)}`);
  if (matches) parts.push(`${formatShare(model.timeIn(matches), whole)} matches the search`);
  element("status", HTMLParagraphElement).textContent = parts.join(" · ");
  graph.matches = table.matches = matches;
  graph.draw();
  table.draw();
}

/** @param {boolean} keepZoom */
function refresh(keepZoom) {
  const side = Number(chosen("side") === "after");
  const hidesIdle = hideIdle.checked && element("thread", HTMLSelectElement).selectedIndex === 0;
  // A level is not divided by request.
  slower.disabled = Heap.isLevel(chosen("metric"));
  if (slower.disabled) slower.selectedIndex = 0;
  model.select({
    metric: data.metrics.findIndex(({ name }) => name === chosen("metric")),
    first: data.diff ? side : timeline.first,
    last: data.diff ? side : timeline.last,
    hidesIdle,
    tier: slower.selectedIndex,
    takes: (source) => takesThread(source) && takesLabel(source),
  });
  graph.diffSign = table.diffSign = data.diff ? 2 * side - 1 : 0;
  graph.show(model.root(chosen("direction") === "up"), keepZoom);
  table.rows = model.rows();
  timeline.draw();
  highlight();
  describe(null, null);
}

function reset() {
  search.value = "";
  timeline.selectAll();
  for (const id of ["thread", "label", "slower"]) element(id, HTMLSelectElement).selectedIndex = 0;
  refresh(false);
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  graph.draw();
  timeline.draw();
}

/** @param {string} group */
function chooseNext(group) {
  const buttons = /** @type {HTMLInputElement[]} */ (Array.from(document.getElementsByName(group)));
  buttons[(buttons.findIndex((button) => button.checked) + 1) % buttons.length].click();
}

/** @type {Record<string, () => void>} */
const shortcuts = {
  "/": () => search.focus(),
  b: () => chooseNext("direction"),
  c: () => chooseNext("metric"),
  t: () => setTheme(document.documentElement.dataset.theme !== "dark"),
  Escape: reset,
};

document.addEventListener("keydown", (event) => {
  const typing = event.target === search || event.target instanceof HTMLSelectElement;
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && event.key !== "Escape")) return;
  if (!Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
  if (event.key === "Escape") graph.canvas.focus();
});
for (const id of ["metric", "side", "idle", "slower", "direction"]) {
  element(id, HTMLElement).addEventListener("change", () => refresh(id !== "direction"));
}
search.addEventListener("input", highlight);
element("reset", HTMLButtonElement).addEventListener("click", reset);
element("theme", HTMLButtonElement).addEventListener("click", shortcuts.t);

document.title = `${data.title} - tickprof`;
element("title", HTMLHeadingElement).textContent = data.title;
element("summary", HTMLPreElement).textContent = data.summary;
for (const { name, title } of data.metrics) {
  const button = Object.assign(document.createElement("input"), { type: "radio", name: "metric", value: name, checked: name === data.firstMetric });
  const label = element("metric", HTMLFieldSetElement).appendChild(document.createElement("label"));
  label.append(button, title[0].toUpperCase() + title.slice(1));
}
slower.append(new Option("All samples"), ...data.tiers.map((name) => new Option(`Requests slower than ${name}`, name)));
slower.hidden = data.tiers.length === 0;
const notices = element("notices", HTMLUListElement);
for (const text of data.notices) notices.appendChild(document.createElement("li")).textContent = text;
notices.hidden = data.notices.length === 0;
element("idle-choice", HTMLLabelElement).hidden = !data.sources.some((source) => source.idle);
element("side", HTMLFieldSetElement).hidden = !data.diff;
timeline.canvas.hidden = data.diff;
timeline.canvas.classList.toggle("with-memory", Boolean(data.heap));
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
refresh(false);
graph.canvas.focus();
