// Reads a dropped folder. Browsers have two ways to do so: handles and entries. Only Chromium has
// handles, and its entries cannot be read by a page that was opened from disk, so both are needed.

/** @import { Chosen } from "./files.mjs" */
/** @typedef {{name: string, file: () => Promise<File>} | {name: string, children: () => Promise<Item[]>}} Item a file or a folder */
/** @typedef {FileSystemFileHandle | {kind: "directory", name: string, values: () => AsyncIterable<Handle>}} Handle */

/**
 * @param {Handle} handle
 * @returns {Item}
 */
function fromHandle(handle) {
  if (handle.kind === "file") return { name: handle.name, file: () => handle.getFile() };
  const children = async () => {
    const items = [];
    for await (const child of handle.values()) items.push(fromHandle(child));
    return items;
  };
  return { name: handle.name, children };
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Item}
 */
function fromEntry(entry) {
  const { name } = entry;
  if (entry.isFile) return { name, file: () => new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject)) };
  const children = async () => {
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    const items = [];
    // A reader gives a folder's entries in batches, and then an empty one.
    for (;;) {
      /** @type {FileSystemEntry[]} */
      const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      if (batch.length === 0) return items;
      for (const child of batch) items.push(fromEntry(child));
    }
  };
  return { name, children };
}

/** @param {DataTransferItem & {getAsFileSystemHandle?: () => Promise<Handle>}} item */
async function fromTransfer(item) {
  return item.getAsFileSystemHandle ? fromHandle(await item.getAsFileSystemHandle()) : fromEntry(/** @type {FileSystemEntry} */ (item.webkitGetAsEntry()));
}

/**
 * @param {Item[]} items
 * @param {string} prefix
 * @param {Map<string, File>} files
 */
async function addItems(items, prefix, files) {
  for (const item of items) {
    if ("children" in item) await addItems(await item.children(), `${prefix}${item.name}/`, files);
    else files.set(prefix + item.name, await item.file());
  }
  return files;
}

/**
 * One folder is the folder to audit. Anything more is audited as if it all lay in one.
 * Call this during the drop event, after which the browser empties the items.
 * @param {DataTransferItem[]} transferred
 * @returns {Promise<Chosen>}
 */
export async function droppedFolder(transferred) {
  const items = await Promise.all(transferred.map(fromTransfer));
  const top = items.length === 1 && "children" in items[0] ? await items[0].children() : items;
  return { files: await addItems(top, "", new Map()), isFolder: true };
}
