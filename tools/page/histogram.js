// The requests' latencies, on which to choose the slow ones. Both axes are logarithmic, so that a few
// slow requests show beside many fast ones.
"use strict";
/* global AXIS_HEIGHT, element, fitCanvas, formatCount, formatTime, isLevel, makeButton, showTooltip, themeValue */
/* exported Histogram */

const BAR_WIDTH = 5;

class Histogram {
  /**
   * @param {Data} data with at least one histogram
   * @param {ViewHistory} views
   */
  constructor(data, views) {
    const { buckets } = data.histograms[0];
    this.data = data;
    this.views = views;
    this.view = views.view;
    this.canvas = element("histogram", HTMLCanvasElement);
    this.least = Math.log(Math.max(buckets[0][0], 1) / 1.5);
    this.most = Math.log(Math.max(buckets[buckets.length - 1][0], 1) * 1.5);

    this.canvas.addEventListener("click", (event) => this.choose(this.edgeAt(event)));
    this.canvas.addEventListener("mousemove", (event) =>
      showTooltip([this.describe(this.edgeAt(event))], event),
    );
    this.canvas.addEventListener("mouseleave", (event) => showTooltip([], event));
    this.canvas.addEventListener("keydown", (event) => {
      const step = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
      const edges = [0, ...data.latencyEdges];
      if (step >= -1 && !event.altKey)
        this.choose(edges[edges.indexOf(this.view.slowerNs) + step] ?? this.view.slowerNs, "histogram keys");
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Whether the view has no range or filter that the histogram cannot follow. */
  get isWhole() {
    const { first, last, filters } = this.view;
    return (
      last - first === this.data.edges.length - 2 && [...filters.keys()].every((key) => key === "request")
    );
  }

  /** Those of the chosen request name, or of all. */
  get latencies() {
    return (
      this.data.histograms.find(({ name }) => name === this.view.filters.get("request")) ??
      this.data.histograms[0]
    );
  }

  /**
   * @param {number} slowerNs
   * @param {string} [gesture]
   */
  choose(slowerNs, gesture) {
    if (!isLevel(this.view.metric)) this.views.go({ slowerNs }, gesture);
  }

  /** @param {number} ns */
  xOf(ns) {
    return ((Math.log(Math.max(ns, 1)) - this.least) / (this.most - this.least)) * this.canvas.clientWidth;
  }

  /** @param {MouseEvent} event */
  edgeAt({ offsetX }) {
    const distance = (/** @type {number} */ ns) => Math.abs((ns ? this.xOf(ns) : 0) - offsetX);
    return this.data.latencyEdges.reduce((best, ns) => (distance(ns) < distance(best) ? ns : best), 0);
  }

  /** @param {number} slowerNs */
  describe(slowerNs) {
    const { buckets, name } = this.latencies;
    const count = (/** @type {number} */ leastNs) =>
      buckets.reduce((sum, [ns, requests]) => sum + (ns > leastNs ? requests : 0), 0);
    const all = `${formatCount(count(-1), "request")}${name === null ? "" : ` of ${name}`}`;
    if (isLevel(this.view.metric)) return `${all}; what is live is not recorded by request`;
    return slowerNs
      ? `${formatCount(count(slowerNs))} of ${all} took over ${formatTime(slowerNs / 1e3)}${this.isWhole ? "" : ", on the whole page"}`
      : `${all} on the whole page`;
  }

  /** @param {View} view */
  show(view) {
    const group = element("percentiles", HTMLSpanElement);
    const focused = [...group.children].indexOf(/** @type {Element} */ (document.activeElement));
    this.view = view;
    const buttons = this.latencies.percentiles.map(([name, ns]) =>
      Object.assign(
        makeButton(name, () => this.choose(ns === view.slowerNs ? 0 : ns)),
        {
          title: `Requests slower than ${formatTime(ns / 1e3)}`,
          disabled: isLevel(view.metric),
          ariaPressed: String(ns === view.slowerNs),
        },
      ),
    );
    group.replaceChildren(...buttons);
    buttons[focused]?.focus();
    element("request-count", HTMLSpanElement).textContent = this.describe(view.slowerNs);
    this.draw();
  }

  draw() {
    const context = fitCanvas(this.canvas);
    const width = this.canvas.clientWidth;
    const height = this.canvas.clientHeight - AXIS_HEIGHT;
    const slowerNs = isLevel(this.view.metric) ? 0 : this.view.slowerNs;
    const bars = Array.from({ length: width / BAR_WIDTH + 1 }, () => ({ count: 0, isChosen: false }));
    for (const [ns, count] of this.latencies.buckets) {
      const bar = bars[Math.min(Math.floor(this.xOf(ns) / BAR_WIDTH), bars.length - 1)];
      bar.count += count;
      bar.isChosen ||= ns > slowerNs;
    }
    const highest = Math.log1p(Math.max(...bars.map(({ count }) => count)));
    const [accent, line] = [themeValue("--accent"), themeValue("--line")];
    context.fillStyle = themeValue("--panel");
    context.fillRect(0, 0, width, height);
    bars.forEach(({ count, isChosen }, at) => {
      const bar = (Math.log1p(count) / highest) * (height - 4) || 0;
      context.fillStyle = isChosen ? accent : line;
      context.fillRect(at * BAR_WIDTH, height - bar, BAR_WIDTH - 1, bar);
    });
    context.fillStyle = themeValue("--ink");
    if (slowerNs) context.fillRect(this.xOf(slowerNs), 0, 1, height);
    context.fillStyle = themeValue("--faint");
    const multiples = this.most - this.least < Math.log(50) ? [1, 2, 5] : [1];
    for (let unit = 1, freeX = 0; Math.log(unit) < this.most; unit *= 10) {
      for (const ns of multiples.map((multiple) => multiple * unit)) {
        const [x, text] = [this.xOf(ns), formatTime(ns / 1e3)];
        if (x < freeX || x + context.measureText(text).width + 4 > width) continue;
        context.fillRect(x, height, 1, AXIS_HEIGHT - 3);
        context.fillText(text, x + 4, height + AXIS_HEIGHT / 2 + 1);
        freeX = x + context.measureText(text).width + 10;
      }
    }
  }
}
