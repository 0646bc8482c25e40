// The table of functions.
"use strict";
/* global element, formatShare */
/* exported FunctionTable */

const ROWS_SHOWN = 200;

class FunctionTable {
  /**
   * @param {Model} model
   * @param {(name: string) => void} onPick
   */
  constructor(model, onPick) {
    this.model = model;
    this.onPick = onPick;
    this.rows = /** @type {Row[]} */ ([]);
    this.matches = /** @type {boolean[] | null} */ (null);
    this.diffSign = 0;
    this.byTotal = false;
    for (const id of ["by-self", "by-total"]) {
      element(id, HTMLButtonElement).addEventListener("click", () => {
        this.byTotal = id === "by-total";
        this.draw();
      });
    }
  }

  /**
   * @param {Row} row
   * @returns {number[]} self and total time, or in a diff their change
   */
  figures(row) {
    if (!this.diffSign) return [row.self, row.total];
    return [this.diffSign * (row.self - row.otherSelf), this.diffSign * (row.total - row.otherTotal)];
  }

  /** @param {Row} row */
  line(row) {
    const name = this.model.data.names[row.name];
    const line = Object.assign(document.createElement("tr"), { tabIndex: 0 });
    for (const time of this.figures(row)) {
      line.insertCell().textContent = formatShare(time, this.model.total[0], this.diffSign !== 0);
    }
    line.insertCell().textContent = name;
    line.title = `${name}\nself ${this.model.format(row.self)}, total ${this.model.format(row.total)}`;
    line.addEventListener("click", () => this.onPick(name));
    line.addEventListener("keydown", (event) => event.key === "Enter" && this.onPick(name));
    return line;
  }

  draw() {
    const { matches } = this;
    const ranked = this.rows
      .filter((row) => !matches || matches[row.name])
      .map((row) => ({ row, key: Math.abs(this.figures(row)[Number(this.byTotal)]) }))
      .sort((a, b) => b.key - a.key || b.row.total - a.row.total);
    element("functions", HTMLTableSectionElement).replaceChildren(
      ...ranked.slice(0, ROWS_SHOWN).map(({ row }) => this.line(row)),
    );
    element("by-self", HTMLButtonElement).ariaPressed = String(!this.byTotal);
    element("by-total", HTMLButtonElement).ariaPressed = String(this.byTotal);
  }
}
