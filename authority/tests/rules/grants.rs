//! Standing approvals: what one covers, and the forgeries that overstep it.

use authority::{
    incident::{command, proposal::Param},
    ledger::canonical,
    receipt::{Code, GrantUse, Requirement, verify},
    tenant::{
        Change,
        grant::{Bound, Grant, Signed, Use},
    },
    *,
};

use crate::{
    forgeries::{Forgery, rewrite},
    history::*,
};

impl History {
    /// The first use of a grant that covers the usual proposal, unless `change` narrows it before it is signed.
    pub fn grant_use(&mut self, change: impl FnOnce(&mut Grant)) -> Use {
        let mut grant = Grant {
            id: [0x9a; 10].into(),
            revision: 1,
            token: TOKEN.into(),
            target: "checkout".into(),
            action: "reduce_concurrency".into(),
            scope: (self.format > Format::FIRST).then_some(Scope::EVERYWHERE),
            run: None,
            definitions: [Digest([1; 32])].into(),
            params: [("limit".into(), Bound::Range { min: 8, max: 16 })].into(),
            uses: 3,
            expires_at: self.now.plus_seconds(3_600),
        };
        change(&mut grant);
        let (event, change) =
            self.sign_for_tenant(Role::Operator, OPERATOR, &Head::default(), Change::GrantSigned(grant));
        let object: Signed = canonical::parse(&canonical::to_bytes(&change)).unwrap();
        Use { attempt: self.attempt(), number: 1, event, object }
    }
}

const AFTERWARDS: &[Kind] = &[Kind::StartDispatch, Kind::FinishDispatch, Kind::Observe, Kind::Assess, Kind::Certify];

pub fn story(opened: History) -> History {
    opened.then(&[Kind::Propose, Kind::UseGrant]).then(AFTERWARDS)
}

/// Only the grant lacks a passkey.
pub fn clicked_among_passkeys() -> History {
    History::opened().then(&[Kind::Propose, Kind::UseGrant]).with_passkeys().then(AFTERWARDS)
}

/// An incident in staging, whose fix runs under a grant for `env`.
pub fn scoped(env: &str) -> History {
    let mut history = History::unopened().with_passkeys();
    let Command::Open(opening) = history.command(Kind::Open) else { unreachable!() };
    let scope = history.seal(r#"{"env":"staging","namespace":"shop"}"#);
    let mut history = history.play(Command::Open(command::Opening { scope, ..opening })).then(&[Kind::Propose]);
    let scope = Scope([("env".into(), env.into()), ("cluster".into(), String::new())].into());
    let used = history.grant_use(|grant| grant.scope = Some(scope));
    history.play(Command::UseGrant(used.into())).then(AFTERWARDS)
}

fn limit(bound: Bound) -> impl FnOnce(&mut Grant) {
    |grant| grant.params = [("limit".into(), bound)].into()
}

pub fn forgeries() -> Vec<Forgery> {
    let proposed = History::opened().with_passkeys().then(&[Kind::Propose]);
    let story = story(History::opened().with_passkeys());
    let altered = |change: &dyn Fn(&mut Use)| {
        rewrite(&story, Kind::UseGrant, |_, command| {
            let Command::UseGrant(used) = command else { unreachable!() };
            change(used);
        })
    };
    let narrower = |change: fn(&mut Grant)| altered(&|used| *used = proposed.clone().grant_use(change));
    // The proposal is another, so the grant's use is put in without asking the rules.
    let forced = |mut history: History| {
        let (mut event, command) = (story.steps[2].0.clone(), history.command(Kind::UseGrant));
        event.object = command.digest();
        history.steps.push((event, command));
        crate::forgeries::rechain(history)
    };
    use Code::*;
    vec![
        ("grant-below-range", OutsideGrant, narrower(|grant| limit(Bound::Range { min: 17, max: 32 })(grant))),
        ("grant-above-range", OutsideGrant, narrower(|grant| limit(Bound::Range { min: 1, max: 15 })(grant))),
        (
            "grant-value-of-another-type",
            OutsideGrant,
            narrower(|grant| limit(Bound::OneOf { values: vec![Param::Text("16".into())] })(grant)),
        ),
        ("grant-without-that-parameter", OutsideGrant, narrower(|grant| grant.params.clear())),
        ("grant-for-another-token", OutsideGrant, narrower(|grant| grant.token = [0; 10].into())),
        ("grant-for-another-target", OutsideGrant, narrower(|grant| grant.target = "billing".into())),
        ("grant-for-another-action", OutsideGrant, narrower(|grant| grant.action = "restart".into())),
        ("grant-for-another-definition", OutsideGrant, narrower(|grant| grant.definitions.clear())),
        ("grant-without-a-scope", OutsideGrant, narrower(|grant| grant.scope = None)),
        ("grant-for-another-scope", OutsideGrant, scoped("production").full().to_zip()),
        ("grant-expired", OutsideGrant, narrower(|grant| grant.expires_at = Timestamp::default())),
        ("grant-overdrawn", OutsideGrant, altered(&|used| used.number = 4)),
        ("grant-for-a-manual-action", OutsideGrant, forced(History::opened().propose_manual())),
        ("grant-for-two-approvers", OutsideGrant, forced(History::opened().propose(|new, _| new.approvers = 2))),
        ("grant-widened", BindingMismatch, altered(&|used| used.object.grant.uses = 99)),
        ("grant-from-an-agent", BindingMismatch, altered(&|used| used.event.actor.role = Role::Agent)),
        (
            "grant-widened-and-rehashed",
            BadAssertion,
            altered(&|used| {
                used.object.grant.uses = 99;
                used.event.object = Digest::of(canonical::Label::Object, &used.object);
            }),
        ),
        (
            "grant-claimed-for-a-click",
            RoleForbidden,
            rewrite(&History::opened().tell_the_story(), Kind::Approve, |event, _| {
                event.assurance = Some(Assurance::Grant);
            }),
        ),
        (
            "grant-signer-reviews",
            SeparationOfDuties,
            rewrite(&self::story(History::opened()), Kind::Certify, |event, _| {
                event.actor.person = Some(person(OPERATOR));
            }),
        ),
    ]
}

fn answer(change: impl FnOnce(&mut Grant), alter: impl FnOnce(&mut Use)) -> &'static str {
    let mut history = History::opened().then(&[Kind::Propose]);
    let mut used = history.grant_use(change);
    alter(&mut used);
    history.answer(Command::UseGrant(used.into()))
}

