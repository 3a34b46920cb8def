// Connects the page's inputs to the verifier.

import { reportOf } from "../lib/report/receipt.mjs";
import { refused } from "../lib/verify.mjs";
import { check, unreadable } from "./check.mjs";
import { droppedFolder } from "./dropped.mjs";
import { looseFiles, pickedFolder } from "./files.mjs";
import { byId, show } from "./view.mjs";

/** @import { Chosen } from "./files.mjs" */

const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
const filesIn = (/** @type {string} */ id) => [...(input(id).files ?? [])];
const isTrustFile = (/** @type {File | null} */ file) => /\.(json|jwks)$/i.test(file?.name ?? "");

/** @type {Promise<Chosen> | null} A script cannot give an input the paths of a dropped folder, so they are held here. */
let dropped = null;
let latestRun = 0;

function chosenReceipts() {
  if (dropped) return dropped;
  if (filesIn("folder").length > 0) return pickedFolder(filesIn("folder"));
  return filesIn("bundle").length > 0 ? looseFiles(filesIn("bundle")) : null;
}

async function currentReport() {
  const receipts = await chosenReceipts();
  const [trust] = filesIn("trust");
  if (!receipts || !trust) {
    const missing = [receipts ? [] : "a receipt or a folder", trust ? [] : "a trust file"].flat();
    return { code: "", headline: `Waiting for ${missing.join(", and ")}.`, sections: [] };
  }
  const requirements = {
    allowClicks: input("clicks").checked,
    requirePasskey: input("require").checked,
    requirePairedDevice: input("paired").checked,
    requireWitnessed: input("witnessed").checked,
  };
  return check(receipts, { trust, kept: filesIn("kept")[0], own: filesIn("own")[0] }, requirements);
}

async function update() {
  latestRun += 1;
  const run = latestRun;
  show({ code: "", headline: "Checking…", sections: [] });
  const report = await currentReport().catch((error) => reportOf(refused(error)));
  // A slow check must not show its verdict beside files that were chosen after it began.
  if (run === latestRun) show(report);
}

/**
 * Receipts come from one place at a time, so that it is plain which files the verdict is about.
 * @param {string} id of the input that has changed
 */
function clearOtherReceipts(id) {
  if (id !== "bundle" && id !== "folder") return;
  dropped = null;
  input(id === "bundle" ? "folder" : "bundle").value = "";
}

/**
 * @param {string} id
 * @param {File[]} files
 */
function fill(id, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  input(id).files = transfer.files;
}

/** @param {DataTransferItem[]} items */
function takeFolder(items) {
  clearOtherReceipts("folder");
  input("folder").value = "";
  const reading = droppedFolder(items).catch(unreadable);
  dropped = reading;
  // The input only shows how many files there are. A failure to read them is shown by `update`.
  reading.then(({ files }) => dropped === reading && fill("folder", [...files.values()])).catch(() => {});
}

/**
 * @param {string} id
 * @param {File[]} files
 */
function takeFiles(id, files) {
  if (files.length === 0) return;
  clearOtherReceipts(id);
  fill(id, files);
}

/**
 * One file dropped on a box goes into that box. Otherwise each file goes by its name.
 * A trust file is never taken from inside a folder, where whoever made the receipts could have put it.
 * @param {DragEvent} event
 */
function drop(event) {
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const items = [...(event.dataTransfer?.items ?? [])].filter(({ kind }) => kind === "file");
  const hasFolder = items.some((item) => item.webkitGetAsEntry()?.isDirectory);
  const box = event.target instanceof Element ? event.target.closest(".file")?.querySelector("input") : null;
  if (box && files.length === 1 && !hasFolder) {
    takeFiles(box.id === "folder" ? "bundle" : box.id, files);
  } else {
    takeFiles("trust", files.filter(isTrustFile).slice(-1));
    if (hasFolder) takeFolder(items.filter((item) => !isTrustFile(item.getAsFile())));
    else takeFiles("bundle", files.filter((file) => !isTrustFile(file)));
  }
  update();
}

document.addEventListener("change", ({ target }) => {
  clearOtherReceipts(/** @type {HTMLInputElement} */ (target).id);
  update();
});
document.addEventListener("reset", () => {
  dropped = null;
  // The browser empties the inputs only after this event.
  setTimeout(update);
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", drop);
update();
