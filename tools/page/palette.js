// The colours of frames. A shade is a number, so that frames of one colour can be drawn together.
"use strict";
/* exported GREY, MATCH, GREW, SHRANK, SHADES, colourOf, shadeOfName */

const SHADES = 16;
// Each of these begins a run of that many shades. In a diff they go from the least change to the most.
const [GREY, MATCH, GREW, SHRANK, PROGRAM, INTERPRETED, KERNEL] = [0, 1, 2, 3, 4, 5, 6].map(
  (run) => run * SHADES,
);

/** @param {string} name */
function shadeOfName(name) {
  if (name.startsWith("[")) return GREY;
  let hash = 0;
  for (let at = 0; at < Math.min(name.length, 64); at++) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  // Names with a prefix such as "lua:" are an interpreter's.
  return (name.endsWith("_[k]") ? KERNEL : /^\w+:[^:]/.test(name) ? INTERPRETED : PROGRAM) + (hash % SHADES);
}

/**
 * @param {number} shade
 * @param {number} lightness the theme's
 */
function colourOf(shade, lightness) {
  const step = shade % SHADES;
  const [run, part, isLight] = [shade - step, step / (SHADES - 1), lightness > 50];
  if (run === GREY) return `hsl(215 10% ${lightness + (isLight ? 13 : -10)}%)`;
  if (run === MATCH) return `hsl(285 70% ${lightness + 4}%)`;
  if (run === GREW || run === SHRANK)
    return `hsl(${run === GREW ? 4 : 215} ${55 + 35 * part}% ${lightness}%)`;
  const hue = run === KERNEL ? 195 + 30 * part : run === INTERPRETED ? 140 + 45 * part : 8 + 42 * part;
  return `hsl(${hue} ${isLight ? 78 : 55}% ${lightness + ((step * 3) % 7) - 3}%)`;
}
