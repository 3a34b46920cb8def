//! What must stand behind people's decisions. That is the auditor's choice, and no part of the rules.

use serde::Serialize;

use super::{Code, Failure, Trust};
use crate::{Assurance, Event, PersonId, ledger::statement::Signature};

/// The least that must stand behind each decision. It applies to every format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Requirement {
    /// Even a click, which an agent could have made.
    Click,
    /// A passkey, or the server's command line.
    #[default]
    Console,
    Passkey,
    /// The passkey of a paired device.
    PairedDevice,
}

/// What stands behind the events that needed a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Statements {
    pub passkey: u32,
    pub session: u32,
    pub console: u32,
    /// Those of `passkey` whose key the trust file pins.
    pub pinned: u32,
    /// Those of `passkey` that were signed on a paired device.
    pub paired: u32,
}

impl Statements {
    /// Counts a person's decision, or refuses it for having too little behind it.
    pub(super) fn add(&mut self, event: &Event, trust: &Trust, require: Requirement) -> Result<(), Failure> {
        let Some(assurance) = event.assurance else { return Ok(()) };
        Code::PairedDeviceRequired.unless(
            require < Requirement::PairedDevice || event.is_paired(),
            format!("{} was not signed on a paired device.", event.kind),
        )?;
        let (meets, count, lack) = match assurance {
            Assurance::Passkey => (Requirement::Passkey, &mut self.passkey, ""),
            Assurance::Console => (Requirement::Console, &mut self.console, "the server's command line behind it"),
            Assurance::Session => (Requirement::Click, &mut self.session, CLICKED),
            Assurance::Grant => unreachable!("no person's event has this assurance"),
        };
        if meets < require.min(Requirement::Passkey) {
            return Err(Code::PasskeyRequired.because(format!("{} has no passkey signature, only {lack}.", event.kind)));
        }
        // An auditor who accepts clicks has chosen to take the server's word for who decided.
        if let Some(person) = event.actor.person
            && require > Requirement::Click
            && trust.leaves_out(person)
        {
            return Err(unlisted(person));
        }
        *count += 1;
        self.paired += u32::from(event.is_paired());
        self.pinned += u32::from(event.signature.is_some() && !trust.passkeys.is_empty());
        Ok(())
    }
}

const CLICKED: &str = "a click, which an agent could have made. For a demo's receipt, allow clicks (--allow-clicks)";

pub(super) fn check_pins(Signature { statement, key, origin, .. }: &Signature, trust: &Trust) -> Result<(), Failure> {
    if trust.leaves_out(statement.person) {
        return Err(unlisted(statement.person));
    }
    if !trust.passkeys.is_empty() && !trust.pins(statement.person, key) {
        return Err(
            Code::NotPinned.because(format!("The trust file pins other passkeys for this person. {NEWER_FILE}"))
        );
    }
    if statement.paired && !trust.passkeys.is_empty() && !trust.pins_as_paired(statement.person, key) {
        return Err(Code::NotPinned.because("It claims a paired device, and the trust file pins that passkey as none."));
    }
    if !trust.origins.is_empty() && !trust.origins.contains(origin) {
        return Err(Code::NotPinned.because("It was signed on a site that the trust file does not list."));
    }
    Ok(())
}

const NEWER_FILE: &str = "If they enrolled since it was made, confirm that with them, and ask an administrator for a newer \
                          file from: countersign keys export";

fn unlisted(person: PersonId) -> Failure {
    Code::NotPinned
        .because(format!("The trust file pins passkeys, and none of {person}, who decided this. {NEWER_FILE}"))
}
