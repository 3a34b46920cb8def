//! The team's policy: kept, broken and overridden, and the devices that it asks for.

use authority::{
    Kind::*,
    incident::proposal::{Proposal, Risk},
    ledger::canonical,
    receipt::{Code, RemarkKind, Requirement, verify},
    tenant::{
        Change,
        approval::{Adoption, ApprovalPolicy, ApprovalRule, InForce, Pairing},
    },
    *,
};
use serde_json::json;

use crate::{
    forgeries::{Forgery, rewrite, rewrite_list, with_member},
    history::*,
};

const COLLEAGUE: u8 = 4;
const ADMINISTRATOR: u8 = 8;
const AFTERWARDS: &[Kind] = &[StartDispatch, FinishDispatch, Observe, Assess, Certify];

/// Two people besides the proposer, everywhere, unless one overrides that.
pub const TWO: ApprovalRule =
    ApprovalRule { env: None, risk: Risk::Low, approvers: 2, proposer_may_approve: false, may_override: true };

pub fn of(rules: &[ApprovalRule]) -> ApprovalPolicy {
    ApprovalPolicy { rules: rules.into(), ..ApprovalPolicy::default() }
}

fn asking_for(pairing: Pairing) -> ApprovalPolicy {
    ApprovalPolicy { paired_device: Some(pairing), ..ApprovalPolicy::default() }
}

impl History {
    pub fn adoption(&mut self, policy: ApprovalPolicy) -> Command {
        let head = Head { seq: self.incident.in_force.seq, ..Head::default() };
        let (event, change) =
            self.sign_for_tenant(Role::Administrator, ADMINISTRATOR, &head, Change::ApprovalPolicySet(policy));
        let object = canonical::parse(&canonical::to_bytes(&change)).unwrap();
        Command::AdoptPolicy(Adoption { event, object, env: String::new() }.into())
    }

    fn under(mut self, policy: ApprovalPolicy) -> Self {
        let adoption = self.adoption(policy);
        self.play(adoption)
    }

    fn try_as(&self, number: u8, kind: Kind) -> Result<Self, &'static str> {
        let mut history = self.clone();
        let command = history.command(kind);
        history.wait_for(kind);
        let request = history.request(Role::Operator, number, command);
        history.submit(request).map(|()| history).map_err(|refusal| refusal.code())
    }

    fn decided_by(&self, number: u8, kind: Kind) -> Self {
        self.try_as(number, kind).unwrap()
    }

    fn on_devices(self, paired: bool) -> Self {
        Self { paired, ..self }
    }
}

fn waiting_under(policy: ApprovalPolicy) -> History {
    History::opened().with_passkeys().under(policy).then(&[Propose])
}

pub fn kept() -> History {
    waiting_under(of(&[TWO])).decided_by(OPERATOR, Approve).decided_by(COLLEAGUE, Approve).then(AFTERWARDS)
}

/// The agent's host is alone.
pub fn overridden() -> History {
    waiting_under(of(&[TWO])).decided_by(HOST, OverridePolicy).decided_by(HOST, Approve).then(AFTERWARDS)
}

pub fn overridden_and_signed_off() -> History {
    overridden().decided_by(COLLEAGUE, SignOff)
}

pub fn alone_with_no_policy() -> History {
    let proposed = History::opened().with_passkeys().propose_manual();
    proposed.decided_by(HOST, Approve).decided_by(HOST, Attest).then(&[Observe, Assess, Certify])
}

pub fn on_paired_devices() -> History {
    History::opened().with_passkeys().on_devices(true).under(asking_for(Pairing::All)).tell_the_story()
}

/// Only the approval is signed on a device.
pub fn paired_from_a_risk_up() -> History {
    waiting_under(asking_for(Pairing::Low)).on_devices(true).then(&[Approve]).on_devices(false).then(AFTERWARDS)
}

pub fn with_windows_hello() -> History {
    History::opened().with_passkeys().then(&[Propose]).decided_by(WINDOWS, Approve).then(AFTERWARDS)
}

fn replaced() -> (History, Command) {
    let waiting = History::opened().with_passkeys().then(&[Propose]);
    let (amends, mut replaced) = (Some(waiting.attempt()), waiting.then(&[Replace]));
    let own = Command::Propose(Proposal { amends, ..replaced.proposal() }.into());
    (replaced, own)
}

