// The time of the selected threads in each column, on which a range can be chosen.
"use strict";
/* global element, fitCanvas, themeValue */
/* exported Timeline */

const AXIS_HEIGHT = 16;

class Timeline {
  /**
   * @param {Model} model
   * @param {() => void} onChange
   */
  constructor(model, onChange) {
    this.model = model;
    this.canvas = element("timeline", HTMLCanvasElement);
    this.columns = model.data.columns;
    this.anchor = 0;
    this.reach = this.columns - 1;

    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = this.reach = this.columnAt(event);
      onChange();
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId) || this.reach === this.columnAt(event)) return;
      this.reach = this.columnAt(event);
      onChange();
    });
    this.canvas.addEventListener("dblclick", () => {
      this.selectAll();
      onChange();
    });
    this.canvas.addEventListener("keydown", (event) => {
      const step = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
      if (step < -1) return;
      this.reach = this.clamp(this.reach + step);
      if (!event.shiftKey) this.anchor = this.reach;
      onChange();
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  get first() {
    return Math.min(this.anchor, this.reach);
  }

  get last() {
    return Math.max(this.anchor, this.reach);
  }

  selectAll() {
    this.anchor = 0;
    this.reach = this.columns - 1;
  }

  /** @param {number} column */
  clamp(column) {
    return Math.min(Math.max(column, 0), this.columns - 1);
  }

  /** @param {PointerEvent} event */
  columnAt(event) {
    return this.clamp(Math.floor((event.offsetX / this.canvas.clientWidth) * this.columns));
  }

  /** @param {number} column */
  timeAt(column) {
    const { startMs, columnMs } = this.model.data;
    return new Date(startMs + column * columnMs).toLocaleTimeString([], {
      hourCycle: "h23",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
      fractionalSecondDigits: columnMs < 500 ? 2 : undefined,
      weekday: columnMs * this.columns > 12 * 3600e3 ? "short" : undefined,
    });
  }

  draw() {
    const context = fitCanvas(this.canvas);
    const { clientWidth: width, clientHeight } = this.canvas;
    const height = clientHeight - AXIS_HEIGHT;
    const step = width / this.columns;
    const highest = Math.max(...this.model.byColumn);
    const [accent, line] = [themeValue("--accent"), themeValue("--line")];
    context.fillStyle = themeValue("--panel");
    context.fillRect(0, 0, width, height);
    this.model.byColumn.forEach((time, column) => {
      const bar = (time / highest) * (height - 4) || 0;
      context.fillStyle = column >= this.first && column <= this.last ? accent : line;
      context.fillRect(column * step, height - bar, Math.max(step - 1, 1), bar);
    });
    context.fillStyle = themeValue("--faint");
    const marks = Math.max(Math.floor(width / 220), 1);
    for (let mark = 0; mark <= marks; mark++) {
      context.textAlign = mark === 0 ? "left" : mark === marks ? "right" : "center";
      context.fillText(this.timeAt((mark / marks) * this.columns), (mark / marks) * width, height + 9);
    }
  }
}
