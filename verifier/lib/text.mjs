// Makes values from a bundle fit to show to a person.

export const LONG_TEXT = 2000;
const MAX_ITEMS = 100;

/**
 * One line that cannot move a terminal's cursor, reorder the words around it or pose as a line of
 * the report. A direction override is spelled out, as it can mean that someone else saw different words.
 * @param {string} text
 * @param {number} most characters to keep
 */
export function printable(text, most = 200) {
  const kept = text
    .slice(0, most)
    .replace(/[\t\n\v\f\r\u0085\u2028\u2029]+/g, " ")
    .replace(/[\u202A-\u202E\u2066-\u2069]/g, (override) => `‹U+${override.charCodeAt(0).toString(16).toUpperCase()}›`)
    .replace(/[\p{Control}\p{Bidi_Control}\p{Surrogate}]/gu, "");
  return text.length > most ? `${kept}… [shortened]` : kept;
}

/**
 * Text keeps no quotation marks of its own kind, so it cannot end the quotation and speak as the verifier.
 * @param {string | undefined} text undefined if it is not disclosed
 * @param {number} [most]
 */
export function quoted(text, most = LONG_TEXT) {
  return text === undefined ? "[withheld]" : `“${printable(text, most).replace(/[“”]/g, '"')}”`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} inWords
 */
export function firstFew(items, inWords) {
  const told = items.slice(0, MAX_ITEMS).map(inWords);
  return items.length > MAX_ITEMS ? [...told, `and ${items.length - MAX_ITEMS} more`] : told;
}

/** @param {number} time milliseconds since 1970 */
export function moment(time) {
  return new Date(time).toISOString().replace("T", " ").replace(/\.\d+Z$/, " UTC");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