pub fn amended() -> History {
    let (mut history, own) = replaced();
    let request = history.request(Role::Operator, OPERATOR, own);
    history.submit(request).unwrap();
    history.then(&[Approve]).then(AFTERWARDS)
}

/// The clock jumps a year ahead while the action runs, and comes back.
pub fn clock_corrected() -> History {
    let mut history = History::opened().with_passkeys().then(&[Propose, Approve, StartDispatch]);
    let right_time = history.now;
    history.now = right_time.plus_seconds(365 * 86_400);
    let mut history = history.then(&[FinishDispatch]);
    history.now = right_time;
    history.submit(by_application(Command::CorrectClock, right_time)).unwrap();
    history.then(&[Observe, Assess, Certify])
}

fn remarks(history: &History) -> Vec<RemarkKind> {
    verify(&history.full(), &trust(), Requirement::Passkey).unwrap().remarks.iter().map(|remark| remark.kind).collect()
}

#[test]
fn a_policy_adds_approvers_and_keeps_the_proposer_out() {
    let waiting = waiting_under(of(&[TWO]));
    assert_eq!(waiting.try_as(HOST, Approve).err(), Some("SEPARATION_OF_DUTIES"));
    let half = waiting.decided_by(OPERATOR, Approve);
    assert_eq!(half.incident.state, State::AwaitingApproval);
    assert_eq!(half.decided_by(COLLEAGUE, Approve).incident.state, State::Executing);
}

#[test]
fn a_policy_never_asks_for_less_than_the_catalogue_even_when_overridden() {
    let lax = ApprovalRule { approvers: 1, proposer_may_approve: true, ..TWO };
    for rule in [lax, ApprovalRule { approvers: 3, ..TWO }] {
        let waiting = History::opened().under(of(&[rule])).propose(|proposal, _| proposal.approvers = 2);
        let alone = waiting.decided_by(HOST, OverridePolicy).decided_by(HOST, Approve);
        assert_eq!(alone.incident.state, State::AwaitingApproval);
        assert_eq!(alone.decided_by(OPERATOR, Approve).incident.state, State::Executing);
    }
}

#[test]
fn a_policy_that_comes_later_holds_for_a_proposal_that_waits() {
    let half =
        History::opened().propose(|proposal, _| proposal.approvers = 2).decided_by(HOST, Approve).under(of(&[TWO]));
    assert_eq!(
        half.decided_by(OPERATOR, Approve).incident.state,
        State::AwaitingApproval,
        "the proposer's no longer counts"
    );
}

#[test]
fn a_rule_holds_in_every_spelling_of_its_environment_and_where_none_is_known() {
    let rule = ApprovalRule { env: Some("Production".into()), risk: Risk::Medium, ..TWO };
    let applies = |env: &str, risk| {
        !InForce { seq: 1, policy: of(std::slice::from_ref(&rule)), env: env.into() }.rules_for(risk).is_empty()
    };
    for env in ["prod", "PRD", "eu-production", "prod_us", "", " - "] {
        assert!(applies(env, Risk::Medium) && applies(env, Risk::High) && !applies(env, Risk::Low), "{env}");
    }
    assert!(!applies("staging", Risk::High) && !applies("products", Risk::High) && !applies("本番", Risk::High));
}

#[test]
fn a_rule_holds_only_where_the_environment_has_every_word_of_its_own() {
    let applies = |(named, env): (&str, &str)| {
        let policy = of(&[ApprovalRule { env: Some(named.into()), ..TWO }]);
        InForce { seq: 1, policy, env: env.into() }.rules_for(Risk::Low).len()
    };
    assert_eq!([("dev", "development"), ("stage", "staging"), ("eu-prod", "prod.eu.2")].map(applies), [1; 3]);
    assert_eq!([("eu-prod", "prod"), ("eu-prod", "us-prod"), ("eu1", "eu2")].map(applies), [0; 3]);
}