#[test]
fn the_bounds_of_a_grant_are_inclusive_and_its_expiry_is_not() {
    assert_eq!(answer(limit(Bound::Range { min: 16, max: 16 }), |used| used.number = 3), "OK");
    assert_eq!(answer(limit(Bound::OneOf { values: vec![Param::Integer(16)] }), |_| {}), "OK");
    assert_eq!(answer(|_| {}, |used| used.number = 0), "OUTSIDE_GRANT");
    let now = History::opened().then(&[Kind::Propose]).now;
    assert_eq!(answer(|grant| grant.expires_at = now, |_| {}), "OUTSIDE_GRANT");
}

#[test]
fn a_grant_counts_only_if_an_operator_signed_it_on_this_tenants_chain() {
    let alterations: [fn(&mut Use); 5] = [
        |used| used.event.tenant = [0; 10].into(),
        |used| used.event.chain = "another".into(),
        |used| used.event.kind = "token_issued".into(),
        |used| used.event.actor.role = Role::Administrator,
        |used| used.event.actor.person = None,
    ];
    assert_eq!(alterations.map(|alter| answer(|_| {}, alter)), ["DIGEST_MISMATCH"; 5]);
}

#[test]
fn a_grant_does_not_revive_an_expired_proposal() {
    let mut history = History::opened().then(&[Kind::Propose]);
    history.now = history.now.plus_seconds(900);
    assert_eq!(history.answer_to(Kind::UseGrant), "PROPOSAL_EXPIRED");
}

#[test]
fn a_report_names_the_signer_and_the_use() {
    let bundle = story(History::opened().with_passkeys()).full();
    let report = verify(&bundle, &trust(), Requirement::Passkey).unwrap();
    assert_eq!(report.grant_uses, [GrantUse { grant: [0x9a; 10].into(), number: 1, seq: 3 }]);
    assert_eq!(report.statements.passkey, 2);
    let told = "as use 1 of 3 of grant grt_9a9a9a9a9a9a9a9a9a9a, which Test person 2 (operator) signed to hold everywhere. Signed with";
    assert!(report.story[2].contains(told), "{}", report.story[2]);
}

#[test]
fn bounds_read_as_people_write_them() {
    let values = vec![Param::Text("a".into()), Param::Boolean(true)];
    assert_eq!(
        [Bound::Range { min: 1, max: 4 }, Bound::OneOf { values }].map(|b| b.to_string()),
        ["1 to 4", "a or true"]
    );
}

fn scope(pairs: &[(&str, &str)]) -> Scope {
    Scope(pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

#[test]
fn a_scope_holds_where_each_label_that_it_names_has_that_value_or_is_absent() {
    let incidents = [
        scope(&[("env", "staging")]),
        scope(&[("env", "staging"), ("namespace", "shop")]),
        scope(&[("env", "staging"), ("cluster", "eu")]),
        scope(&[("env", "production")]),
        scope(&[]),
    ];
    let covered = |scope: &Scope| incidents.each_ref().map(|labels| scope.covers(&labels.0));
    assert_eq!(covered(&scope(&[("env", "staging"), ("cluster", "")])), [true, true, false, false, false]);
    assert_eq!(covered(&Scope::EVERYWHERE), [true; 5]);
}

#[test]
fn a_grant_is_for_a_fix_only_with_its_target_action_parameters_and_scope() {
    let is_for = |change: fn(&mut Grant)| {
        let mut history = History::opened();
        history.grant_use(change).object.grant.is_for(&history.step().fix, &scope(&[("env", "staging")]).0)
    };
    assert!(is_for(|_| {}) && is_for(|grant| grant.scope = Some(scope(&[("env", "staging")]))));
    let others: [fn(&mut Grant); 8] = [
        |grant| grant.target = "billing".into(),
        |grant| grant.action = "restart".into(),
        |grant| limit(Bound::Range { min: 1, max: 15 })(grant),
        |grant| limit(Bound::OneOf { values: vec![Param::Integer(15)] })(grant),
        |grant| grant.params.clear(),
        |grant| grant.params = [("replicas".into(), Bound::Range { min: 8, max: 16 })].into(),
        |grant| grant.scope = Some(scope(&[("env", "production")])),
        |grant| grant.scope = None,
    ];
    assert_eq!(others.map(is_for), [false; 8]);
}

#[test]
fn a_range_admits_only_integers() {
    let proposed = History::opened().propose(|new, _| {
        new.first.fix.params.insert("limit".into(), Param::Text("16".into()));
    });
    assert_eq!(proposed.answer_to(Kind::UseGrant), "OUTSIDE_GRANT");
}

#[test]
fn a_scope_reads_as_people_say_it() {
    assert_eq!(scope(&[]).to_string(), "everywhere");
    let exact = scope(&[("env", "staging"), ("cluster", ""), ("namespace", "")]);
    assert_eq!(exact.to_string(), "where env=staging and there is no cluster or namespace");
}
