// Functions' names: how they are searched for, and shortened so that the function's own stays in sight.
"use strict";
/* global make */
/* exported makeMatcher, makeName, shortenName, hashName, fileName */

/**
 * @param {string} name
 * @returns {{scope: string, own: string, rest: string}} `rest` has its template arguments and the like
 */
function splitName(name) {
  let [start, end, depth] = [0, 0, 0];
  for (let at = 0; at < name.length; at++) {
    const operator =
      name[at] === "o" &&
      !/\w/.test(name[at - 1] ?? "") &&
      /^operator(\(\)|\[\]|[-+*/%^&|~!=<>,]+)/.exec(name.slice(at, at + 11));
    if (operator) {
      at += operator[0].length - 1;
    } else if ("<({[".includes(name[at])) {
      if (depth++ === 0 && at > start) end ||= at;
    } else if (">)}]".includes(name[at])) {
      depth = Math.max(depth - 1, 0);
    } else if (depth === 0 && name.startsWith("::", at)) {
      [start, end] = [++at + 1, 0];
    }
  }
  end ||= name.length;
  return { scope: name.slice(0, start), own: name.slice(start, end), rest: name.slice(end) };
}

/** @param {string} text */
function withoutArguments(text) {
  let [kept, depth] = ["", 0];
  for (const character of text) {
    if (character === ">" && depth > 0) depth--;
    if (depth === 0) kept += character === "<" ? "<…" : character;
    if (character === "<") depth++;
  }
  return kept;
}

/**
 * Leaves out template arguments first, then scopes from the outermost, and last the name's own end.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
function shortenName(context, name, width) {
  const fits = (/** @type {string} */ text) =>
    text.length <= width / 2 && context.measureText(text).width <= width;
  if (fits(name)) return name;
  const { scope, own, rest } = splitName(name);
  const scopes = withoutArguments(scope).split("::");
  for (let first = 0; first < scopes.length - 1 || first === 0; first++) {
    const text = `${first ? "…" : ""}${scopes.slice(first).join("::")}${own}${withoutArguments(rest)}`;
    if (fits(text)) return text;
  }
  let shown = own;
  for (let length = own.length, needed; length > 0 && (needed = context.measureText(shown).width) > width;) {
    length = Math.min(length - 1, Math.floor((length * width) / needed));
    shown = `${own.slice(0, length)}…`;
  }
  return shown;
}

/**
 * The style sheet gives the function's own part its room first.
 * @param {string} name
 */
function makeName(name) {
  const { scope, own, rest } = splitName(name);
  const parts = [
    make("span", "scope", scope.slice(0, -2)),
    make("span", "own", scope.slice(-2), own),
    make("span", "rest", rest),
  ];
  return make("span", "name", ...parts.filter((part) => part.textContent));
}

/**
 * A search is for the text as it is typed, in either case. Between slashes it is a regular expression.
 * @param {string} search
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function makeMatcher(search) {
  const text = search.trim();
  const pattern = new RegExp(
    /^\/.+\/$/.test(text) ? text.slice(1, -1) : text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"),
    "i",
  );
  return (name) => pattern.test(name);
}

/**
 * Stands for the name in a link. It need only differ from those of the frame's siblings.
 * @param {string} name
 */
function hashName(name) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** @param {string} path */
function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