#[test]
fn a_policy_has_at_most_twenty_rules_each_with_one_to_three_approvers() {
    let is_sound = |rules: &[ApprovalRule]| of(rules).check().is_ok();
    assert_eq!([0, 20, 21].map(|count| is_sound(&vec![TWO; count])), [true, true, false]);
    let answers = [0, 1, 3, 4].map(|approvers| is_sound(&[TWO, ApprovalRule { approvers, ..TWO }]));
    assert_eq!(answers, [false, true, true, false]);

    let mut history = History::opened();
    let Command::AdoptPolicy(mut adoption) = history.adoption(of(&[TWO])) else { unreachable!() };
    adoption.object.policy.rules[0].approvers = 4;
    adoption.event.object = Digest::of(canonical::Label::Object, &adoption.object);
    assert_eq!(history.answer(Command::AdoptPolicy(adoption)), "ILLEGAL_TRANSITION");
}

#[test]
fn a_policy_may_be_adopted_again_but_never_after_a_newer_one() {
    let history = History::opened().under(of(&[])).under(of(&[TWO]));
    assert_eq!([1, 2].map(|step| history.answer(history.steps[step].1.clone())), ["DIGEST_MISMATCH", "OK"]);
}

#[test]
fn a_policy_says_all_that_it_asks_in_a_sentence_each() {
    assert_eq!(of(&[]).sentences(), ["It asks for nothing beyond the catalogue."]);
    assert_eq!(asking_for(Pairing::All).sentences(), ["Every decision is signed on a paired device."]);
    let env = Some("prod".into());
    let one = ApprovalRule { env, risk: Risk::High, approvers: 1, proposer_may_approve: true, may_override: false };
    let policy =
        ApprovalPolicy { rules: vec![TWO, one], paired_device: Some(Pairing::Medium), refuses_lax_passkeys: true };
    let sentences = [
        "Everywhere, from low risk up: 2 approvers besides the proposer. One person may override that.",
        "In prod, from high risk up: 1 approver. One person may not override that.",
        "From medium risk up, a fix is decided on a paired device. So are grants, tokens and changes to people.",
        "Passkeys that may not verify their user are refused.",
    ];
    assert_eq!(policy.sentences(), sentences);
}

#[test]
fn an_override_is_given_once_and_in_time_and_goes_with_a_withdrawn_approval() {
    let waiting = History::opened().under(of(&[TWO])).propose(|proposal, _| proposal.approvers = 2);
    let after = |seconds| History { now: waiting.now.plus_seconds(seconds), ..waiting.clone() };
    assert_eq!([898, 899].map(|seconds| after(seconds).answer_to(OverridePolicy)), ["OK", "PROPOSAL_EXPIRED"]);
    let overridden = waiting.then(&[OverridePolicy, Approve]);
    assert_eq!(overridden.answer_to(OverridePolicy), "ILLEGAL_TRANSITION");
    assert_eq!(overridden.then(&[WithdrawApproval]).answer_to(OverridePolicy), "OK");
}

#[test]
fn an_override_needs_every_rule_to_allow_it_and_then_a_second_person() {
    let firm = ApprovalRule { may_override: false, ..TWO };
    for policy in [of(&[]), of(&[TWO, firm])] {
        assert_eq!(waiting_under(policy).try_as(OPERATOR, OverridePolicy).err(), Some("ILLEGAL_TRANSITION"));
    }
    let running = waiting_under(of(&[TWO])).decided_by(OPERATOR, Approve).decided_by(OPERATOR, OverridePolicy);
    assert_eq!(running.incident.state, State::Executing);
    for party in [HOST, OPERATOR] {
        assert_eq!(running.try_as(party, SignOff).err(), Some("SEPARATION_OF_DUTIES"));
    }
    let signed_off = running.decided_by(COLLEAGUE, SignOff);
    assert_eq!(signed_off.try_as(COLLEAGUE, SignOff).err(), Some("DIGEST_MISMATCH"));
}

