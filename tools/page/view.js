// All that the reader has chosen, and its place in the URL and in the browser's history.
"use strict";
/* exported facetKey, ViewHistory */

/**
 * @typedef {{metric: string, first: number, last: number, filters: Map<string, string>, slowerNs: number,
 *   hidesIdle: boolean, side: number, isBottomUp: boolean, search: string, chosen: string,
 *   zoom: string[], callersZoom: string[], sortsByTotal: boolean}} View
 *   It is never changed in place. The range is from the column `first` to `last`. `filters` has a value's
 *   text by its facet's key. `chosen` is the function whose callers and callees are shown, or empty.
 */

const FACET_KEYS = /^(host|service|process|name|thread|request|label\..*)$/s;

/** @param {Facet} facet */
function facetKey({ kind, key }) {
  return kind === "label" ? `label.${key}` : kind;
}

class ViewHistory {
  /**
   * @param {Data} data
   * @param {(view: View) => void} onChange
   */
  constructor(data, onChange) {
    this.data = data;
    this.onChange = onChange;
    /** @type {View} */
    this.first = {
      metric: data.firstMetric,
      first: 0,
      last: data.edges.length - 2,
      filters: new Map(),
      slowerNs: 0,
      hidesIdle: true,
      side: 1,
      isBottomUp: false,
      search: "",
      chosen: "",
      zoom: [],
      callersZoom: [],
      sortsByTotal: false,
    };
    this.view = this.fromUrl();
    /** What the last step was, if more of the same should join it. */
    this.gesture = "";
    addEventListener("popstate", () => this.restore());
  }

  restore() {
    this.gesture = "";
    this.onChange((this.view = this.fromUrl()));
  }

  /** @returns {View} whatever the page does not know gets its default */
  fromUrl() {
    const words = new URLSearchParams(location.hash.slice(1));
    const { edges, metrics, latencyEdges } = this.data;
    const nearestEdge = (/** @type {string} */ key, /** @type {number} */ fallback) => {
      const ms = Date.parse(words.get(key) ?? "");
      return Number.isNaN(ms)
        ? fallback
        : edges.reduce((best, edge, at) => (Math.abs(edge - ms) < Math.abs(edges[best] - ms) ? at : best), 0);
    };
    const first = Math.min(nearestEdge("from", 0), this.first.last);
    const slowerNs = Number(words.get("slower"));
    return {
      metric: metrics.find(({ name }) => name === words.get("metric"))?.name ?? this.first.metric,
      first,
      last: Math.max(nearestEdge("to", edges.length - 1) - 1, first),
      filters: new Map([...words].filter(([key]) => FACET_KEYS.test(key))),
      slowerNs: latencyEdges.includes(slowerNs) ? slowerNs : 0,
      hidesIdle: !words.has("idle"),
      side: Number(words.get("widths") !== "a"),
      isBottomUp: words.has("up"),
      search: words.get("search") ?? "",
      chosen: words.get("function") ?? "",
      zoom: words.get("zoom")?.split(".") ?? [],
      callersZoom: words.get("callers")?.split(".") ?? [],
      sortsByTotal: words.get("sort") === "total",
    };
  }

  /** @param {View} view */
  toUrl(view) {
    const timeAt = (/** @type {number} */ edge) => new Date(this.data.edges[edge]).toISOString();
    const given = Object.entries({
      metric: view.metric !== this.first.metric && view.metric,
      from: view.first > 0 && timeAt(view.first),
      to: view.last < this.first.last && timeAt(view.last + 1),
      slower: view.slowerNs,
      idle: !view.hidesIdle && "shown",
      widths: view.side === 0 && "a",
      up: view.isBottomUp && "1",
      search: view.search,
      function: view.chosen,
      zoom: view.zoom.join("."),
      callers: view.callersZoom.join("."),
      sort: view.sortsByTotal && "total",
    }).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
    return `#${new URLSearchParams([...given, ...view.filters]).toString().replaceAll("%3A", ":")}`;
  }

  /**
   * Shows a change without recording it, as during a drag.
   * @param {Partial<View>} change
   */
  preview(change) {
    this.onChange({ ...this.view, ...change });
  }

  /**
   * @param {Partial<View>} change
   * @param {string} gesture changes in a row with the same one are a single step
   */
  go(change, gesture = "") {
    const view = { ...this.view, ...change };
    const url = this.toUrl(view);
    if (url !== this.toUrl(this.view)) {
      this.record(url, !gesture || gesture !== this.gesture);
      this.gesture = gesture;
    }
    this.onChange((this.view = view));
  }

  /**
   * @param {string} url
   * @param {boolean} isStep
   */
  record(url, isStep) {
    try {
      if (isStep) history.pushState({ canUndo: true }, "", url);
      else history.replaceState(history.state, "", url);
    } catch {
      // A browser refuses this in a sandboxed frame, and when it is asked too often.
    }
  }

  /** @returns {Partial<View>[]} the changes that would each widen the view, the innermost first */
  widenings() {
    const { view, first } = this;
    const filters = new Map([...view.filters].slice(0, -1));
    return /** @type {Partial<View>[]} */ (
      [
        view.callersZoom.length > 0 && { callersZoom: [] },
        view.zoom.length > 0 && { zoom: [] },
        view.chosen && { chosen: "" },
        view.search && { search: "" },
        view.slowerNs && { slowerNs: 0 },
        view.filters.size > 0 && { filters },
        view.last - view.first < first.last && { first: 0, last: first.last },
      ].filter(Boolean)
    );
  }

  /** A view that came from a link has no steps behind it, so it is widened a part at a time. */
  undo() {
    if (history.state?.canUndo) return history.back();
    this.view = { ...this.view, ...this.widenings()[0] };
    this.gesture = "";
    this.record(this.toUrl(this.view), false);
    this.onChange(this.view);
  }

  reset() {
    const { metric, isBottomUp, sortsByTotal, side } = this.view;
    this.go({ ...this.first, metric, isBottomUp, sortsByTotal, side });
  }
}
