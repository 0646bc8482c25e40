// The flame graph. Only frames that are wide enough to see are ever made or drawn.
"use strict";
/* global element, fitCanvas, themeValue */
/* exported Graph */

const ROW_HEIGHT = 19;
const NARROWEST_FRAME = 0.6;
const NARROWEST_TEXT = 28;

/** @typedef {{frame: Frame, x: number, width: number}} Box */

class Graph {
  /**
   * @param {string[]} names
   * @param {Frame} root
   * @param {(frame: Frame | null, pointer: MouseEvent | null) => void} onPoint
   */
  constructor(names, root, onPoint) {
    this.names = names;
    this.onPoint = onPoint;
    this.canvas = element("graph", HTMLCanvasElement);
    this.scroller = element("scroller", HTMLDivElement);
    this.zoomed = root;
    this.cursor = /** @type {Frame | null} */ (null);
    this.matches = /** @type {boolean[] | null} */ (null);
    /** In a diff, 1 if a frame's own time is B's, and -1 if A's. */
    this.diffSign = 0;
    this.rows = /** @type {Box[][]} */ ([]);

    this.canvas.addEventListener("mousemove", (event) => onPoint(this.frameAt(event), event));
    this.canvas.addEventListener("mouseleave", () => onPoint(null, null));
    this.canvas.addEventListener("click", (event) => this.zoom(this.frameAt(event)));
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  /**
   * Shows another tree, zoomed in on the same path as far as that goes.
   * @param {Frame} root
   * @param {boolean} keepZoom
   */
  show(root, keepZoom) {
    const path = [];
    for (let frame = this.zoomed; keepZoom && frame.parent; frame = frame.parent) path.push(frame.name);
    this.zoomed = root;
    for (const name of path.reverse()) {
      const child = this.zoomed.children.find((frame) => frame.name === name);
      if (!child) break;
      this.zoomed = child;
    }
    this.cursor = null;
    this.layOut();
  }

  /** @param {Frame | null} frame */
  zoom(frame) {
    if (!frame) return;
    this.zoomed = this.cursor = frame;
    this.layOut();
    this.onPoint(frame, null);
  }

  layOut() {
    const whole = this.canvas.clientWidth;
    const scale = whole / this.zoomed.total;
    this.rows = [];
    for (let frame = /** @type {Frame | null} */ (this.zoomed); frame; frame = frame.parent) {
      this.rows[frame.depth] = [{ frame, x: 0, width: whole }];
    }
    for (let row = this.rows[this.zoomed.depth]; row.length > 0; row = this.rows[this.rows.length - 1]) {
      const next = [];
      for (const box of row) {
        let { x } = box;
        for (const frame of box.frame.children) {
          const width = frame.total * scale;
          if (width < NARROWEST_FRAME) break;
          next.push({ frame, x, width });
          x += width;
        }
      }
      this.rows.push(next);
    }
    const overflow = this.rows.length * ROW_HEIGHT - this.canvas.clientHeight;
    element("spacer", HTMLDivElement).style.height = `${Math.max(overflow, 0)}px`;
    this.draw();
  }

  /**
   * @param {Frame} frame
   * @param {number} lightness
   */
  colour(frame, lightness) {
    const name = this.names[frame.name];
    const grey = `hsl(215 10% ${lightness + (lightness > 50 ? 13 : -10)}%)`;
    if (this.matches) return this.matches[frame.name] ? `hsl(285 70% ${lightness + 4}%)` : grey;
    if (this.diffSign) {
      const change = (this.diffSign * (frame.total - frame.other)) / Math.max(frame.total, frame.other);
      const strength = Math.min(2 * Math.abs(change), 1);
      return strength > 0.04 ? `hsl(${change > 0 ? 4 : 215} ${15 + 70 * strength}% ${lightness}%)` : grey;
    }
    if (name.startsWith("[") || frame.depth === 0) return grey;
    let hash = 0;
    for (let at = 0; at < Math.min(name.length, 64); at++) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
    // Names with a prefix such as "lua:" are an interpreter's.
    const ownHue = /^\w+:[^:]/.test(name) ? 140 + (hash % 45) : 8 + (hash % 42);
    const hue = name.endsWith("_[k]") ? 195 + (hash % 30) : ownHue;
    return `hsl(${hue} ${lightness > 50 ? 78 : 55}% ${lightness + (hash % 7) - 3}%)`;
  }

  draw() {
    const context = fitCanvas(this.canvas);
    const [ink, lightness] = [themeValue("--ink"), Number(themeValue("--lightness"))];
    const top = this.scroller.scrollTop;
    const first = Math.floor(top / ROW_HEIGHT);
    for (const row of this.rows.slice(first, first + this.canvas.clientHeight / ROW_HEIGHT + 2)) {
      for (const { frame, x, width } of row) {
        const y = frame.depth * ROW_HEIGHT - top;
        context.globalAlpha = frame.depth < this.zoomed.depth ? 0.55 : 1;
        context.fillStyle = this.colour(frame, lightness);
        context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
        context.fillStyle = context.strokeStyle = ink;
        if (frame === this.cursor) context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
        if (width >= NARROWEST_TEXT) {
          context.fillText(shorten(context, this.names[frame.name], width - 8), x + 4, y + ROW_HEIGHT / 2);
        }
      }
    }
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)] ?? [];
    return row.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.frame ?? null;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const frame = this.cursor ?? this.zoomed;
    const row = (this.rows[frame.depth] ?? []).map((box) => box.frame);
    const below = this.rows[frame.depth + 1] ?? [];
    /** @type {Record<string, Frame | null | undefined>} */
    const targets = {
      ArrowUp: frame.parent,
      ArrowDown: below.find((box) => box.frame.parent === frame)?.frame,
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
      Enter: frame,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.cursor = targets[event.key] ?? frame;
    const y = this.cursor.depth * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT - this.canvas.clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, lowest), y);
    this.onPoint(this.cursor, null);
    if (event.key === "Enter") this.zoom(frame);
    else this.draw();
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function shorten(context, text, width) {
  let shown = text;
  for (let length = text.length, needed; length > 0 && (needed = context.measureText(shown).width) > width; ) {
    length = Math.min(length - 1, Math.floor((length * width) / needed));
    shown = `${text.slice(0, length)}…`;
  }
  return shown;
}
