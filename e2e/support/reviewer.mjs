// The demo's reviewer, without a browser.

import assert from "node:assert/strict";
import { signIn } from "./operator.mjs";

/** Gives a function that rules on a memory as its page shows it now, by default to certify it. */
export async function signInToReview(link) {
  const reviewer = await signIn(link);
  return async (memory, ruling = "memory_certified") => {
    const [, revision] = (await reviewer.get(`/review/${memory}`)).match(/name="revision" value="(\d+)"/);
    const { error } = await reviewer.post(`/review/${memory}`, { revision, ruling, reason: "I have read it." });
    assert.equal(error, undefined);
  };
}
