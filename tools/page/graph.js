// A flame graph. Only frames that are wide enough to see are ever made or drawn.
"use strict";
/* global GREY, MATCH, GREW, SHRANK, SHADES, colourOf, shadeOfName, fitCanvas, shortenName, themeValue */
/* exported Graph */

const ROW_HEIGHT = 19;
const NARROWEST_FRAME = 1;
const NARROWEST_TEXT = 28;
/** After a zoom, so many rows past the zoomed frame are in sight if they fit. */
const ROWS_AFTER_ZOOM = 6;

/**
 * @typedef {{frame: Frame, x: number, width: number}} Box
 * @typedef {{hover: (frame: Frame | null, pointer: MouseEvent) => void, select: (frame: Frame) => void,
 *   zoom: (frame: Frame, gesture?: string) => void, choose: (frame: Frame, gesture?: string) => void}} GraphActions
 */

class Graph {
  /**
   * @param {HTMLCanvasElement} canvas in a scroller, and followed by what gives that its height
   * @param {boolean} growsUp its root is at the bottom
   * @param {GraphActions} actions
   */
  constructor(canvas, growsUp, actions) {
    this.canvas = canvas;
    this.growsUp = growsUp;
    this.actions = actions;
    this.scroller = /** @type {HTMLElement} */ (canvas.parentElement);
    this.zoomed = /** @type {Frame | null} */ (null);
    this.cursor = /** @type {Frame | null} */ (null);
    this.hovered = /** @type {Frame | null} */ (null);
    this.clicked = { name: -1, gesture: "" };
    /** How far it was scrolled when it left each zoom. */
    this.scrolls = /** @type {Map<string, number>} */ (new Map());
    this.matches = /** @type {Uint8Array | null} */ (null);
    this.rows = /** @type {Box[][]} */ ([]);
    this.shades = /** @type {Record<number, number | undefined>} */ ({});

    canvas.addEventListener("mousemove", (event) =>
      actions.hover((this.hovered = this.frameAt(event)), event),
    );
    canvas.addEventListener("mouseleave", (event) => actions.hover((this.hovered = null), event));
    canvas.addEventListener("click", (event) => this.onClick(event));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => {
      this.layOut(this.growsUp ? 0 : this.scrolled);
      this.draw();
    }).observe(this.scroller);
  }

  /** How far it is scrolled from its root, in pixels. */
  get scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    return this.growsUp ? scrollHeight - clientHeight - scrollTop : scrollTop;
  }

  set scrolled(pixels) {
    const { scrollHeight, clientHeight } = this.scroller;
    this.scroller.scrollTop = this.growsUp ? scrollHeight - clientHeight - pixels : pixels;
  }

  /**
   * The scroll position stays, unless the zoom has changed and its frame or the next would be out of sight.
   * A zoom that is undone goes back to where it began.
   * @param {Frame} zoomed
   * @param {Uint8Array | null} matches by name
   */
  show(zoomed, matches) {
    const keyOf = (/** @type {Frame} */ { name, path, kind }) => [name, kind.showsCallers, ...path].join();
    const before = this.zoomed;
    const hasMoved = !before || keyOf(zoomed) !== keyOf(before);
    const earlier = before && zoomed.depth < before.depth ? this.scrolls.get(keyOf(zoomed)) : undefined;
    if (before && hasMoved) this.scrolls.set(keyOf(before), this.scrolled);
    if (zoomed !== before) [this.cursor, this.hovered] = [zoomed.parent ? zoomed : null, null];
    this.zoomed = zoomed;
    this.matches = matches;
    this.layOut(earlier ?? this.scrolled);
    if (hasMoved && earlier === undefined)
      this.reveal(
        Math.max(zoomed.depth - 1, 0),
        Math.min(zoomed.depth + ROWS_AFTER_ZOOM, this.rows.length - 2),
      );
    this.draw();
  }

  /**
   * @param {number} first depth, which is in sight whatever the other
   * @param {number} last
   */
  reveal(first, last) {
    this.scrolled = Math.min(
      Math.max(this.scrolled, (last + 1) * ROW_HEIGHT - this.canvas.clientHeight),
      first * ROW_HEIGHT,
    );
  }

  /** @param {number} scrolled */
  layOut(scrolled) {
    const whole = this.canvas.clientWidth;
    if (!this.zoomed || whole === 0) return;
    const scale = whole / this.zoomed.total;
    this.rows = [];
    for (let frame = /** @type {Frame | null} */ (this.zoomed); frame; frame = frame.parent) {
      this.rows[frame.depth] = [{ frame, x: 0, width: whole }];
    }
    for (let row = this.rows[this.zoomed.depth]; row.length > 0; row = this.rows[this.rows.length - 1]) {
      const next = [];
      for (const box of row) {
        let { x } = box;
        for (const frame of box.frame.childrenOver(NARROWEST_FRAME / scale)) {
          const width = frame.total * scale;
          if (width < NARROWEST_FRAME) break;
          next.push({ frame, x, width });
          x += width;
        }
      }
      this.rows.push(next);
    }
    // There is room to stay where it is, so that the frame under the pointer does not move at a zoom.
    const overflow = Math.max(
      this.rows.length * ROW_HEIGHT - this.canvas.clientHeight,
      Math.min(scrolled, this.zoomed.depth * ROW_HEIGHT),
    );
    /** @type {HTMLElement} */ (this.canvas.nextElementSibling).style.height = `${Math.max(overflow, 0)}px`;
    this.scrolled = scrolled;
  }

  /**
   * @param {Frame} frame
   * @returns {number} its place in the palette
   */
  shadeOf(frame) {
    const { change, name } = frame;
    if (this.matches) return this.matches[name] ? MATCH : GREY;
    if (change && Math.abs(change.change) <= change.noise) return GREY;
    if (change) {
      const strength = Math.min((2 * Math.abs(change.change)) / Math.max(...change.shares), 1);
      return (change.change > 0 ? GREW : SHRANK) + Math.round(strength * (SHADES - 1));
    }
    if (frame.nodes[0] === 0) return GREY;
    return (this.shades[name] ??= shadeOfName(frame.text));
  }

  draw() {
    const context = fitCanvas(this.canvas);
    const [ink, lightness] = [themeValue("--ink"), Number(themeValue("--lightness"))];
    const { scrolled, zoomed, growsUp } = this;
    const height = this.canvas.clientHeight;
    const first = Math.max(Math.floor(scrolled / ROW_HEIGHT), 0);
    const boxes = this.rows.slice(first, first + height / ROW_HEIGHT + 2).flat();
    const yOf = (/** @type {Frame} */ { depth }) =>
      growsUp ? height + scrolled - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT - scrolled;
    // A change of colour costs more than a box, so each colour is set once.
    const byShade = /** @type {Box[][]} */ ([]);
    for (const box of boxes) (byShade[this.shadeOf(box.frame)] ??= []).push(box);
    byShade.forEach((alike, shade) => {
      context.fillStyle = colourOf(shade, lightness);
      for (const { frame, x, width } of alike)
        context.fillRect(x, yOf(frame), width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    });
    context.fillStyle = context.strokeStyle = ink;
    for (const { frame, x, width } of boxes) {
      if (frame === this.cursor) context.strokeRect(x + 0.5, yOf(frame) + 0.5, width - 2, ROW_HEIGHT - 2);
      if (width >= NARROWEST_TEXT)
        context.fillText(shortenName(context, frame.text, width - 8), x + 4, yOf(frame) + ROW_HEIGHT / 2);
    }
    // The frames that lead to the zoomed one are wider than they look, and so are faded.
    context.globalAlpha = 0.45;
    context.fillStyle = themeValue("--paper");
    for (let frame = zoomed?.parent; frame; frame = frame.parent)
      context.fillRect(0, yOf(frame), this.canvas.clientWidth, ROW_HEIGHT);
  }

  /** @param {MouseEvent} event */
  frameAt({ offsetX, offsetY }) {
    const distance = this.growsUp ? this.canvas.clientHeight - 1 - offsetY : offsetY;
    const row = this.rows[Math.floor((distance + this.scrolled) / ROW_HEIGHT)] ?? [];
    return row.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame ?? null;
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    const frame = this.frameAt(event);
    // The first click of two has zoomed, and may have scrolled another frame under the pointer.
    if (event.detail === 2 && frame?.name === this.clicked.name) {
      this.actions.choose(frame, this.clicked.gesture);
    } else if (frame) {
      this.clicked = { name: frame.name, gesture: `click at ${event.timeStamp}` };
      this.actions.zoom(frame, this.clicked.gesture);
    }
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const frame = this.cursor ?? this.zoomed;
    if (!frame || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = (this.rows[frame.depth] ?? []).map((box) => box.frame);
    const child = this.rows[frame.depth + 1]?.find((box) => box.frame.parent === frame)?.frame;
    /** @type {Record<string, Frame | null | undefined>} */
    const targets = {
      ArrowUp: this.growsUp ? child : frame.parent,
      ArrowDown: this.growsUp ? frame.parent : child,
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    };
    if (event.key === "Enter") this.actions.zoom(frame);
    if (event.key.toLowerCase() === "f") this.actions.choose(this.hovered ?? frame);
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    this.cursor = targets[event.key] ?? frame;
    this.hovered = null;
    this.reveal(this.cursor.depth, this.cursor.depth);
    this.actions.select(this.cursor);
    this.draw();
  }
}
