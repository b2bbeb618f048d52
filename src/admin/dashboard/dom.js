// @ts-check
// Builds the page from nodes. A string only ever becomes text, never markup.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {(Node | string)[]} cells */
export function row(...cells) {
  return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

/**
 * Leaves alone a cell that has not changed, so that a refresh takes no focus, selection or click away.
 * @param {string} selector A table's body.
 * @param {HTMLTableRowElement[]} rows
 * @param {string} whenEmpty
 */
export function fill(selector, rows, whenEmpty) {
  const body = find(selector, HTMLTableSectionElement);
  const nothing = Object.assign(element("td", "nothing", whenEmpty), { colSpan: 9 });
  const wanted = rows.length ? rows : [element("tr", "", nothing)];
  while (body.rows.length > wanted.length) body.deleteRow(-1);
  for (const [index, fresh] of wanted.entries()) {
    const old = body.rows[index];
    if (!old) body.append(fresh);
    else if (!old.cells[0].isEqualNode(fresh.cells[0])) old.replaceWith(fresh);
    else {
      for (const [column, cell] of [...fresh.cells].entries()) {
        if (!old.cells[column].isEqualNode(cell)) old.cells[column].replaceWith(cell);
      }
    }
  }
}

/**
 * @param {string} selector
 * @param {string} text
 */
export function say(selector, text) {
  const target = find(selector, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
}

/**
 * A listener that does a job, and shows why if it fails.
 * @param {string} selector Where the error goes.
 * @param {() => Promise<void>} job
 * @returns {(event?: Event) => Promise<void>}
 */
export function reporting(selector, job) {
  return async (event) => {
    event?.preventDefault();
    try {
      await job();
      say(selector, "");
    } catch (error) {
      say(selector, error instanceof Error ? error.message : String(error));
    }
  };
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 1 ? 2 : value < 100 ? 1 : 0 });
}
