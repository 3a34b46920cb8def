// Turns what was picked into files by path.

/**
 * @typedef {object} Chosen
 * @property {Map<string, File>} files by their paths inside the folder, or by name
 * @property {boolean} isFolder
 */

/**
 * @param {File[]} files
 * @returns {Chosen}
 */
export function looseFiles(files) {
  return { files: new Map(files.map((file) => [file.name, file])), isFolder: false };
}

/**
 * @param {File[]} files from a folder picker, whose paths begin with the folder's own name
 * @returns {Chosen}
 */
export function pickedFolder(files) {
  return { files: new Map(files.map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ""), file])), isFolder: true };
}
