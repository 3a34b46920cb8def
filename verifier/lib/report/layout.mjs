// A report for people, and its form in a terminal. The command and the page show the same report.

/**
 * @typedef {object} Section
 * @property {string} title
 * @property {string[]} items
 * @property {number} [from] the number of the first item, if they are numbered
 * @property {boolean} [stressed]
 */

/**
 * @typedef {object} Report
 * @property {string} code
 * @property {string} headline
 * @property {Section[]} sections
 * @property {{label: string, report: Report}[]} [bundles] in an audit, each bundle's own report
 */

/** @param {Section[]} sections */
export function withItems(sections) {
  return sections.filter(({ items }) => items.length > 0);
}

/**
 * A terminal cannot fold anything away, so a bundle in an audit gets only its label.
 * @param {Report} report
 */
export function reportText({ code, headline, sections, bundles = [] }) {
  const listing = { title: "Each receipt (verify one by itself to read its history)", items: bundles.map(({ label }) => label) };
  const blocks = withItems([...sections, listing]).map(({ title, items, from, stressed }) => {
    const [heading, bullet] = stressed ? [title.toUpperCase(), "!"] : [title, "-"];
    return [heading, ...items.map((item, i) => `  ${from === undefined ? bullet : `${from + i}.`} ${item}`)].join("\n");
  });
  return [`${code}: ${headline}`, ...blocks].join("\n\n");
}