#[test]
fn a_grant_covers_only_what_its_signer_could_approve_alone() {
    let one = ApprovalRule { approvers: 1, ..TWO };
    assert_eq!(waiting_under(of(std::slice::from_ref(&one))).answer_to(UseGrant), "OK");
    assert_eq!(waiting_under(of(&[TWO])).answer_to(UseGrant), "OUTSIDE_GRANT");
    assert_eq!(waiting_under(of(&[TWO])).decided_by(HOST, OverridePolicy).answer_to(UseGrant), "OUTSIDE_GRANT");

    let mut own = History::opened().under(of(&[one]));
    let proposal = own.command(Propose);
    let request = own.request(Role::Agent, OPERATOR, proposal);
    own.submit(request).unwrap();
    assert_eq!(own.answer_to(UseGrant), "OUTSIDE_GRANT", "its signer hosts the agent");

    let relaxed = waiting_under(of(&[TWO])).decided_by(COLLEAGUE, Approve).under(of(&[]));
    assert_eq!(relaxed.answer_to(UseGrant), "OUTSIDE_GRANT", "someone has approved it already");
}

#[test]
fn a_device_is_asked_for_from_the_risk_that_the_policy_names() {
    let asks = |pairing, risk, kind| {
        let waiting = History::opened().under(asking_for(pairing)).propose(|proposal, _| proposal.risk = risk);
        waiting.incident.needs_device(kind, Role::Operator)
    };
    assert!(asks(Pairing::Medium, Risk::Medium, Approve) && asks(Pairing::Medium, Risk::High, OverridePolicy));
    assert!(!asks(Pairing::Medium, Risk::Low, Approve) && !asks(Pairing::Low, Risk::High, Note));
    assert!(asks(Pairing::All, Risk::Low, Note) && !asks(Pairing::All, Risk::High, Reject));
    for kind in [Approve, UseGrant, ApproveUndo, OverrideTurn, OverridePolicy, Attest] {
        assert_eq!([Risk::Medium, Risk::High].map(|risk| asks(Pairing::High, risk, kind)), [false, true], "{kind}");
    }
    assert!(asks(Pairing::High, Risk::Low, SignOff) && asks(Pairing::All, Risk::Low, UseGrant));
    assert!(!waiting_under(of(&[TWO])).incident.needs_device(SignOff, Role::Operator));
}

#[test]
fn a_receipt_remarks_on_one_person_an_override_and_a_clock() {
    use RemarkKind::*;
    assert_eq!(remarks(&kept()), []);
    assert_eq!(remarks(&overridden()), [OverrideOpen, OnePerson]);
    assert_eq!(remarks(&overridden_and_signed_off()), [OverrideSignedOff, OnePerson]);
    assert_eq!(remarks(&clock_corrected()), [ClockCorrected]);
    let report = verify(&alone_with_no_policy().full(), &trust(), Requirement::Passkey).unwrap();
    assert!(report.remarks[0].text.ends_with("approved it and attested that it was done. Nobody else approved it."));
}

#[test]
fn whoever_had_a_part_in_a_proposal_cannot_review_its_amendment() {
    assert!(amended().incident.memories[0].involved.contains(&person(HOST)));
    let (replaced, own) = replaced();
    assert_eq!(replaced.then(&[Propose, Reject]).answer(own), "DIGEST_MISMATCH");
}

#[test]
fn a_corrected_clock_brings_the_window_back() {
    let steps = clock_corrected().steps;
    let at = |kind| steps.iter().find(|(_, command)| command.kind() == kind).unwrap().0.at;
    assert_eq!(at(Observe).since(at(CorrectClock)).as_secs(), 30 + u64::from(WINDOW_SECONDS));
}

/// As `history`, by a server that did not hold it to the policy which it put on the ledger.
fn as_if_under(history: &History, policy: ApprovalPolicy) -> Vec<u8> {
    let (event, adoption) = History::opened().with_passkeys().under(policy).steps.remove(1);
    let event = Event { at: history.steps[0].0.at, ..event };
    rewrite_list(history, |steps| steps.insert(1, (event, adoption)))
}

