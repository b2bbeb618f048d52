// Every change is made through one dialog, which starts fresh each time and submits once.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../api.js";
import { html } from "../html.js";
import { announce, canWrite, state, update } from "../state.js";

/** @typedef {import("../state.js").DialogOptions} DialogOptions */

/**
 * A button that opens a dialog. A token that can only read gets no button.
 * @param {string} label
 * @param {DialogOptions} dialog
 * @param {"" | "primary"} [kind]
 */
export function action(label, dialog, kind = "") {
  if (!canWrite()) return null;
  return html`<button type="button" class=${dialog.isDangerous ? "danger" : kind} data-action=${label}
    aria-haspopup="dialog" onClick=${() => update({ dialog })}>${label}</button>`;
}

/**
 * @param {string} label
 * @param {View} control
 * @param {View} [hint]
 */
export function field(label, control, hint) {
  return html`<label class="field"><span>${label}</span>${control}${hint && html`<small>${hint}</small>`}</label>`;
}

/**
 * @param {string} name
 * @param {[value: string, label: string][]} options
 * @param {string | null} [chosen]
 */
export function select(name, options, chosen) {
  const items = options.map(
    ([value, label]) => html`<option value=${value} selected=${value === chosen}>${label}</option>`,
  );
  return html`<select name=${name}>${items}</select>`;
}

/**
 * The second click of a double click must not press a button that the first one has just put under the pointer.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** @param {{ options: DialogOptions }} props */
export function Dialog({ options }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const isRunning = useRef(false);
  const [progress, setProgress] = useState({ isBusy: false, error: "" });
  useLayoutEffect(() => element.current?.showModal(), []);

  function close() {
    // Closing the element gives the focus back to the button that opened it.
    element.current?.close();
    if (state.dialog === options) update({ dialog: null });
  }

  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setProgress({ isBusy: true, error: "" });
    const form = new FormData(event.currentTarget);
    try {
      const outcome = await options.run((name) => String(form.get(name) ?? "").trim());
      close();
      announce(outcome);
    } catch (error) {
      isRunning.current = false;
      setProgress({ isBusy: false, error: messageOf(error) });
      if (state.token && state.dialog !== options) announce(messageOf(error));
    }
  }

  return html`<dialog ref=${element} aria-labelledby="dialog-title" onClose=${close} onClickCapture=${ignoreSecondClick}>
    <form onSubmit=${onSubmit}>
      <h2 id="dialog-title">${options.title}</h2>
      ${options.body}
      <p class="error" role="alert">${progress.error}</p>
      <div class="controls">
        <button type="button" onClick=${close}>Cancel</button>
        <button type="submit" class=${options.isDangerous ? "primary danger" : "primary"}
          aria-disabled=${progress.isBusy}>${options.confirm}</button>
      </div>
    </form>
  </dialog>`;
}
