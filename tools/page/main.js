// Draws a view. Controls keep no state of their own: each changes the view, and all are drawn from it.
"use strict";
/* global Frame, FunctionTable, Graph, Histogram, Menus, Model, Timeline, ViewHistory, describeFrame, element,
   explainEmpty, formatCount, make, makeButton, makeMatcher, narrowingsOf, showFunction, showStatus,
   showTooltip, unpackData */

const HINT = "Click a frame to zoom, and twice for its callers and callees. Escape undoes a step.";

class Page {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.model = new Model(data);
    this.views = new ViewHistory(data, (view) => this.show(view));
    this.timeline = data.sides ? null : new Timeline(this.model, this.views);
    this.histogram = data.histograms.length > 0 ? new Histogram(data, this.views) : null;
    this.menus = new Menus(this.model, this.views);
    this.table = new FunctionTable(this.model, this.views);
    this.graph = this.makeGraph("graph", "zoom");
    this.callers = this.makeGraph("callers-graph", "callersZoom");
    this.search = element("search", HTMLInputElement);
    /** What the numbers, the roots and the matches were last worked out for. */
    this.keys = { numbers: "", roots: "", search: "" };
    this.roots = /** @type {Frame[]} */ ([]);
    this.matches = /** @type {Uint8Array | null} */ (null);
    this.searchError = "";
    /** For each group of buttons, the change that each makes. @type {Record<string, [string, Partial<View>][]>} */
    this.choices = {
      metric: data.metrics.map(({ name, title }) => [
        title[0].toUpperCase() + title.slice(1),
        { metric: name },
      ]),
      direction: [
        ["Top down", { isBottomUp: false, zoom: [], chosen: "" }],
        ["Bottom up", { isBottomUp: true, zoom: [], chosen: "" }],
      ],
      side: [
        ["Widths of A", { side: 0 }],
        ["Widths of B", { side: 1 }],
      ],
    };
    this.fillIn();
    this.listen();
  }

  /**
   * @param {string} id
   * @param {"zoom" | "callersZoom"} key
   */
  makeGraph(id, key) {
    let described = /** @type {{frame: Frame | null, lines: string[]}} */ ({ frame: null, lines: [] });
    return new Graph(element(id, HTMLCanvasElement), key === "callersZoom", {
      hover: (frame, pointer) => {
        if (frame !== described.frame) described = { frame, lines: frame ? describeFrame(frame) : [] };
        showTooltip(described.lines, pointer);
      },
      select: (frame) => this.showDetails(frame),
      zoom: (frame, gesture) => this.views.go({ [key]: frame.path }, gesture),
      choose: (frame, gesture) => frame.nodes[0] !== 0 && this.table.choose(frame.name, gesture),
    });
  }

  fillIn() {
    const { title, summary, sides } = this.data;
    document.title = `${title} - tickprof`;
    element("title", HTMLHeadingElement).textContent = title;
    element("summary", HTMLPreElement).textContent = summary;
    for (const [id, choices] of Object.entries(this.choices)) {
      element(id, HTMLDivElement).append(
        ...choices.map(([text, change]) =>
          Object.assign(
            makeButton(text, () => this.views.go(change)),
            { value: change.metric ?? "" },
          ),
        ),
      );
    }
    element("side", HTMLDivElement).hidden = element("sides", HTMLUListElement).hidden = !sides;
    element("charts", HTMLDivElement).hidden = Boolean(sides);
    element("charts", HTMLDivElement).classList.toggle(
      "tall",
      this.data.metrics.some(({ name }) => name === "live"),
    );
    element("requests", HTMLElement).hidden = !this.histogram;
    element("idle", HTMLButtonElement).hidden =
      new Set(this.data.tables[0].sources.map(({ thread }) => thread)).size < 2;
    if (!sides) return;
    for (const part of ["self", "total"]) {
      element(`by-${part}`, HTMLButtonElement).prepend("Δ ");
      element(`by-${part}`, HTMLButtonElement).title =
        `The change of its ${part} share from A to B, in points`;
    }
    element("sides", HTMLUListElement).append(
      ...sides.map(({ name, samples }, side) =>
        make("li", "", make("b", "", "AB"[side]), ` ${name} (${formatCount(samples, "sample")})`),
      ),
      make("li", "key grew", "larger share in B"),
      make("li", "key shrank", "smaller share in B"),
      make("li", "key", "within noise"),
    );
  }

  listen() {
    const { views, search } = this;
    const next = (/** @type {string} */ id) => {
      const buttons = [...element(id, HTMLDivElement).querySelectorAll("button")];
      buttons[(buttons.findIndex(({ ariaPressed }) => ariaPressed === "true") + 1) % buttons.length].click();
    };
    /** @type {Record<string, () => void>} */
    const shortcuts = {
      "/": () => search.select(),
      b: () => next("direction"),
      c: () => next("metric"),
      t: () => this.setTheme(document.documentElement.dataset.theme !== "dark"),
      Escape: () => views.undo(),
    };
    document.addEventListener("keydown", (event) => {
      const isTyping = event.target === search;
      if (
        event.ctrlKey ||
        event.metaKey ||
        event.altKey ||
        !Object.hasOwn(shortcuts, event.key) ||
        (isTyping && event.key !== "Escape")
      )
        return;
      event.preventDefault();
      if (event.key === "/") search.focus();
      if (isTyping) this.graph.canvas.focus();
      if (!isTyping || views.gesture === "typing") shortcuts[event.key]();
      else views.go({ search: "" });
    });
    search.addEventListener("input", () => views.go({ search: search.value }, "typing"));
    element("idle", HTMLButtonElement).onclick = () => views.go({ hidesIdle: !views.view.hidesIdle });
    element("reset", HTMLButtonElement).onclick = () => views.reset();
    element("theme", HTMLButtonElement).onclick = shortcuts.t;
    element("copy", HTMLButtonElement).onclick = () => {
      getSelection()?.selectAllChildren(element("command", HTMLElement));
      // Without the permission, the selection is left for the reader to copy.
      navigator.clipboard?.writeText(element("command", HTMLElement).textContent ?? "").catch(() => {});
    };
  }

  /** @param {boolean} isDark */
  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    try {
      sessionStorage.setItem("theme", document.documentElement.dataset.theme);
    } catch {
      // A sandboxed frame has no storage.
    }
    for (const part of [this.graph, this.callers, this.timeline, this.histogram]) part?.draw();
  }

  /** @param {Frame | null} frame */
  showDetails(frame) {
    const button = element("choose", HTMLButtonElement);
    element("details", HTMLSpanElement).textContent = frame ? describeFrame(frame).join(" · ") : HINT;
    button.hidden = !frame || frame.nodes[0] === 0;
    button.onclick = () => frame && this.table.choose(frame.name);
  }

  /** @param {string} search */
  findMatches(search) {
    this.matches = null;
    this.searchError = "";
    try {
      const isMatch = makeMatcher(search);
      if (search.trim()) this.matches = Uint8Array.from(this.data.texts, (text) => Number(isMatch(text)));
    } catch (error) {
      this.searchError = String(error instanceof Error ? error.message : error);
    }
  }

  /**
   * Works out again only what the change of view has outdated.
   * @param {View} view
   * @param {number} chosen the name, or -1
   */
  update(view, chosen) {
    const { model } = this;
    const numbers = JSON.stringify([
      view.metric,
      view.first,
      view.last,
      [...view.filters],
      view.slowerNs,
      view.hidesIdle,
      view.side,
    ]);
    const keys = { numbers, roots: `${numbers} ${view.isBottomUp} ${chosen}`, search: view.search };
    if (keys.numbers !== this.keys.numbers) model.select(view);
    if (keys.roots !== this.keys.roots) {
      this.roots =
        chosen < 0
          ? [Frame.ofAll(model, view.isBottomUp)]
          : [false, true].map((showsCallers) => Frame.ofFunction(model, chosen, showsCallers));
    }
    if (keys.search !== this.keys.search) this.findMatches(view.search);
    this.keys = keys;
  }

  /** @param {View} view */
  showControls(view) {
    const { model, views } = this;
    for (const [id, choices] of Object.entries(this.choices)) {
      choices.forEach(([, change], at) => {
        const [[key, value]] = Object.entries(change);
        element(id, HTMLDivElement).children[at].ariaPressed = String(
          view[/** @type {keyof View} */ (key)] === value && !(id === "direction" && view.chosen),
        );
      });
    }
    const idle = element("idle", HTMLButtonElement);
    idle.disabled = !model.canHideIdle(view);
    idle.ariaPressed = String(view.hidesIdle && !idle.disabled);
    if (this.search.value !== view.search) this.search.value = view.search;

    const narrowings = narrowingsOf(model, view);
    if (view.chosen)
      narrowings.push({ text: "callers and callees", undo: { chosen: "", zoom: [], callersZoom: [] } });
    element("chips", HTMLSpanElement).replaceChildren(
      ...narrowings.map(({ text, undo }) =>
        Object.assign(
          makeButton(text, () => views.go(undo)),
          { title: `Remove ${text}` },
        ),
      ),
    );
  }

  /** @param {View} view */
  show(view) {
    const { model } = this;
    const chosen = view.chosen ? this.data.texts.indexOf(view.chosen) : -1;
    const focused = document.activeElement;
    this.update(view, chosen);
    const hasChosen = chosen >= 0 && model.rows.total[chosen] > 0;
    const isEmpty = model.measured.total <= 0 || (view.chosen !== "" && !hasChosen);

    this.showControls(view);
    showStatus(model, view, this.matches, this.searchError);
    element("empty", HTMLDivElement).hidden = !isEmpty;
    element("empty", HTMLDivElement).replaceChildren(
      ...(isEmpty ? explainEmpty(model, view, (change) => this.views.go(change)) : []),
    );
    element("graphs", HTMLDivElement).classList.toggle("blank", isEmpty);
    for (const id of ["callers", "callers-title", "callees-title", "function"])
      element(id, HTMLElement).hidden = !hasChosen;
    if (hasChosen) showFunction(model, chosen);
    this.table.show(view, this.matches);
    this.timeline?.show(view);
    this.histogram?.show(view);
    if (hasChosen) this.callers.show(this.roots[1].follow(view.callersZoom), this.matches);
    this.graph.show(this.roots[0].follow(view.zoom), this.matches);
    this.showDetails((focused === this.callers.canvas && hasChosen ? this.callers : this.graph).cursor);
    // What had the focus may be gone.
    if (document.activeElement === document.body || document.activeElement?.closest("[hidden]"))
      this.graph.canvas.focus({ preventScroll: true });
  }
}

function firstTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  try {
    return sessionStorage.getItem("theme") ?? preferred;
  } catch {
    return preferred;
  }
}

unpackData(element("data", HTMLScriptElement).text).then(
  (data) => {
    const page = new Page(data);
    document.documentElement.dataset.theme = firstTheme();
    page.show(page.views.view);
  },
  (error) =>
    (element("status", HTMLSpanElement).textContent =
      `The page's data is damaged, or this browser is too old to unpack it: ${error}`),
);
