// A scripted model for the built-in responders. They triage, record one hypothesis, propose the cure, assess the verdict
// and write it up.

import { startStandIn } from "./stand-in.mjs";

/** @import { Scope } from "./relay.mjs" */

const CLAIM = { statement: "The last deployment is slow.", claim_type: "causal", confidence: "plausible", falsifying_test: "Roll it back." };

/** @type {Record<string, ((seen: string) => [tool: string, input: object]) | undefined>} What each role does first. */
const CALLS = {
  triage: () => ["record_triage", { team: "shop" }],
  investigator: () => ["record_hypothesis", CLAIM],
  remediation: () => ["propose_mitigation", { action: "roll_back", params: {}, rationale: CLAIM.statement }],
  assessor: (seen) => {
    const observation = seen.match(/obs_[0-9a-f]{20}/g)?.at(-1);
    return ["record_postcheck_assessment", { observation_id: observation, classification: "recovered", rationale: "As measured." }];
  },
  scribe: () => ["submit_papers", { narrative: [{ text: "It was rolled back." }], change_record: [{ text: "It was rolled back." }] }],
};

/** @param {Scope} t */
export const startModel = (t) =>
  startStandIn(t, (_, body) => {
    /** @type {{ messages: { role: string, content: string }[] }} */
    const { messages } = JSON.parse(String(body));
    const role = messages[1].content.match(/^\{"role":"(\w+)"/m)?.[1] ?? "";
    const call = messages.some((message) => message.role === "assistant") ? undefined : CALLS[role]?.(String(body));
    const delta = call
      ? { tool_calls: [{ index: 0, id: "call_0", function: { name: call[0], arguments: JSON.stringify(call[1]) } }] }
      : { content: "Nothing to add." };
    return { body: `data: ${JSON.stringify({ choices: [{ delta, finish_reason: "stop" }] })}\n\ndata: [DONE]\n\n` };
  });
