// Keeps relative times current, by the server's clock, and puts the exact local time at hand.

import { meta } from "./http.js";

const skew = Number(meta("server-time")) - Date.now();
/** Each unit's length in seconds, largest first. One is used from two of it upwards, as on the server. */
const UNITS = /** @type {const} */ ([["day", 86_400], ["hour", 3_600], ["minute", 60], ["second", 1]]);
const relative = new Intl.RelativeTimeFormat("en");
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now() - skew) / 1_000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? [];
    const text = unit && length ? relative.format(Math.round(seconds / length), unit) : "just now";
    if (time.textContent !== text) time.textContent = text;
    if (time.title === time.dateTime) time.title = exact.format(moment);
  }
}
