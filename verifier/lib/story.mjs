// Tells a verified history in sentences, one paragraph an event.

import { assuranceOf } from "./assurance.mjs";
import { claimInWords, triageInWords } from "./findings.mjs";
import { grantInWords, valueInWords } from "./grant-terms.mjs";
import { namesOf } from "./names.mjs";
import { objectOf } from "./replay.mjs";
import { rulingInWords } from "./rulings.mjs";
import { runsOf, stepsOf, undosOf } from "./runs.mjs";
import { backingInWords, demandInWords, termsInWords } from "./terms.mjs";
import { counted, firstFew, LONG_TEXT, moment, printable, quoted } from "./text.mjs";
import { endsIncident, grader, mayHaveHarmed } from "./verdict.mjs";

/** @import { Entry } from "./replay.mjs" */
/** @import { Alerts, Check, Claim, Evidence, EvidenceOf, Fix, LedgerEvent } from "./schema.mjs" */
/** @import { Observation, Proposal, Reading, Recovery, Series, Share, Step } from "./schema.mjs" */

const VERDICTS = { recovered: "recovered", not_recovered: "not recovered", inconclusive: "inconclusive" };
const BOUNDS = { below: "below", at_most: "at or below", above: "above", at_least: "at or above" };
const DISPATCHES = {
  done: "The target accepted the request",
  refused: "The request was refused",
  failed: "The request failed, and may have changed something",
  unknown: "It is unknown whether the request was carried out",
};
const SCRIPT_RUNS = {
  done: "The script succeeded",
  refused: "The script did not run",
  failed: "The script failed, and may have changed something",
  unknown: "It is unknown whether the script ran",
};
const SHARES = {
  fix: "It may have been another fix, made",
  change: "It may have been a change, reported",
  head_start: "The recovery had begun before the action, as measured",
};
const LATE_REPORTS = { done: "was accepted", refused: "did not run", failed: "failed, and may have changed something", unknown: "may have run" };

/** @param {Alerts} alerts */
function alertCounts({ firing, stale, resolved, last_resolved_at: resolvedAt }) {
  const last = resolvedAt === null ? "" : `, the last at ${moment(resolvedAt)}`;
  return `Alerts: ${firing} firing, ${stale} not heard from, ${resolved} resolved${last}.`;
}

/** @param {{memory: string}} object */
function keptAs({ memory }) {
  return `The fix and its measured result were kept for review as a memory (a lesson for later incidents), ${memory}.`;
}

/**
 * @param {Proposal} proposal
 * @param {number} position
 * @returns {string | null} such as "step 2 of 3", or null for the only step of a proposal
 */
function runName(proposal, position) {
  const steps = stepsOf(proposal);
  if (position < steps.length) return steps.length === 1 ? null : `step ${position + 1} of ${steps.length}`;
  const undo = runsOf(proposal)[position];
  return steps.length === 1 ? "the undo" : `the undo of step ${steps.findIndex((step) => step.undo === undo) + 1}`;
}

/**
 * @param {Check} check
 * @param {Series[]} series
 */
function beforeAndAfter(check, series) {
  const grade = grader(check);
  const samples = series.flatMap(({ window }) => window);
  const present = samples.filter((sample) => grade(sample) !== "missing");
  const passed = present.filter((sample) => grade(sample) === "passes").length;
  const before = series.map(({ baseline }) => baseline.at(-1) ?? null).filter((sample) => grade(sample) !== "missing");
  const range = (/** @type {(string | null)[]} */ decimals) => {
    if (decimals.length === 0) return "not measured";
    const [least, most] = [Math.min(...decimals.map(Number)), Math.max(...decimals.map(Number))];
    return least === most ? String(least) : `${least} to ${most}`;
  };
  return `Before the fix: ${range(before)}. After it: ${range(present)}, with ${passed} of ${counted(samples.length, "sample")} passing`;
}

/**
 * What a reader must know beside a verdict.
 * @param {Check[]} checks
 * @param {Observation} observation
 */
