// The time of the selected threads in each column, on which a range can be chosen. With a heap,
// lines show the live bytes and the resident size.
"use strict";
/* global element, fitCanvas, formatBytes, themeValue */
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

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {{live: Float64Array, resident: Float64Array}} memory
   * @param {number} highest
   */
  drawMemory(context, { live, resident }, highest) {
    const step = this.canvas.clientWidth / this.columns;
    const height = this.canvas.clientHeight - AXIS_HEIGHT;
    context.lineWidth = 2;
    for (const values of [resident, live]) {
      context.strokeStyle = themeValue(values === live ? "--live" : "--resident");
      context.beginPath();
      values.forEach((bytes, column) => {
        const y = height - ((bytes / highest) * (height - 4) || 0);
        if (values === resident && bytes === 0) return;
        if (values === resident && !values[column - 1]) context.moveTo(column * step, y);
        context.lineTo(column * step, y);
        context.lineTo((column + 1) * step, y);
      });
      context.stroke();
    }
    element("memory", HTMLParagraphElement).hidden = false;
    element("live-bytes", HTMLSpanElement).textContent = `live heap ${formatBytes(live[this.last])}`;
    element("resident-bytes", HTMLSpanElement).textContent = `resident ${resident[this.last] ? formatBytes(resident[this.last]) : "unknown"}`;
    element("memory-scale", HTMLSpanElement).textContent = `at ${this.timeAt(this.last + 1)}; the top is ${formatBytes(highest)}`;
  }

  draw() {
    const context = fitCanvas(this.canvas);
    const { clientWidth: width, clientHeight } = this.canvas;
    const height = clientHeight - AXIS_HEIGHT;
    const step = width / this.columns;
    const { memory, metric } = this.model;
    const mostBytes = memory ? Math.max(...memory.live, ...memory.resident) : 0;
    const highest = Math.max(...this.model.byColumn, ["live", "peak"].includes(metric.name) ? mostBytes : 0);
    const [accent, line] = [themeValue("--accent"), themeValue("--line")];
    context.fillStyle = themeValue("--panel");
    context.fillRect(0, 0, width, height);
    this.model.byColumn.forEach((time, column) => {
      const bar = (time / highest) * (height - 4) || 0;
      context.fillStyle = column >= this.first && column <= this.last ? accent : line;
      context.fillRect(column * step, height - bar, Math.max(step - 1, 1), bar);
    });
    if (memory) this.drawMemory(context, memory, mostBytes);
    context.fillStyle = themeValue("--faint");
    const marks = Math.max(Math.floor(width / 220), 1);
    for (let mark = 0; mark <= marks; mark++) {
      context.textAlign = mark === 0 ? "left" : mark === marks ? "right" : "center";
      context.fillText(this.timeAt((mark / marks) * this.columns), (mark / marks) * width, height + 9);
    }
  }
}
