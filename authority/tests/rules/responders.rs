//! A built-in responder is an agent with a channel of its own, and an objection keeps a grant away.

use authority::{
    Kind::*,
    receipt::Code,
    tenant::{Change, TokenScope},
    *,
};
use serde_json::json;

use crate::{
    forgeries::{Forgery, rewrite, with_member},
    history::*,
    rosters::{By, Chain, added},
};

fn responder() -> Responder {
    Responder { role: "remediation".into(), model: "test-model".into(), definition: Digest([0xde; 32]) }
}

fn into_a_responder(actor: &mut Actor) {
    (actor.channel, actor.responder) = (Channel::Responder, Some(responder().into()));
}

fn proposed_by(mut history: History, change: impl FnOnce(&mut Actor)) -> Result<History, Refusal> {
    let objection = (history.format > Format::FIRST).then(|| history.seal("A slow database fits too."));
    let command = Command::Propose(incident::proposal::Proposal { objection, ..history.proposal() }.into());
    let mut request = history.usual(command);
    into_a_responder(&mut request.actor);
    change(&mut request.actor);
    history.submit(request).map(|()| history)
}

/// A person approves what the critic objected to.
pub fn approved_despite_an_objection() -> History {
    let proposed = proposed_by(History::opened().with_passkeys(), |_| {}).unwrap();
    proposed.then(&[Approve, StartDispatch, FinishDispatch, Observe, Assess, Certify])
}

#[test]
fn a_responder_is_an_agent_with_a_token_and_only_since_format_2() {
    let answer = |history, change: fn(&mut Actor)| proposed_by(history, change).map_or_else(|it| it.code(), |_| "OK");
    assert_eq!(answer(History::opened(), |_| {}), "OK");
    let refused = [
        answer(History::opened(), |actor| actor.token = None),
        answer(History::opened(), |actor| actor.responder = None),
        answer(History::opened(), |actor| actor.channel = Channel::Mcp),
        answer(History::opened(), |actor| actor.role = Role::Operator),
        answer(History::of_the_first_format(), |_| {}),
    ];
    assert_eq!(refused, ["ROLE_FORBIDDEN"; 5]);
}

#[test]
fn no_grant_covers_a_proposal_with_an_objection() {
    assert_eq!(History::opened().then(&[Propose]).answer_to(UseGrant), "OK");
    assert_eq!(proposed_by(History::opened(), |_| {}).unwrap().answer_to(UseGrant), "OUTSIDE_GRANT");
}

#[test]
fn a_responders_token_joins_the_roster_and_is_owned_by_an_operator() {
    let (chain, token) = (Chain::founded().then(By::Console, added(REVIEWER, Role::Reviewer)), [2; 10].into());
    let scope = TokenScope::Remediate;
    let appointed = |owner| Change::ResponderAppointed { token, responder: responder(), scope, owner: person(owner) };
    let objections = [OPERATOR, REVIEWER].map(|owner| chain.objection(By::Application, appointed(owner)));
    assert_eq!(objections, [None, Some(Code::IllegalTransition)]);

    let handed = Change::TokenHandedOver { token, owner: person(OPERATOR) };
    assert_eq!(chain.objection(By::Console, handed.clone()), Some(Code::IllegalTransition));
    assert_eq!(chain.then(By::Application, appointed(OPERATOR)).objection(By::Console, handed), None);
}

pub fn forgeries() -> Vec<Forgery> {
    let (story, first) =
        (approved_despite_an_objection(), History::of_the_first_format().then(&[Propose, Reject, Close]));
    let drop_the_objection = |_: &mut Event, command: &mut Command| {
        let Command::Propose(proposal) = command else { unreachable!() };
        proposal.objection = None;
    };
    use Code::*;
    vec![
        ("responder-approves", RoleForbidden, rewrite(&story, Approve, |event, _| into_a_responder(&mut event.actor))),
        ("responder-with-no-model", RoleForbidden, rewrite(&story, Propose, |event, _| event.actor.responder = None)),
        ("objection-dropped-after-signing", BindingMismatch, rewrite(&story, Propose, drop_the_objection)),
        ("format-1-responder", RoleForbidden, rewrite(&first, Propose, |event, _| into_a_responder(&mut event.actor))),
        (
            "format-1-objection",
            IllegalTransition,
            with_member(&first, Propose, "/objection", json!(Sealed(Digest([1; 32])))),
        ),
    ]
}
