// The menus of hosts, processes, threads, labels and requests. Each lists every value that the rest of
// the view has, the largest first, and can be searched.
"use strict";
/* global FACET_FLAGS, element, formatShare, make, makeButton */
/* exported Menus */

/** A choice replaces any other of its menu, except that a label replaces only the same key. */
const MENUS = /** @type {[string, string[]][]} */ ([
  ["Host", ["host"]],
  ["Process", ["service", "process"]],
  ["Thread", ["name", "thread"]],
  ["Label", ["label"]],
  ["Request", ["request"]],
]);
const ITEMS_AT_ONCE = 100;

/** @typedef {{text: string, share: string, change: Partial<View> | null}} MenuItem */

class Menus {
  /**
   * @param {Model} model
   * @param {ViewHistory} views
   */
  constructor(model, views) {
    this.model = model;
    this.views = views;
    this.box = element("menu", HTMLDivElement);
    this.input = element("menu-search", HTMLInputElement);
    this.list = element("menu-items", HTMLUListElement);
    this.opener = /** @type {HTMLButtonElement | null} */ (null);
    this.items = /** @type {MenuItem[]} */ ([]);
    this.found = /** @type {MenuItem[]} */ ([]);
    this.current = 0;

    for (const [title, kinds] of MENUS) {
      const counts = kinds.map(
        (kind) => model.data.values.filter(({ facet }) => model.data.facets[facet].kind === kind).length,
      );
      const button = Object.assign(
        makeButton(title, () => (this.opener === button ? this.close() : this.open(button, kinds))),
        { id: `${title.toLowerCase()}-menu`, ariaHasPopup: "listbox" },
      );
      // One label or request name may still be on only some samples.
      if (Math.max(...counts) > (["Label", "Request"].includes(title) ? 0 : 1))
        element("menus", HTMLDivElement).append(button);
    }
    this.input.addEventListener("input", () => this.search());
    this.input.addEventListener("keydown", (event) => this.onKey(event));
    this.list.addEventListener(
      "scroll",
      () => this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight && this.showMore(),
    );
    document.addEventListener(
      "pointerdown",
      ({ target }) =>
        target instanceof Node && !this.box.contains(target) && target !== this.opener && this.close(),
    );
  }

  /**
   * @param {string[]} kinds
   * @returns {MenuItem[]}
   */
  listItems(kinds) {
    const { model } = this;
    const { view } = this.views;
    const others = new Map([...view.filters].filter(([key]) => !kinds.includes(key.split(".")[0])));
    // Choosing a thread shows it even if it is idle.
    const { bySource, total } = model.measure({
      ...view,
      filters: others,
      hidesIdle: view.hidesIdle && !kinds.includes("thread"),
    });
    const table = model.tableOf(view);
    const taken = model.takenBy(table, { ...view, filters: others });
    const kindOf = (/** @type {number} */ value) => model.data.facets[model.data.values[value].facet].kind;
    const weights = /** @type {Map<number, number>} */ (new Map());
    /** The one thread or process that has a name, or -1. A name is listed only if it stands for more. */
    const bearers = /** @type {Map<number, number>} */ (new Map());
    table.sources.forEach(({ values }, source) => {
      if (!taken[source]) return;
      const own = values.filter((value) => kinds.includes(kindOf(value)));
      for (const value of own) weights.set(value, (weights.get(value) ?? 0) + bySource[source]);
      if (kinds.length === 1 || own.length === 0 || kindOf(own[0]) !== kinds[0]) return;
      const bearer = own.length > 1 && !model.data.values[own[1]].isOther ? own[1] : -1;
      bearers.set(own[0], (bearers.get(own[0]) ?? bearer) === bearer ? bearer : -1);
    });
    return [...weights]
      .filter(([value]) => (bearers.get(value) ?? -1) < 0)
      .sort((a, b) => b[1] - a[1] || kinds.indexOf(kindOf(a[0])) - kinds.indexOf(kindOf(b[0])) || a[0] - b[0])
      .map(([value, weight]) => {
        const { facet, text, isOther } = model.data.values[value];
        const { kind, key } = model.data.facets[facet];
        const prefix =
          { label: `${key}=`, service: "every process of ", name: "every thread named " }[kind] ?? "";
        const filters = new Map([...(kind === "label" ? view.filters : others), [model.keyOf(value), text]]);
        const remedy = `: make a page with ${FACET_FLAGS[kind]} for one of these`;
        return {
          text: `${prefix}${text}${isOther ? remedy : ""}`,
          share: formatShare(weight, total),
          change: isOther ? null : { filters },
        };
      });
  }

  /**
   * @param {HTMLButtonElement} opener
   * @param {string[]} kinds
   */
  open(opener, kinds) {
    const { left, bottom } = opener.getBoundingClientRect();
    this.close();
    this.opener = opener;
    this.items = this.listItems(kinds);
    this.box.hidden = false;
    this.box.style.top = `${bottom + 4}px`;
    this.box.style.left = `${Math.max(Math.min(left, innerWidth - this.box.offsetWidth - 8), 0)}px`;
    opener.ariaExpanded = "true";
    this.input.value = "";
    this.input.focus();
    this.search();
  }

  close() {
    if (!this.opener) return;
    this.box.hidden = true;
    this.opener.ariaExpanded = "false";
    this.opener.focus();
    this.opener = null;
  }

  search() {
    const words = this.input.value.toLowerCase().split(/\s+/);
    this.found = this.items.filter(({ text }) => words.every((word) => text.toLowerCase().includes(word)));
    this.list.replaceChildren();
    this.list.scrollTop = 0;
    this.showMore();
    this.moveTo(
      Math.max(
        this.found.findIndex(({ text }) => text.toLowerCase() === words.join(" ")),
        0,
      ),
    );
    if (this.found.length > 0) return;
    const isFolded = this.items.some(({ change }) => !change);
    this.list.append(
      make("li", "faint", isFolded ? "Nothing matches; it may be folded into [other]." : "Nothing matches."),
    );
  }

  showMore() {
    const shown = this.list.children.length;
    this.found.slice(shown, shown + ITEMS_AT_ONCE).forEach((item, at) => {
      const line = make(
        "li",
        item.change ? "" : "faint",
        make("span", "share", item.share),
        make("span", "", item.text),
      );
      this.list.append(
        Object.assign(line, {
          id: `item-${shown + at}`,
          role: "option",
          title: item.text,
          onclick: () => this.pick(item),
        }),
      );
    });
  }

  /** @param {number} place */
  moveTo(place) {
    if (place < 0 || place >= this.found.length) return;
    while (place >= this.list.children.length) this.showMore();
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.current = place;
    this.list.children[place].setAttribute("aria-selected", "true");
    this.list.children[place].scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", `item-${place}`);
  }

  /** @param {MenuItem | undefined} item */
  pick(item) {
    if (!item?.change) return;
    this.close();
    this.views.go(item.change);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const close = () => this.close();
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowDown: () => this.moveTo(this.current + 1),
      ArrowUp: () => this.moveTo(this.current - 1),
      Enter: () => this.pick(this.found[this.current]),
      Escape: close,
      Tab: close,
    };
    event.stopPropagation();
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }
}
