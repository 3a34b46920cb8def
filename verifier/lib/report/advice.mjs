// What to do next after each kind of failure.

/** @import { Code } from "../refusal.mjs" */

const DAMAGED =
  "If this is an export of several receipts, unpack it and check the folder. Otherwise ask for the bundle again, exactly as the server exported it, and do not edit or repack it. If that copy fails too, keep both and report it as possible tampering.";
const TOO_NEW = "Get the verifier of the server's release or a later one, and try again. If that fails too, treat the receipt as forged.";
const BROKE_THE_RULES =
  "A key that you trust signed a history that the rules do not allow, so another copy will not help. Keep this file, and report it to whoever answers for the server's security.";
const TWO_HISTORIES =
  "The server's key has signed histories that contradict each other. Keep all these files, ask whether the server was restored from a backup, and report it to whoever answers for its security.";

/** @type {Record<Exclude<Code, "E_USAGE">, string>} */
export const ADVICE = {
  E_BAD_ARCHIVE: DAMAGED,
  E_TOO_LARGE: "Check that this file is a receipt. If it is, ask for its redacted copy, which is smaller.",
  E_MISSING_FILE: DAMAGED,
  E_MALFORMED: `Check that this verifier is no older than the server. ${DAMAGED}`,
  E_BAD_SIGNATURE: DAMAGED,
  E_FILE_MISMATCH: DAMAGED,
  E_SURPLUS_FILE: DAMAGED,
  E_BAD_DISCLOSURE: DAMAGED,
  E_BAD_PROOF: "Ask for a fresh copy of the bundle or checkpoint that is named, and do not open it in an editor. If that fails too, keep both and report it as possible tampering.",
  E_UNSUPPORTED_ALGORITHM: TOO_NEW,
  E_UNSUPPORTED_FORMAT: TOO_NEW,
  E_UNSUPPORTED_EVENT: TOO_NEW,
  E_UNTRUSTED_KEY:
    "Check that the trust file is this server's. If its key has been rotated, get a newer trust file (countersign keys export), separately from the receipt.",
  E_KEY_NOT_VALID:
    "Ask the server's administrator why the key is no longer valid. If it leaked, only a copy that witnesses signed before the leak can verify, with a trust file that gives the time as leaked_at.",
  E_UNKNOWN_LOG:
    "Check that the trust file is this tenant's. If the log was restarted, find out why before you add its new name to the trust file, because a restart can hide a changed history.",
  E_NOT_WITNESSED:
    "Check that your trust file lists the witnesses, then ask for a fresh export once they have signed. Without witnesses, the times and the absence of other receipts are the server's word.",
  E_NOT_PINNED: "Confirm the decision with the person who made it. If it was theirs, get a newer trust file (countersign keys export), separately from the receipt.",
  E_PASSKEY_REQUIRED: "Confirm the decision with the person who made it. Ask for less only if you accept the server's word that they did.",
  E_PAIRED_DEVICE_REQUIRED:
    "Confirm the decision with the person who made it. If it was the team's own policy that asked for a paired device, the server broke it: keep this file and report that.",
  E_LAX_POLICY: BROKE_THE_RULES,
  E_INCOMPLETE: BROKE_THE_RULES,
  E_BROKEN_CHAIN: BROKE_THE_RULES,
  E_BINDING_MISMATCH: BROKE_THE_RULES,
  E_ROLE_FORBIDDEN: BROKE_THE_RULES,
  E_ILLEGAL_TRANSITION: BROKE_THE_RULES,
  E_BAD_ASSERTION: BROKE_THE_RULES,
  E_WRONG_TOOLS: BROKE_THE_RULES,
  E_BAD_TIMING: BROKE_THE_RULES,
  E_SEPARATION_OF_DUTIES: BROKE_THE_RULES,
  E_VERDICT_MISMATCH: BROKE_THE_RULES,
  E_OUTSIDE_GRANT: BROKE_THE_RULES,
  E_OTHER_TENANT: "Put each tenant's receipts in a folder of their own, and audit each folder.",
  E_RECEIPT_MISSING:
    "Ask for an export that includes the missing receipts. If the server cannot give them, it has lost or is withholding them: keep these files and report that.",
  E_RECEIPT_REWRITTEN: TWO_HISTORIES,
  E_LOG_FORKED: TWO_HISTORIES,
  E_GRANT_OVERDRAWN: "More may have run than its signer allowed. Have the standing approval revoked, and go through the incidents that are named with its signer.",
};
