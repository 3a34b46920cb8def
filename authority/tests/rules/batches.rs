//! One signature over many acts.

use authority::{
    ledger::{
        canonical::to_bytes,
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
