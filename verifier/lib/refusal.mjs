// The one way a check fails: with a stable code and a sentence.

/**
 * @typedef {"E_USAGE" | "E_BAD_ARCHIVE" | "E_TOO_LARGE" | "E_MISSING_FILE" | "E_MALFORMED"
 *   | "E_UNSUPPORTED_ALGORITHM" | "E_UNTRUSTED_KEY" | "E_BAD_SIGNATURE" | "E_UNSUPPORTED_FORMAT"
 *   | "E_KEY_NOT_VALID" | "E_FILE_MISMATCH" | "E_SURPLUS_FILE" | "E_UNSUPPORTED_EVENT"
 *   | "E_LAX_POLICY" | "E_INCOMPLETE" | "E_BAD_DISCLOSURE" | "E_BROKEN_CHAIN"
 *   | "E_BINDING_MISMATCH" | "E_ROLE_FORBIDDEN" | "E_ILLEGAL_TRANSITION" | "E_BAD_ASSERTION"
 *   | "E_WRONG_TOOLS" | "E_NOT_PINNED" | "E_PASSKEY_REQUIRED" | "E_BAD_TIMING"
 *   | "E_SEPARATION_OF_DUTIES" | "E_VERDICT_MISMATCH" | "E_OUTSIDE_GRANT" | "E_PAIRED_DEVICE_REQUIRED"
 *   | "E_BAD_PROOF" | "E_UNKNOWN_LOG" | "E_NOT_WITNESSED" | "E_OTHER_TENANT" | "E_RECEIPT_MISSING"
 *   | "E_RECEIPT_REWRITTEN" | "E_GRANT_OVERDRAWN" | "E_LOG_FORKED"} Code
 */

export class Refusal extends Error {
  /**
   * @param {Code} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} condition
 * @param {Code} code
 * @param {string} message what is wrong when the condition is false
 * @returns {asserts condition}
 */
export function ensure(condition, code, message) {
  if (!condition) throw new Refusal(code, message);
}

/**
 * A condition that has no code of its own.
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
export function legal(condition, message) {
  ensure(condition, "E_ILLEGAL_TRANSITION", message);
}

/**
 * Runs a check of one thing, and names that thing in any refusal.
 * @template T
 * @param {string} subject
 * @param {() => T | Promise<T>} check
 */
export async function about(subject, check) {
  try {
    return await check();
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(error.code, `${subject}: ${error.message}`) : error;
  }
}

/**
 * @template T
 * @param {number} seq
 * @param {() => T | Promise<T>} check
 */
export function atEvent(seq, check) {
  return about(`event ${seq}`, check);
}
