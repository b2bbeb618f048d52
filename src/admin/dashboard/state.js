// What all pages share. Each update draws the page again.

const TOKEN = "querygate admin token";

/**
 * @typedef {object} DialogOptions
 * @property {string} title
 * @property {View} body
 * @property {string} confirm The label of the button that submits the form.
 * @property {boolean} [isDangerous]
 * @property {(field: (name: string) => string) => Promise<string>} run Does the work, and says what was done.
 */

export const state = {
  /** The token lasts as long as the tab. */
  token: sessionStorage.getItem(TOKEN),
  signInMessage: "",
  /** @type {Status | null} */
  status: null,
  /** Why the gateway's last answer is out of date, or an empty string. */
  outage: "",
  /** @type {Stats[]} The node's totals over the last few minutes, the oldest first. */
  samples: [],
  /** Rises with each change that the operator makes, so that all data is read again. */
  revision: 0,
  /** @type {DialogOptions | null} */
  dialog: null,
  /** @type {{ account: string, id: string, key: string }[]} New keys that the operator has not dismissed. */
  issuedKeys: [],
  toast: "",
};

let redraw = () => {};

/** @param {() => void} listener */
export function onUpdate(listener) {
  redraw = listener;
}

/** @param {Partial<typeof state>} change */
export function update(change) {
  Object.assign(state, change);
  redraw();
}

/** @param {string} token */
export function signIn(token) {
  sessionStorage.setItem(TOKEN, token.trim());
  update({ token: token.trim(), signInMessage: "" });
}

/** @param {string} signInMessage */
export function signOut(signInMessage) {
  sessionStorage.removeItem(TOKEN);
  update({ token: null, signInMessage, status: null, outage: "", samples: [], dialog: null, toast: "" });
}

export function canWrite() {
  return state.status !== null && !state.status.read_only;
}

/** The gateway's time in milliseconds. The browser's clock may be wrong. */
export function now() {
  return Date.parse(state.status?.now ?? "");
}

let toastTimer = 0;

/** @param {string} toast */
export function announce(toast) {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => update({ toast: "" }), 5000);
  update({ toast });
}
