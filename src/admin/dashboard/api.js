// Calls the admin API. Every path is relative, so the dashboard works under any prefix.

import { useEffect, useState } from "preact/hooks";
import { signOut, state, update } from "./state.js";

const SECOND = 1000;
const POLL_MS = 2 * SECOND;
const SAMPLES_KEPT = 150;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {string} [code]
   */
  constructor(message, code = "") {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z]/, (letter) => letter.toUpperCase()).replace(/\.?$/, ".");
}

/**
 * Builds a path from its segments, and leaves empty values out of its query string.
 * @param {string[]} segments
 * @param {Query} [query]
 */
export function path(segments, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) parameters.set(name, String(value));
  }
  return segments.map(encodeURIComponent).join("/") + (parameters.size > 0 ? `?${parameters}` : "");
}

/**
 * Keeps every digit of a whole number that is too large for JavaScript, such as an id in an attribute.
 * @param {string} text
 */
export function parseJson(text) {
  const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keepDigits = (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && rawJSON && context ? rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function send(url, options) {
  const token = state.token;
  // A header holds bytes, so a token in another script goes as its UTF-8.
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token ?? ""))}` };
  const reply = await fetch(url, { ...options, headers }).catch(() => {
    throw new ApiError("The gateway does not answer");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && state.token === token) {
    signOut(state.status ? "The admin token has changed. Sign in again." : "That is not this gateway's admin token.");
  }
  const problem = await reply.json().catch(() => null);
  throw new ApiError(problem?.detail ?? `The gateway answered with status ${reply.status}`, problem?.code);
}

/**
 * @template T
 * @param {string} url
 * @param {number} [timeout]
 * @returns {Promise<T>}
 */
export async function get(url, timeout = 120 * SECOND) {
  const reply = await send(url, { signal: AbortSignal.timeout(timeout) });
  // Of all replies, only an account's attributes hold numbers that are not counts.
  return url.startsWith("accounts/") && !url.includes("/counters") ? parseJson(await reply.text()) : reply.json();
}

/**
 * Sends a request with a body or a side effect, and then has all data read again.
 * @template T
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function submit(method, url, body = undefined) {
  try {
    const reply = await send(url, { method, body: JSON.stringify(body), signal: AbortSignal.timeout(30 * SECOND) });
    return await reply.json().catch(() => null);
  } finally {
    update({ revision: state.revision + 1 });
  }
}

/**
 * A plain link cannot carry the token, so the file is fetched first.
 * @param {string} url
 * @param {string} fileName
 */
export async function download(url, fileName) {
  const reply = await send(url, {});
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = fileName;
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Runs `work` now, and again after each pause that it returns. It rests while the tab is hidden.
 * @param {(isCurrent: () => boolean) => Promise<number>} work
 * @returns {() => void} Stops it.
 */
function repeat(work) {
  let isStopped = false;
  let timer = 0;
  async function turn() {
    const pause = document.hidden ? SECOND / 4 : await work(() => !isStopped);
    if (!isStopped) timer = setTimeout(turn, pause);
  }
  turn();
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}

/** Keeps the gateway's status and its live traffic current. */
export function watchGateway() {
  return repeat(async (isCurrent) => {
    try {
      /** @type {[Status, Stats]} */
      const [status, stats] = await Promise.all([get("status", 5 * SECOND), get("stats?brief=true", 5 * SECOND)]);
      if (isCurrent()) update({ status, outage: "", samples: [...state.samples, stats].slice(-SAMPLES_KEPT) });
    } catch (error) {
      if (isCurrent()) update({ outage: messageOf(error), samples: [] });
    }
    return POLL_MS;
  });
}

/**
 * `url` is the path that the data came from. It lags while another path loads.
 * @template T
 * @typedef {{ url?: string, data?: T, error?: unknown, isLoading: boolean }} Resource
 */

/**
 * Reads a path, and reads it again at intervals, after each change, and soon after a failure. The old data stays while
 * a new path loads, so that the page does not jump and the focus is not lost.
 * @template T
 * @param {string} url
 * @param {number} refreshSeconds
 * @returns {Resource<T>}
 */
export function useResource(url, refreshSeconds) {
  const [result, setResult] = useState(/** @type {{ url?: string, data?: T, error?: unknown }} */ ({}));
  useEffect(() => {
    return repeat(async (isCurrent) => {
      try {
        const data = await get(url);
        if (isCurrent()) setResult({ url, data });
        return refreshSeconds * SECOND;
      } catch (error) {
        if (isCurrent()) setResult({ url, error });
        return POLL_MS;
      }
    });
  }, [url, state.revision]);
  return { ...result, isLoading: result.url !== url };
}