function caveatsOf(checks, observation) {
  const { type, readings, alerts, other_alerts: others, verdict } = observation;
  const recovered = verdict === "recovered";
  const caveats = [
    readings.some(({ mixed }) => mixed) && "A check read series from more than one environment.",
    recovered && alerts.firing > 0 && "The checks passed while an alert of this incident was still firing.",
    type === "late_recovery_observed" && "The recovery came late, so it is in doubt. It replaces any earlier result of this fix.",
    others && `Alerts about other subjects: ${others.unresolved} unresolved, ${others.new} new.`,
    recovered && mayHaveHarmed(checks, observation) && "Another subject began to fail, possibly because of the fix, so the recovery is in doubt.",
    recovered && !endsIncident(checks, observation) && "Another subject was still failing, so this did not end the incident.",
  ];
  return caveats.filter(Boolean);
}

class Narrator {
  /** @type {Set<string | null>} */
  #introduced = new Set();
  /** @type {Map<string, Entry>} the entry that began each attempt */
  #attempts = new Map();
  /** @type {Proposal | null} the latest */
  #proposed = null;
  /** @type {Map<string, Claim>} the latest revision of each */
  #claims = new Map();
  #texts;
  #names;

  /**
   * @param {Map<string, string>} texts
   * @param {Map<string | null, string>} names
   */
  constructor(texts, names) {
    this.#texts = texts;
    this.#names = names;
  }

  /**
   * @param {string} sealed
   * @param {number} [most]
   */
  #quote(sealed, most) {
    return quoted(this.#texts.get(sealed), most);
  }

  /**
   * Two accounts can share a name, so the first mention gives the id too.
   * @param {string | null} person
   */
  #person(person) {
    const name = this.#names.get(person);
    if (name === undefined) return String(person);
    if (this.#introduced.has(person)) return name;
    this.#introduced.add(person);
    return `${name} (${person})`;
  }

