// Formatting, and small helpers for the document.
"use strict";
/* exported formatTime, formatValue, formatAmount, formatBytes, formatShare, formatCount, formatClock,
   formatRange, element, make, makeButton, fitCanvas, themeValue, showTooltip */

const COUNTS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} us */
function formatTime(us) {
  const units = /** @type {[number, number, string][]} */ ([
    [36e9, 3600e6, "h"],
    [1e9, 60e6, "min"],
    [1e6, 1e6, "s"],
    [1e3, 1e3, "ms"],
  ]);
  const [, size, unit] = units.find(([least]) => us >= least) ?? [0, 1, "µs"];
  return `${Number((us / size).toPrecision(3))} ${unit}`;
}

/** @param {number} value */
function formatBytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${Number((value / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {number} count
 * @param {string} [noun] in the singular
 */
function formatCount(count, noun) {
  const number = COUNTS.format(count);
  return noun ? `${number} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}` : number;
}

/**
 * @param {number} value in microseconds, if the metric is a time
 * @param {Metric} metric
 */
function formatValue(value, { unit }) {
  if (unit === "nanoseconds") return formatTime(value);
  return unit === "bytes" ? formatBytes(value) : formatCount(value);
}

/**
 * @param {number} value
 * @param {Metric} metric
 */
function formatAmount(value, metric) {
  return `${formatValue(value, metric)} ${metric.unit === "count" ? "" : "of "}${metric.noun}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @param {boolean} signed
 */
function formatShare(part, whole, signed = false) {
  const share = ((100 * part) / whole || 0).toFixed(1).replace("-0.0", "0.0");
  return signed ? `${Number(share) > 0 ? "+" : ""}${share}` : `${share}%`;
}

/**
 * @param {number} ms since the epoch
 * @returns {{date: string, time: string, zone: string}} in the reader's zone
 */
function formatClock(ms) {
  const offset = -new Date(ms).getTimezoneOffset();
  const [date, time] = new Date(ms + offset * 60e3).toISOString().slice(0, -1).split("T");
  const hours = new Date(Math.abs(offset) * 60e3).toISOString().slice(11, 16);
  return {
    date,
    time: time.replace(/(\.000|0{1,2})$/, ""),
    zone: offset ? `UTC${offset > 0 ? "+" : "-"}${hours}` : "UTC",
  };
}

/**
 * @param {number} fromMs
 * @param {number} toMs
 */
function formatRange(fromMs, toMs) {
  const [from, to] = [formatClock(fromMs), formatClock(toMs)];
  const start = `${from.date} ${from.time}${from.zone === to.zone ? "" : ` ${from.zone}`}`;
  return `${start} to ${from.date === to.date ? "" : `${to.date} `}${to.time} ${to.zone}`;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string} className
 * @param {...(string | Node)} children strings become text, and never markup
 * @returns {HTMLElementTagNameMap[T]}
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {() => void} onClick
 */
function makeButton(text, onClick) {
  return Object.assign(make("button", "", text), { type: "button", onclick: onClick });
}

/** @param {string} name of a CSS variable */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * Clears the canvas, and makes it sharp at its present size.
 * @param {HTMLCanvasElement} canvas
 */
function fitCanvas(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/**
 * @param {string[]} lines none hides it
 * @param {MouseEvent} pointer
 */
function showTooltip(lines, pointer) {
  const tooltip = element("tooltip", HTMLDivElement);
  tooltip.replaceChildren(...lines.map((line) => make("div", "", line)));
  tooltip.hidden = lines.length === 0;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 8), 0)}px`;
  tooltip.style.top = `${Math.max(Math.min(pointer.clientY + 18, innerHeight - tooltip.offsetHeight - 8), 0)}px`;
}
