// Draws a report. Whatever comes from a file is shown through textContent.

/** @import { Report, Section } from "../lib/report/layout.mjs" */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} text
 */
function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/**
 * @param {Section} section
 * @param {"h2" | "h3"} heading
 */
function sectionElement({ title, items, from, stressed = false }, heading) {
  const list = element(from === undefined ? "ul" : "ol");
  if (from !== undefined) list.setAttribute("start", String(from));
  for (const item of items) list.append(element("li", item));
  const section = element("section");
  section.classList.toggle("stressed", stressed);
  section.append(element(heading, title), list);
  return section;
}

/** @param {{label: string, report: Report}} bundle */
function bundleElement({ label, report: { code, headline, sections } }) {
  const details = element("details");
  details.className = code === "VERIFIED" ? "bundle" : "bundle refused";
  details.append(element("summary", label));
  // A year's folder holds thousands of histories, so each is drawn only when it is first unfolded.
  const draw = () => details.append(element("p", `${code}: ${headline}`), ...sections.map((section) => sectionElement(section, "h3")));
  details.addEventListener("toggle", draw, { once: true });
  return details;
}

/** @param {Report} report with an empty code while there is no result */
export function show({ code, headline, sections, bundles = [] }) {
  byId("verdict").classList.toggle("verified", code === "VERIFIED");
  byId("verdict").classList.toggle("refused", code.startsWith("E_"));
  byId("code").textContent = code;
  byId("headline").textContent = headline;
  byId("sections").replaceChildren(...sections.map((section) => sectionElement(section, "h2")));
  if (bundles.length === 0) return;
  const listing = element("section");
  listing.append(element("h2", "Each receipt"));
  for (const bundle of bundles) listing.append(bundleElement(bundle));
  byId("sections").append(listing);
}