  /** @param {LedgerEvent["actor"]} actor */
  #who({ role, person, responder }) {
    if (role === "application") return "The server";
    if (responder) {
      const made = `${printable(responder.model, 200)}, definition ${responder.definition}`;
      return `The ${printable(responder.role, 200)} responder (${made}) hosted by ${this.#person(person)}`;
    }
    if (role === "agent") return `An agent hosted by ${this.#person(person)}`;
    return `${role === "reviewer" ? "Reviewer" : "Operator"} ${this.#person(person)}`;
  }

  /** @param {Fix} fix */
  #fix({ action, target, version, params }) {
    const settings = firstFew(Object.keys(params), (name) => `${name} = ${valueInWords(params[name], this.#texts)}`);
    return (
      `${printable(action)} on ${printable(target)}` +
      (version === null ? "" : ` at version ${printable(version)}`) +
      (settings.length === 0 ? "" : ` (${printable(settings.join(", "), LONG_TEXT)})`)
    );
  }

  /**
   * A sentence about an optional text, or nothing.
   * @param {string} label
   * @param {string | undefined} sealed
   */
  #labelled(label, sealed) {
    return sealed === undefined ? "" : ` ${label}: ${this.#quote(sealed)}.`;
  }

  /** @param {Step["execution"]} execution */
  #execution(execution) {
    switch (execution.kind) {
      case "request":
        return `Request to send: ${this.#quote(execution.request)}.`;
      case "script":
        return `Script to run: ${printable(execution.script)}, on the runner ${printable(execution.runner)}.`;
      case "manual":
        return `Steps to take by hand: ${this.#quote(execution.steps)}.`;
    }
  }

  /**
   * @param {Step} step
   * @returns {string}
   */
  #step({ execution, current, dry_run: dryRun, undo }) {
    return (
      this.#execution(execution) +
      this.#labelled("Value beforehand", current) +
      this.#labelled("Dry run", dryRun) +
      (undo ? ` Its undo is ${this.#fix(undo.fix)}. ${this.#step(undo)}` : "")
    );
  }

  /** @param {Recovery} recovery */
  #expectation({ subject, within_seconds: within }) {
    return this.#labelled("The fix is about", subject) + (within ? ` It may take up to ${counted(within, "second")} more to work.` : "");
  }

  /** @param {Proposal} proposal */
  #proposal(proposal) {
    const { fix, risk, approvers, rationale, objection, amends, memory, recovery } = proposal;
    const against = objection === undefined ? "" : `It carries an objection: ${this.#quote(objection)}. `;
    const steps = stepsOf(proposal);
    const numbered = steps.map((step, i) => `Step ${i + 1} is ${this.#fix(step.fix)}. ${this.#step(step)}`);
    const [what, how] = steps.length === 1 ? [this.#fix(fix), this.#step(proposal)] : [`a plan of ${steps.length} steps`, numbered.join(" ")];
    const citation = memory
      ? ` It cites the memory ${memory.object.memory}, which the server says ${memory.event.actor.person ?? "a reviewer"} certified.`
      : "";
    return (
      `proposed ${what}, rated ${risk} risk and needing ${counted(approvers, "approval")}. ` +
      `Reason: ${this.#quote(rationale)}. ${against}${how}${this.#expectation(recovery)}${citation}${this.#amendment(amends)}`
    );
  }

  /** @param {Proposal["amends"]} amends */
  #amendment(amends) {
    return amends === undefined ? "" : ` It is marked as a change of the proposal of event ${this.#attempts.get(amends)?.event.seq}.`;
  }

  /** @param {EvidenceOf<"policy_adopted">} adoption */
  #adoption(adoption) {
    const { actor, at } = adoption.event;
    const who = actor.person === null ? "an unnamed administrator" : `the administrator ${this.#person(actor.person)}`;
    return `adopted the team's policy, which ${who} set at ${moment(at)}. ${termsInWords(adoption)} ${backingInWords(adoption.event)}`;
  }

  /** @param {EvidenceOf<"grant_used">} use */
  #grantUse({ number, event, object: grant }) {
    const first = number - stepsOf(/** @type {Proposal} */ (this.#proposed)).length + 1;
    return (
      "let the proposal through under a standing approval, in place of a person's approval of it. " +
      `It ${first === number ? "was use" : `took uses ${first} to`} ${number} of ${grant.uses} of the grant ${grant.id} (revision ${grant.revision}). ` +
      `${this.#who(event.actor)} made that grant at ${moment(event.at)}, ${grantInWords(grant, this.#texts)}`
    );
  }

  /** @param {number} position among the runs of the latest proposal */
  #run(position) {
    const proposal = /** @type {Proposal} */ (this.#proposed);
    return { name: runName(proposal, position), ...runsOf(proposal)[position] };
  }

  /** @param {number} position */
  #dispatchStart(position) {
    const { name, fix, execution } = this.#run(position);
    const deed =
      execution.kind === "script"
        ? `handed the approved script ${printable(execution.script)} to the runner ${printable(execution.runner)}.`
        : "began sending exactly the request that was approved.";
    return name ? `${deed} This is ${name}: ${this.#fix(fix)}.` : deed;
  }

  /**
   * @param {EvidenceOf<"dispatch_finished" | "dispatch_reported">} result
   * @param {number} position
   */
  #dispatchResult({ type, outcome, detail, output, exit_code: exitCode }, position) {
    const { name, execution } = this.#run(position);
    const finished =
      execution.kind === "script"
        ? `finished waiting for ${name ?? "the runner"}. ${SCRIPT_RUNS[outcome]}`
        : `finished sending${name ? ` ${name}` : ""}. ${DISPATCHES[outcome]}`;
    return (
      `${type === "dispatch_finished" ? finished : `learned late that ${name ?? "the action"} ${LATE_REPORTS[outcome]}`}: ${this.#quote(detail)}.` +
      (exitCode === undefined ? "" : ` Exit code: ${exitCode}.`) +
      this.#labelled("Output", output) +
      (name && (outcome === "refused" || outcome === "failed") ? " Nothing after it ran." : "")
    );
  }

  /**
   * @param {Check} check
   * @param {Reading} reading
   * @param {boolean} bySeries
   */
  #reading(check, { partial, series }, bySeries) {
    const title = this.#texts.has(check.title) ? this.#quote(check.title, 200) : printable(check.name);
    const rule = `The check ${title} had to stay ${BOUNDS[check.passes]} ${printable(check.threshold)}.`;
    if (!bySeries || series.length === 0) return `${rule} ${beforeAndAfter(check, series)}${partial ? " and the data incomplete" : ""}.`;
    const told = series.map(
      (one) => `Series ${this.#quote(one.labels, 200)}${one.other ? ", of another subject" : ""}. ${beforeAndAfter(check, [one])}.`,
    );
    return `${rule} ${told.join(" ")}${partial ? " The data was incomplete." : ""}`;
  }

  /** @param {Share} share */
  #share({ kind, service, incident, at, summary }) {
    const where = `${printable(service)}${incident ? ` (incident ${incident})` : ""}`;
    return `${SHARES[kind]} on ${where} at ${moment(at)}: ${this.#quote(summary)}.`;
  }

  /** @param {Observation} observation */
  #credit({ verdict, shared_with: shares }) {
    if (!shares || verdict !== "recovered") return [];
    return ["This fix shares the credit, so the recovery is in doubt.", ...shares.map((share) => this.#share(share))];
  }

  /** @param {Observation} observation */
  #observation(observation) {
    const { type, attempt, window_start: start, readings, alerts, verdict } = observation;
    const began = /** @type {Entry} */ (this.#attempts.get(attempt));
    const { recovery } = /** @type {EvidenceOf<"mitigation_proposed" | "fix_attested">} */ (objectOf(began));
    const { checks, window_seconds: seconds, subject } = recovery;
    const measured = checks.map((check, i) => this.#reading(check, readings[i], subject !== undefined)).join(" ");
    return [
      ...(type === "late_recovery_observed" ? [`went on measuring the fix of event ${began.event.seq}, and`] : []),
      `watched ${subject ? `the subject ${this.#quote(subject, 200)}` : "the service"} for ${counted(seconds, "second")} from ${moment(start)}.`,
      measured || `No metric was checked, so the alerts decide. ${alertCounts(alerts)}`,
      `Result: ${VERDICTS[verdict]}.`,
      ...caveatsOf(checks, observation),
      ...this.#credit(observation),
    ].join(" ");
  }

  /** @param {string} id of a claim that the replay found on the board */
  #claim(id) {
    return claimInWords(/** @type {Claim} */ (this.#claims.get(id)), (sealed) => this.#quote(sealed));
  }

  /**
   * The rest of a sentence that begins with the actor.
   * @param {Evidence} object
   * @param {Entry} entry
   * @returns {string}
   */
  #deed(object, { event, position, demand }) {
    const why = "reason" in object && object.reason ? `Reason: ${this.#quote(object.reason)}.` : "";
    switch (object.type) {
      case "incident_opened": {
        const again = object.recurrence_of ? ` It is a recurrence of ${object.recurrence_of}.` : "";
        return `opened the incident ${this.#quote(object.title)} on ${printable(object.service)}, with severity ${object.severity}.${again}`;
      }
      case "incident_claimed":
        return "took charge of the incident.";
      case "mitigation_proposed":
        return this.#proposal(object) + (demand ? demandInWords(demand, object) : "");
      case "proposal_approved":
        return "approved the proposal.";
      case "undo_approved": {
        const undos = undosOf(/** @type {Proposal} */ (this.#proposed)).length === 1 ? "undo" : "undos";
        return `approved the proposal's ${undos}, to run if the fix does not work and every approver has signed for that.`;
      }
      case "turn_overridden": {
        const others = firstFew(object.incidents, String).join(", ") || "another incident";
        return `let the proposal go ahead without waiting for its turn, although ${others} ${object.incidents.length > 1 ? "were" : "was"} acting on the same target.`;
      }
      case "proposal_replaced":
        return "set the proposal aside, to propose a changed one.";
      case "policy_adopted":
        return this.#adoption(object);
      case "policy_overridden":
        return `overrode the team's policy for this proposal, which someone else must sign off. ${why}${demand ? "" : " The proposal then had enough approvals."}`;
      case "override_signed_off":
        return `signed off the override of the team's policy for the proposal of event ${this.#attempts.get(object.attempt)?.event.seq}.`;
      case "clock_corrected":
        return "found that its clock had been ahead, and set it back. Earlier events may be dated too late.";
      case "grant_used":
        return this.#grantUse(object);
      case "approval_withdrawn":
        return `withdrew the approval that ${this.#person(object.person)} had given, so it no longer counts.`;
      case "proposal_rejected":
        return `rejected the proposal. ${why}`;
      case "proposal_expired":
        return "dropped the proposal, which was not approved in time.";
      case "proposal_voided": {
        const deed = position === 0 ? "the proposal before anything was sent" : `${this.#run(position).name} before it was sent, and all after it`;
        return `withdrew ${deed}.${this.#labelled("Reason", object.reason)}`;
      }
      case "dispatch_held":
        return `held back ${this.#run(position).name ?? "the approved request"}, with no record of having sent it. It is unknown whether it was carried out.`;
      case "dispatch_started":
        return this.#dispatchStart(position);
      case "dispatch_finished":
      case "dispatch_reported":
        return this.#dispatchResult(object, position);
      case "action_attested":
        return `stated that ${this.#run(position).name ?? "the approved fix"} was carried out.${this.#labelled("Output", object.output)}`;
      case "fix_attested":
        return (
          `reported a fix made at ${moment(object.acted_at)} without prior approval: ${this.#fix(object.fix)}. ` +
          `Steps: ${this.#quote(object.steps)}.${this.#labelled("Output", object.output)}${this.#expectation(object.recovery)}`
        );
      case "attempt_abandoned":
        return `gave up on ${event.after?.state === "POSTCHECK_READY" ? "undoing " : ""}this fix. ${why}`;
      case "waiting_stopped":
        return "stopped waiting for this fix to work, so it has no verdict yet.";
      case "postcheck_observed":
        return this.#observation(object) + (event.after?.state === "EXECUTING" ? " Every approver had signed the undo, so that came next." : "");
      case "late_recovery_observed":
        return this.#observation(object);
      case "postcheck_unavailable":
        return `could not measure the result. ${why}`;
      case "postcheck_retried":
        return "asked for the result to be measured again.";
      case "postcheck_rescheduled":
        return `moved the start of the measurement to ${moment(object.window_start)}.`;
      case "postcheck_assessed":
        return `judged the result to be ${VERDICTS[object.classification]}: ${this.#quote(object.rationale)}. ${keptAs(object)}`;
      case "assessment_timed_out":
        return `got no assessment in time. ${keptAs(object)}`;
      case "incident_closed":
        return `closed the incident${object.merged_into ? ` by merging it into ${object.merged_into}` : ""}. ${why} ${alertCounts(object.alerts)}`;
      case "incident_reopened":
        return "reopened the incident.";
      case "incident_self_resolved":
        return `closed the incident, which cleared up before anyone acted. ${alertCounts(object.alerts)}`;
      case "incident_refired":
        return `reopened the incident, because an alert fired again before anyone had acted. ${alertCounts(object.alerts)}`;
      case "incident_regrouped":
        return object.with ? `joined the incident to the group of ${object.with}.` : "split the incident off from its group.";
      case "tools_taken":
        return "took the writing tools away from agents.";
      case "tools_returned":
        return "gave the writing tools back to agents.";
      case "triage_recorded":
      case "triage_overruled":
        return triageInWords(object, (sealed) => this.#quote(sealed));
      case "hypothesis_recorded":
        return `recorded ${this.#claim(object.id)}`;
      case "hypothesis_dismissed":
        return `dismissed ${this.#claim(object.claim)} Reason for dismissing it: ${this.#quote(object.reason)}.`;
      case "cause_settled":
        return `settled on a cause, ${this.#claim(object.claim)}`;
      case "fact_released":
        return `released a fact for use in updates: ${this.#quote(object.fact)}.`;
      case "note_signed":
        return `signed a note: ${this.#quote(object.text)}.`;
      case "update_sent":
        return `sent an update (audience: ${object.audience}, status: ${object.status}): ${this.#quote(object.text)}.`;
      case "memory_certified":
      case "memory_quarantined":
      case "memory_rejected":
      case "memory_revoked":
      case "memory_superseded":
      case "memory_expired":
      case "memory_reopened":
        return `${rulingInWords(object)}. ${why}`;
    }
  }

  /** @param {Entry} entry the next one in the history */
  tell(entry) {
    const { event } = entry;
    const object = objectOf(entry);
    if ("recovery" in object) this.#attempts.set(event.object, entry);
    if (object.type === "mitigation_proposed") this.#proposed = object;
    if (object.type === "hypothesis_recorded") this.#claims.set(object.id, object);
    // A quotation that ends a sentence needs no second full stop.
    const deed = this.#deed(object, entry).replace(/([.!?]”)\./g, "$1");
    const who = object.type === "dispatch_reported" ? "Countersign" : this.#who(event.actor);
    return `${moment(event.at)}: ${who} ${deed}${assuranceOf(entry)}`;
  }
}

/**
 * @param {Entry[]} history
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function tellStory(history, texts) {
  const narrator = new Narrator(texts, namesOf(history, texts));
  return history.map((entry) => narrator.tell(entry));
}
