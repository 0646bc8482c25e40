// The chosen metric over time, on which a range can be selected. With a heap, lines show the live bytes
// and the resident size.
"use strict";
/* global element, fitCanvas, formatAmount, formatBytes, formatClock, formatRange, formatValue, isLevel,
   showTooltip, themeValue */
/* exported Timeline, AXIS_HEIGHT */

const AXIS_HEIGHT = 16;
const MARK_SPACING = 105;

class Timeline {
  /**
   * @param {Model} model
   * @param {ViewHistory} views
   */
  constructor(model, views) {
    this.model = model;
    this.view = views.view;
    this.memory = /** @type {ReturnType<Model["memory"]>} */ (null);
    this.canvas = element("timeline", HTMLCanvasElement);
    this.width = 0;
    /** The ends of the selection: the one that stays, and the one that moves. */
    this.anchor = this.reach = 0;

    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = this.reach = this.columnAt(event);
      views.preview(this.selection);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      const column = this.columnAt(event);
      showTooltip(
        [
          formatAmount(model.measured.byColumn[column], model.metric),
          formatRange(model.data.edges[column], model.data.edges[column + 1]),
        ],
        event,
      );
      if (!this.canvas.hasPointerCapture(event.pointerId) || this.reach === column) return;
      this.reach = column;
      views.preview(this.selection);
    });
    // The clicks of a double click, and the double click itself, are one step.
    const gesture = () => `timeline ${this.anchor} to ${this.reach}`;
    this.canvas.addEventListener("lostpointercapture", () => views.go(this.selection, gesture()));
    this.canvas.addEventListener("pointerleave", (event) => showTooltip([], event));
    this.canvas.addEventListener("dblclick", () =>
      views.go({ first: 0, last: model.columns - 1 }, gesture()),
    );
    this.canvas.addEventListener("keydown", (event) => {
      const step = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
      if (step < -1 || event.altKey) return;
      this.reach = Math.min(Math.max(this.reach + step, 0), model.columns - 1);
      if (!event.shiftKey) this.anchor = this.reach;
      views.go(this.selection, "timeline keys");
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  get selection() {
    return { first: Math.min(this.anchor, this.reach), last: Math.max(this.anchor, this.reach) };
  }

  /** @param {number} edge */
  xOf(edge) {
    const { edges } = this.model.data;
    return ((edges[edge] - edges[0]) / (edges[edges.length - 1] - edges[0])) * this.width;
  }

  /** @param {PointerEvent} event */
  columnAt({ offsetX }) {
    let column = 0;
    while (column + 1 < this.model.columns && this.xOf(column + 1) <= offsetX) column++;
    return column;
  }

  /** @param {View} view */
  show(view) {
    const { first, last } = this.selection;
    if (first !== view.first || last !== view.last) [this.anchor, this.reach] = [view.first, view.last];
    this.view = view;
    this.memory = this.model.memory(view);
    this.draw();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {{live: Float64Array, resident: Float64Array}} memory
   * @param {number} highest
   */
  drawMemory(context, { live, resident }, highest) {
    const height = this.canvas.clientHeight - AXIS_HEIGHT;
    const { last } = this.view;
    context.lineWidth = 2;
    for (const values of [resident, live]) {
      context.strokeStyle = themeValue(values === live ? "--live" : "--resident");
      context.beginPath();
      values.forEach((bytes, column) => {
        const y = height - ((bytes / highest) * (height - 4) || 0);
        if (values === resident && bytes === 0) return;
        if (values === resident && !values[column - 1]) context.moveTo(this.xOf(column), y);
        context.lineTo(this.xOf(column), y);
        context.lineTo(this.xOf(column + 1), y);
      });
      context.stroke();
    }
    element("memory", HTMLSpanElement).hidden = false;
    element("live-bytes", HTMLSpanElement).textContent = `live heap ${formatBytes(live[last])}`;
    element("resident-bytes", HTMLSpanElement).textContent =
      `resident ${resident[last] ? formatBytes(resident[last]) : "unknown"}`;
    element("memory-scale", HTMLSpanElement).textContent =
      `at ${formatClock(this.model.data.edges[last + 1]).time}`;
  }

  /**
   * The marks are at those edges of columns that fall on the roundest times.
   * @param {CanvasRenderingContext2D} context
   */
  drawAxis(context) {
    const { edges } = this.model.data;
    const { clientWidth: width, clientHeight } = this.canvas;
    const columnMs = edges.length > 3 ? edges[2] - edges[1] : 1;
    const leastMs = ((edges[edges.length - 1] - edges[0]) * MARK_SPACING) / width;
    const stepMs = [1, 10, 100, 1e3, 60e3, 3600e3, 86400e3]
      .flatMap((unit) =>
        (unit < 1e3 ? [1, 2, 5] : unit < 3600e3 ? [1, 2, 5, 10, 20, 30] : [1, 2, 3, 6, 12]).map(
          (count) => count * unit,
        ),
      )
      .find((step) => step >= leastMs && step % columnMs === 0);
    const every = Math.ceil(leastMs / columnMs);
    const isOneDay = formatClock(edges[0]).date === formatClock(edges[edges.length - 1]).date;
    context.fillStyle = themeValue("--faint");
    edges.forEach((ms, edge) => {
      if ((stepMs ? ms % stepMs : edge % every) !== 0) return;
      const { date, time } = formatClock(ms);
      const text = isOneDay ? time : `${date.slice(5)} ${time}`;
      if (this.xOf(edge) + context.measureText(text).width + 4 > width) return;
      context.fillRect(this.xOf(edge), clientHeight - AXIS_HEIGHT, 1, AXIS_HEIGHT - 3);
      context.fillText(text, this.xOf(edge) + 4, clientHeight - AXIS_HEIGHT / 2 + 1);
    });
  }

  draw() {
    const { metric, measured, data } = this.model;
    if (!measured.byColumn || this.canvas.clientWidth === 0) return;
    const context = fitCanvas(this.canvas);
    this.width = this.canvas.clientWidth;
    const height = this.canvas.clientHeight - AXIS_HEIGHT;
    const { memory, view } = this;
    // The columns at the ends differ in width, so what adds up is drawn as a rate.
    const bars = measured.byColumn.map((value, at) =>
      isLevel(metric.name) ? value : (1e3 * value) / (data.edges[at + 1] - data.edges[at]),
    );
    const mostBytes = memory ? Math.max(...memory.live, ...memory.resident) : 0;
    const highest = Math.max(...bars, ["live", "peak"].includes(metric.name) ? mostBytes : 0);
    const [accent, line] = [themeValue("--accent"), themeValue("--line")];
    context.fillStyle = themeValue("--panel");
    context.fillRect(0, 0, this.canvas.clientWidth, height);
    context.globalAlpha = memory ? 0.55 : 1;
    bars.forEach((value, column) => {
      const bar = (value / highest) * (height - 4) || 0;
      const width = this.xOf(column + 1) - this.xOf(column);
      context.fillStyle = column >= view.first && column <= view.last ? accent : line;
      context.fillRect(this.xOf(column), height - bar, width > 4 ? width - 1 : width, bar);
    });
    context.globalAlpha = 1;
    if (memory) this.drawMemory(context, memory, mostBytes);
    this.drawAxis(context);
    const top =
      metric.name === "cpu"
        ? `${Number((highest / 1e6).toPrecision(2))} cores`
        : `${formatValue(highest, metric)}${isLevel(metric.name) ? "" : " a second"}`;
    element("scale", HTMLSpanElement).textContent =
      `The top is ${top}${memory && highest !== mostBytes ? `, and for the lines ${formatBytes(mostBytes)}` : ""}.`;
  }
}