pub fn forgeries() -> Vec<Forgery> {
    let usual = History::opened().with_passkeys().tell_the_story();
    let not_by_the_proposer = of(&[ApprovalRule { approvers: 1, ..TWO }]);
    let adoption = |change: fn(&mut Adoption)| {
        rewrite(&kept(), AdoptPolicy, |_, command| {
            let Command::AdoptPolicy(adoption) = command else { unreachable!() };
            change(adoption);
        })
    };
    let mut elsewhere = History::opened().with_passkeys();
    let Command::AdoptPolicy(mut staging) = elsewhere.adoption(of(&[])) else { unreachable!() };
    staging.env = "staging".into();
    let elsewhere = elsewhere.play(Command::AdoptPolicy(staging)).tell_the_story();
    let revised = History::opened().with_passkeys().under(of(&[])).under(of(&[])).tell_the_story();
    let at = revised.steps[2].0.at;
    let revised = History {
        steps: Vec::from_iter(
            revised.steps.into_iter().map(|(event, it)| (Event { at: event.at.max(at), ..event }, it)),
        ),
        ..revised
    };
    let mut firm = overridden();
    firm.steps[1] =
        History::opened().with_passkeys().under(of(&[ApprovalRule { may_override: false, ..TWO }])).steps.remove(1);
    let signing_off = overridden().decided_by(COLLEAGUE, SignOff);
    let first = History::of_the_first_format().with_passkeys().tell_the_story();
    let signed_anew = |history: &History, passkey: Passkey, paired| {
        rewrite(history, Approve, |event, _| {
            let mut statement = event.signature.take().unwrap().statement;
            statement.paired = paired;
            event.signature = Some(passkey.sign(statement));
        })
    };

    use Code::*;
    vec![
        ("policy-broken-by-one-approver", IllegalTransition, as_if_under(&usual, of(&[TWO]))),
        (
            "policy-broken-by-the-proposer",
            SeparationOfDuties,
            as_if_under(&alone_with_no_policy(), not_by_the_proposer),
        ),
        ("policy-broken-at-the-desk", PairedDeviceRequired, as_if_under(&usual, asking_for(Pairing::Low))),
        (
            "policy-broken-by-a-grant",
            OutsideGrant,
            as_if_under(&crate::grants::story(History::opened().with_passkeys()), of(&[TWO])),
        ),
        (
            "policy-broken-by-an-unpaired-grant",
            PairedDeviceRequired,
            as_if_under(&crate::grants::story(History::opened().with_passkeys()), asking_for(Pairing::Low)),
        ),
        ("policy-loosened-after-signing", BindingMismatch, adoption(|it| it.object.policy.rules.clear())),
        ("policy-of-an-operator", BindingMismatch, adoption(|it| it.event.actor.role = Role::Operator)),
        ("policy-with-no-signature", BadAssertion, adoption(|it| it.event.signature = None)),
        ("policy-older-than-the-last", BindingMismatch, rewrite_list(&revised, |steps| steps.swap(1, 2))),
        ("policy-of-another-environment", BindingMismatch, elsewhere.full().to_zip()),
        ("override-not-allowed", IllegalTransition, rewrite_list(&firm, |_| {})),
        (
            "override-signed-off-by-its-author",
            SeparationOfDuties,
            rewrite(&signing_off, SignOff, |event, _| {
                (event.actor.person, event.assurance, event.signature) =
                    (Some(person(HOST)), Some(Assurance::Session), None);
            }),
        ),
        (
            "paired-after-signing",
            BadAssertion,
            rewrite(&usual, Approve, |event, _| event.signature.as_mut().unwrap().statement.paired = true),
        ),
        (
            "rs256-forged",
            BadAssertion,
            rewrite(&with_windows_hello(), Approve, |event, _| {
                event.signature.as_mut().unwrap().assertion.value.0[9] ^= 1;
            }),
        ),
        ("amends-nothing", BindingMismatch, with_member(&usual, Propose, "/amends", json!(Digest([1; 32])))),
        ("format-1-amends", IllegalTransition, with_member(&first, Propose, "/amends", json!(Digest([1; 32])))),
        ("format-1-paired", BadAssertion, signed_anew(&first, Passkey::of(OPERATOR), true)),
        ("format-1-rs256", BadAssertion, signed_anew(&first, Passkey::of(WINDOWS), false)),
        (
            "clock-set-back-in-silence",
            BrokenChain,
            rewrite_list(&clock_corrected(), |steps| steps.retain(|(_, command)| command.kind() != CorrectClock)),
        ),
        (
            "clock-corrected-forwards",
            BadTiming,
            rewrite(&clock_corrected(), CorrectClock, |event, _| event.at = event.at.plus_seconds(400 * 86_400)),
        ),
    ]
}
