// What every page does. It holds no tool code, so the review area can load it too.

import { announce, submit } from "./forms.js";
import { refresh } from "./refresh.js";
import { showTimes } from "./times.js";

const POLL_MS = 5_000;
const COPIED_MS = 2_000;

document.addEventListener("submit", submit);

/** Says beside a batch's button what it covers, since some of it may be out of view. */
function countChosen() {
  const chosen = [...document.querySelectorAll("input[data-kind]:checked")].map((box) => box.getAttribute("data-kind"));
  const counts = [...new Set(chosen)].map((kind) => `${kind}: ${chosen.filter((other) => other === kind).length}`);
  document.getElementById("chosen")?.replaceChildren(counts.join(", "));
}

document.addEventListener("change", countChosen);
// A browser can bring ticks back with the page.
addEventListener("pageshow", countChosen);

document.addEventListener("input", ({ target }) => target instanceof Element && target.closest("form")?.toggleAttribute("data-edited", true));
document.addEventListener("reset", ({ target }) => target instanceof Element && target.removeAttribute("data-edited"));
addEventListener("beforeunload", (event) => document.querySelector("[data-precious][data-edited]") && event.preventDefault());

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { copy, chooseAll, dismiss } = target.dataset;
  if (dismiss !== undefined) announce(null);
  if (chooseAll) {
    const boxes = [...document.getElementsByName(chooseAll)].filter((box) => box instanceof HTMLInputElement);
    const checked = !boxes.every((box) => box.checked);
    boxes.forEach((box) => (box.checked = checked));
    countChosen();
  }
  if (copy) {
    const copied = navigator.clipboard.writeText(document.getElementById(copy)?.textContent ?? "");
    target.dataset.label ??= target.textContent ?? "";
    target.textContent = await copied.then(() => "Copied", () => "Select it and copy");
    setTimeout(() => restoreLabel(target), COPIED_MS);
  }
});

/**
 * "Copied" is true only for a moment: the text may change, and so may the clipboard.
 * @param {HTMLElement} button
 */
function restoreLabel(button) {
  if (button.dataset.label) button.textContent = button.dataset.label;
}

// The dialog shows one secret after another. Its `close` event does not bubble.
document.getElementById("issued")?.addEventListener("close", () => {
  for (const button of document.querySelectorAll("#issued [data-copy]")) restoreLabel(/** @type {HTMLElement} */ (button));
});

announce(sessionStorage.getItem("notice"));
sessionStorage.removeItem("notice");

showTimes();
setInterval(showTimes, 1_000);

// A list polls rather than holding a stream: a browser allows only six connections to a site.
if ("poll" in document.body.dataset) setInterval(() => document.hidden || refresh(), POLL_MS);
