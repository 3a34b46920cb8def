// Submits forms without leaving the page: a refusal loses nothing typed, an agent's call is never
// cut off by a navigation, and a command that needs a passkey asks for it.

import { awaitDevice } from "./device.js";
import { post } from "./http.js";
import * as passkeys from "./passkeys.js";
import { refresh } from "./refresh.js";
import { noteEffect } from "./taps.js";

/** @import { Reply } from "./http.js" */

const NO_PASSKEY = "Your passkey did not answer, so nothing was done. Try again, or use the device that holds it.";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Safari has checkVisibility() only from 17.4. What is inside a folded section can still have a box.
 * @param {HTMLFormElement} form
 */
const isShown = (form) => form.getClientRects().length > 0 && !form.closest("details:not([open])");

/** @param {string | null} text */
export function announce(text) {
  const notice = element("notice");
  notice.hidden = !text;
  notice.children[0].textContent = text;
}

/** @param {SubmitEvent} event */
export async function submit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  // A field named `action` or `method` would hide the form's own property.
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;

  if (!isFilledFor(form, event.submitter)) return;

  form.querySelector(".form-error")?.remove();
  form.setAttribute("aria-busy", "true");
  const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  /** @type {Reply} */
  const reply = await send(form, url, new FormData(form, event.submitter)).catch(() => ({
    error: { code: "PASSKEY_REQUIRED", message: NO_PASSKEY, retryable: true },
  }));
  form.removeAttribute("aria-busy");
  if (reply.error) showError(form, reply.error);
  else await finish(form, reply);
}

/**
 * A field can be required by one button of a form, and not by the others.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
function isFilledFor(form, button) {
  const field = form.elements.namedItem(button?.dataset.requires ?? "");
  if (!(field instanceof HTMLInputElement)) return true;
  field.value = field.value.trim();
  field.required = true;
  const isFilled = field.reportValidity();
  field.required = false;
  return isFilled;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} url
 * @param {FormData} fields
 * @returns {Promise<Reply>}
 */
async function send(form, url, fields) {
  const { ceremony } = form.dataset;
  let reply;
  if (ceremony === "create" || ceremony === "get") {
    const options = await post(`${url}/challenge`, {});
    if (options.error) return options;
    const response = await passkeys[ceremony](/** @type {any} */ (options));
    reply = await post(url, { ...response, next: fields.get("next") });
  } else {
    const isUpload = form.getAttribute("enctype") === "multipart/form-data";
    reply = await post(url, isUpload ? fields : new URLSearchParams(/** @type {any} */ (fields)));
  }
  if (reply.sent) {
    const outcome = await awaitDevice(reply.sent);
    if (outcome) return outcome;
    fields.set("here", reply.sent.nonce);
    return send(form, url, fields);
  }
  if (!reply.statement) return reply;
  const statement = `${document.body.dataset.area}/statements/${reply.statement.nonce}`;
  const signed = await passkeys.get(reply.statement).catch(async (error) => {
    await post(`${statement}/decline`, {});
    throw error;
  });
  return post(statement, signed);
}

/**
 * @param {HTMLFormElement} form
 * @param {import("./http.js").Refusal} refusal
 */
function showError(form, { message, retryable }) {
  // The form may be gone, if what refused it also changed the page.
  if (!isShown(form)) return announce(message);
  const error = Object.assign(document.createElement("p"), { className: "form-error", textContent: message });
  error.setAttribute("role", "alert");
  error.dataset.keep = "";
  error.toggleAttribute("data-passing", retryable);
  form.append(error);
}

/**
 * @param {HTMLFormElement} form
 * @param {Reply} reply
 */
async function finish(form, { next, notice, issued }) {
  noteEffect();
  if (issued) await showIssued(issued, notice);
  const message = issued ? null : notice;
  const { pathname, search } = new URL(next, location.href);
  // The address can hold a search, a claim that is being revised or half a plan. Only the form that it is for ends that.
  const keepsQuery = search === location.search || (search === "" && !("spendsQuery" in form.dataset));
  if (pathname !== location.pathname || !keepsQuery) {
    if (message) sessionStorage.setItem("notice", message);
    location.assign(next);
    return;
  }
  form.reset();
  announce(message);
  await refresh();
  // The button that had the focus has usually gone. Someone who has moved on meanwhile stays where they are.
  const isLost = document.activeElement === document.body || (!isShown(form) && form.contains(document.activeElement));
  if (isLost) (element("now") ?? element("main")).focus();
}

/**
 * @param {{ what: string, value: string, qr?: { size: number, path: string } }} issued
 * @param {string | null} notice
 */
function showIssued({ what, value, qr }, notice) {
  const code = element("issued-qr");
  code.toggleAttribute("hidden", !qr);
  code.setAttribute("viewBox", `0 0 ${qr?.size ?? 0} ${qr?.size ?? 0}`);
  code.children[0].setAttribute("d", qr?.path ?? "");
  element("issued-what").textContent = what;
  element("issued-notice").textContent = notice;
  element("issued-value").textContent = value;
  const dialog = /** @type {HTMLDialogElement} */ (element("issued"));
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true })).then(() => {
    element("issued-value").textContent = "";
    code.children[0].removeAttribute("d");
  });
}
