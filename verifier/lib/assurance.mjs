// Words for what stands behind an event: a passkey, or only the server's word.

import { isPaired } from "./passkey.mjs";
import { printable } from "./text.mjs";

/** @import { Recorded } from "./ledger.mjs" */

/** @param {Recorded} entry */
export function assuranceOf({ event, decision, needsStatement, pinned }) {
  const [signed, confirmed] = decision === event ? ["Signed", "Confirmed"] : ["The grant was signed", "The grant was confirmed"];
  if (decision.signature) {
    const passkey = pinned ? "that your trust file pins to this person" : "that is this person's on the server's word only";
    const device = isPaired(decision) ? " on a paired device" : "";
    return ` ${signed}${device} at ${printable(decision.signature.origin)} with a passkey ${passkey}.`;
  }
  if (!needsStatement) return "";
  const how = decision.assurance === "console" ? "on the server's command line" : "with a plain click";
  return ` ${confirmed} ${how}, not with a passkey, so this is the server's word.`;
}
