// Brings the page up to date by changing only what differs, so that focus, selection, open sections
// and half-typed text all survive. An element with `data-keep` belongs to a script, and is left alone.

import { Idiomorph } from "./idiomorph.js";
import { holdStill } from "./steady.js";
import { showTimes } from "./times.js";

/** The reader's own doing, which the server's copy knows nothing of. */
const READERS = new Set(["open", "aria-busy", "data-edited"]);
/** These attributes give a field its default, which the browser shows only until the reader changes the field. */
const DEFAULTS = new Set(["value", "checked", "selected"]);
/** The server gives its own kept elements an id, so a script added any that has none. */
const ADDED = "[data-keep]:not([data-own-id])";

const RETRY_MS = 2_000;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let retry;
let running = Promise.resolve();
let isQueued = false;

/** @param {boolean} isOffline */
export function showOffline(isOffline) {
  const toast = document.getElementById("offline");
  // The page is current again, and shows for itself whether a command got through.
  if (!isOffline && !toast?.hidden) document.querySelectorAll(".form-error[data-passing]").forEach((error) => error.remove());
  toast?.toggleAttribute("hidden", !isOffline);
}

/** Calls that come while one is under way share the next, so an older page never lands on a newer. */
export function refresh() {
  if (!isQueued) {
    isQueued = true;
    running = running.then(() => {
      isQueued = false;
      clearTimeout(retry);
      return load().catch(() => {
        showOffline(true);
        // Nothing else may change for a long time, so the page must not wait for the next change.
        retry = setTimeout(refresh, RETRY_MS * (1 + Math.random()));
      });
    });
  }
  return running;
}

async function load() {
  const response = await fetch(location.href, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(15_000) });
  if (response.redirected) return location.assign(response.url);
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  showOffline(false);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const [main, freshMain] = [document, fresh].map((page) => page.querySelector("main"));
  if (!main || !freshMain) return;
  document.title = fresh.title;
  if (!holdStill(freshMain)) update(main, freshMain);
  showTimes();
}

/**
 * @param {Element} main
 * @param {Element} freshMain
 */
function update(main, freshMain) {
  lendIds(main);
  lendIds(freshMain);
  try {
    Idiomorph.morph(main, freshMain, {
      callbacks: {
        beforeNodeMorphed: prepare,
        beforeNodeRemoved: (node) => !(node instanceof Element && node.matches(ADDED)),
        beforeAttributeUpdated: (name) => !READERS.has(name) && !DEFAULTS.has(name),
      },
    });
  } finally {
    for (const element of main.querySelectorAll("*")) {
      setAttribute(element, "id", element.getAttribute("data-own-id"));
      element.removeAttribute("data-own-id");
    }
  }
}

/**
 * Idiomorph tells elements apart by id alone, so each borrows one that spells out what it is and what it is in.
 * A form is then only reused for the same address, and a field for the same name in the same form, so that
 * neither a button nor typed text can come to mean something else.
 * @param {Element} parent
 */
function lendIds(parent) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const child of parent.children) {
    const [id, action, name] = ["id", "action", "name"].map((attribute) => child.getAttribute(attribute));
    setAttribute(child, "data-own-id", id);
    const kind = JSON.stringify([child.nodeName, id, action, name, child.matches(ADDED)]);
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    child.setAttribute("id", `${parent.getAttribute("id")}${kind}${counts.get(kind)}`);
    lendIds(child);
  }
}

/**
 * @param {Node} node
 * @param {Node} fresh
 * @returns {boolean} whether Idiomorph may change the node
 */
function prepare(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element)) return true;
  // A text that is being edited keeps the revision that it began from, so that it cannot overwrite a later one unseen.
  if (node.matches("[data-keep], [data-precious][data-edited]")) return false;
  // Idiomorph would overwrite what the reader entered along with the default.
  for (const name of DEFAULTS) setAttribute(node, name, fresh.getAttribute(name));
  // Idiomorph would move elements aside to reuse the text after them, and a move loses what is selected in them.
  if (outline(node) !== outline(fresh)) [...node.childNodes].slice(1).forEach((child) => child instanceof Text && child.remove());
  return true;
}

/** @param {Element} parent */
function outline(parent) {
  return [...parent.childNodes].map((child) => (child instanceof Element ? child.getAttribute("id") : child.nodeName)).join();
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | null} value
 */
function setAttribute(element, name, value) {
  if (value === null) element.removeAttribute(name);
  else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
}
