// Formatting, and small helpers for the document.
"use strict";
/* exported formatValue, formatBytes, formatShare, element, fitCanvas, themeValue */

/** @param {number} us */
function formatTime(us) {
  const units = /** @type {[number, string][]} */ ([[36e9, "h"], [1e9, "min"], [1e6, "s"], [1e3, "ms"]]);
  const sizes = { h: 3600e6, min: 60e6, s: 1e6, ms: 1e3 };
  const unit = /** @type {keyof sizes | undefined} */ (units.find(([least]) => us >= least)?.[1]);
  return unit ? `${Number((us / sizes[unit]).toPrecision(3))} ${unit}` : `${Math.round(us)} µs`;
}

/**
 * @param {number} value in microseconds, if the metric is a time
 * @param {Metric} metric
 */
function formatValue(value, { unit }) {
  if (unit === "nanoseconds") return formatTime(value);
  return unit === "bytes" ? formatBytes(value) : Math.round(value).toLocaleString("en");
}

/** @param {number} value */
function formatBytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${Number((value / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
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
