// The table of functions.
"use strict";
/* global element, formatCount, formatShare, formatValue, make, makeName */
/* exported FunctionTable */

const ROWS_AT_ONCE = 60;

class FunctionTable {
  /**
   * @param {Model} model
   * @param {ViewHistory} views
   */
  constructor(model, views) {
    this.model = model;
    this.views = views;
    this.view = views.view;
    this.matches = /** @type {Uint8Array | null} */ (null);
    this.limit = ROWS_AT_ONCE;
    this.body = element("functions", HTMLTableSectionElement);
    for (const id of ["by-self", "by-total"]) {
      element(id, HTMLButtonElement).addEventListener("click", () =>
        views.go({ sortsByTotal: id === "by-total" }),
      );
    }
    element("more", HTMLButtonElement).addEventListener("click", () => {
      this.limit *= 3;
      this.draw();
    });
  }

  /**
   * @param {number} name
   * @param {"self" | "total"} part
   * @returns {number} its share; in a diff, that share's change
   */
  figure(name, part) {
    const { sides, rows, measured } = this.model;
    if (!sides) return rows[part][name] / measured.total;
    return (
      sides[1].rows[part][name] / sides[1].values.total[0] -
      sides[0].rows[part][name] / sides[0].values.total[0]
    );
  }

  /**
   * @param {number} name
   * @param {"self" | "total"} part
   * @returns {string} in a diff, the class for the verdict
   */
  verdict(name, part) {
    const noise = this.model.data.noise?.[2 * name + Number(part === "total")];
    const points = 100 * this.figure(name, part);
    if (noise === undefined) return "";
    return Math.abs(points) <= Math.max(noise * 1.001, 0.005) ? "faint" : points > 0 ? "grew" : "shrank";
  }

  /**
   * @param {number} name
   * @param {string} [gesture]
   */
  choose(name, gesture) {
    const { sides, data } = this.model;
    const { side } = this.view;
    const chosen = data.texts[name];
    // A function that one side lacks has no width there.
    this.views.go(
      {
        chosen,
        zoom: [],
        callersZoom: [],
        side: sides && sides[side].rows.total[name] === 0 ? 1 - side : side,
      },
      gesture,
    );
    // In a narrow window the table is below the graphs.
    element("graphs", HTMLDivElement).scrollIntoView({ block: "nearest" });
  }

  /** @param {number} name */
  makeRow(name) {
    const { data, rows, metric, sides } = this.model;
    const parts = /** @type {("self" | "total")[]} */ (["self", "total"]);
    const cells = parts.map((part) =>
      make("td", this.verdict(name, part), formatShare(this.figure(name, part), 1, sides !== null)),
    );
    const row = make(
      "tr",
      data.texts[name] === this.view.chosen ? "chosen" : "",
      ...cells,
      make("td", "", makeName(data.texts[name])),
    );
    Object.assign(row.dataset, { name: data.texts[name], self: rows.self[name], total: rows.total[name] });
    row.tabIndex = 0;
    row.title = `${data.texts[name]}\n${parts.map((part) => `${part} ${formatValue(rows[part][name], metric)}`).join(", ")}`;
    row.onclick = () => this.choose(name);
    row.onkeydown = (event) => event.key !== "Enter" || this.choose(name);
    return row;
  }

  /** @returns {{names: number[], count: number}} the first rows, and the number of all */
  rank() {
    const { rows, sides } = this.model;
    const part = this.view.sortsByTotal ? "total" : "self";
    const names = [];
    for (let name = 0; name < rows.total.length; name++) {
      const isThere = rows.total[name] > 0 || sides?.some((side) => side.rows.total[name] > 0);
      if (isThere && (!this.matches || this.matches[name])) names.push(name);
    }
    const keys = new Float64Array(rows.total.length);
    for (const name of names)
      keys[name] =
        Math.abs(this.figure(name, part)) + (sides && this.verdict(name, part) !== "faint" ? 1 : 0) || 0;
    // Sorting bare numbers is many times quicker, and finds the few rows that need their order.
    const least = Float64Array.from(names, (name) => keys[name]).sort()[
      Math.max(names.length - this.limit, 0)
    ];
    const first = names
      .filter((name) => keys[name] >= least)
      .sort((a, b) => keys[b] - keys[a] || rows.total[b] - rows.total[a]);
    return { names: first.slice(0, this.limit), count: names.length };
  }

  /**
   * @param {View} view
   * @param {Uint8Array | null} matches by name
   */
  show(view, matches) {
    this.view = view;
    this.matches = matches;
    this.draw();
  }

  draw() {
    const { names, count } = this.rank();
    const focused =
      document.activeElement instanceof HTMLTableRowElement ? document.activeElement.dataset.name : undefined;
    const rows = names.map((name) => this.makeRow(name));
    const more = element("more", HTMLButtonElement);
    this.body.replaceChildren(...rows);
    if (focused !== undefined)
      rows.find((row) => row.dataset.name === focused)?.focus({ preventScroll: true });
    more.hidden = count <= names.length;
    more.textContent = `${formatCount(count - names.length)} more`;
    element("by-self", HTMLButtonElement).ariaPressed = String(!this.view.sortsByTotal);
    element("by-total", HTMLButtonElement).ariaPressed = String(this.view.sortsByTotal);
  }
}
