//! One signature over many acts.

use authority::{
    ledger::{
        canonical::to_bytes,
        passkey::BadAssertion,
        statement::{Act, Signature},
    },
    receipt::Code,
    *,
};

use crate::{forgeries::*, history::*};

/// An incident that was closed as the third of `size` acts under one signature.
pub fn closed_among(size: u8, mut history: History) -> History {
    let command = history.command(Kind::Close);
    let mut statement = history.statement(OPERATOR, &command);
    let own = statement.acts[0].clone();
    statement.acts = (0..size).map(|other| Act { object: Digest([other; 32]), ..own.clone() }).collect();
    statement.acts[2] = own;
    let place = statement.condense().into_iter().nth(2);
    let signature = Some(Signature { place, ..Passkey::of(OPERATOR).sign(statement) });
    let request = Request { signature, assurance: Some(Assurance::Passkey), ..history.usual(command) };
    history.submit(request).unwrap();
    history
}

pub fn forgeries() -> Vec<Forgery> {
    let history = closed_among(20, History::opened());
    let signed = |change: fn(&mut Signature)| {
        rewrite(&history, Kind::Close, |event, _| change(event.signature.as_mut().unwrap()))
    };
    let of_format_1 = rewrite_list(&history, |steps| steps.iter_mut().for_each(|step| step.0.format = Format::FIRST));
    vec![
        ("batch-at-another-place", Code::BadAssertion, signed(|it| it.place.as_mut().unwrap().index += 1)),
        ("batch-with-a-flipped-path", Code::BadAssertion, signed(|it| it.place.as_mut().unwrap().path[0].0[0] ^= 1)),
        ("batch-with-no-place", Code::BadAssertion, signed(|it| it.place = None)),
        ("batch-of-format-1", Code::BadAssertion, of_format_1),
        (
            "act-outside-its-batch",
            Code::BadAssertion,
            rewrite(&history, Kind::Close, |_, command| {
                let Command::Close { merged_into, .. } = command else { unreachable!() };
                *merged_into = Some(NEIGHBOUR.into());
            }),
        ),
    ]
}

#[test]
fn an_event_grows_only_with_the_logarithm_of_its_batch() {
    let bytes = |size| to_bytes(&closed_among(size, History::opened()).steps[1].0).len();
    assert!(bytes(200) < bytes(20) + 250, "{} and {}", bytes(20), bytes(200));
}

#[test]
fn up_to_eight_acts_are_listed_and_more_make_a_batch() {
    let shape = |size| {
        let Signature { statement, place, .. } =
            closed_among(size, History::opened()).steps.remove(1).0.signature.unwrap();
        (statement.acts.len(), statement.batch.map(|batch| batch.size), place.map(|place| place.index))
    };
    assert_eq!([8, 9].map(shape), [(8, None, None), (0, Some(9), Some(2))]);
}

#[test]
fn a_statement_lists_its_acts_or_has_a_batch_and_a_place_but_never_both() {
    let (event, command) = closed_among(9, History::opened()).steps.remove(1);
    let batched = event.signature.unwrap();
    let answer = |is_listed: bool, has_batch: bool| {
        let mut history = History::opened().with_passkeys();
        let mut statement = history.statement(OPERATOR, &command);
        statement.acts.retain(|_| is_listed);
        statement.batch = batched.statement.batch.filter(|_| has_batch);
        let signature = Some(Signature { place: batched.place.clone(), ..Passkey::of(OPERATOR).sign(statement) });
        let request = Request { signature, ..history.usual(command.clone()) };
        history.submit(request)
    };
    assert_eq!(answer(false, true), Ok(()));
    assert_eq!(answer(true, true), Err(BadAssertion::OtherAct.into()));
    assert_eq!(answer(true, false), Err(BadAssertion::OtherAct.into()));
}
