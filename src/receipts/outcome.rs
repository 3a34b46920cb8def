//! What tells one receipt from the others of its incident: the event that it ends with.

use authority::{Command, Kind, incident::command::Dispatched};

use crate::{model::text, store::receipts::Listed};

pub fn of(receipt: &Listed) -> String {
    if receipt.incident.is_none() {
        return text::count(receipt.events - receipt.first_event + 1, "change");
    }
    let Ok(command) = serde_json::from_slice::<Command>(&receipt.last_object) else { return "unreadable".into() };
    match (&command, command.ending().map(|ending| ending.outcome), command.observation()) {
        (_, Some(Dispatched::Done), _) => "action done".into(),
        (_, Some(Dispatched::Unknown), _) | (Command::HoldDispatch { .. }, ..) => "action of unknown outcome".into(),
        (_, Some(outcome), _) => format!("action {outcome}"),
        (_, _, Some(observation)) => observation.verdict.as_str().replace('_', " "),
        (Command::Close { merged_into: Some(_), .. }, ..) => "merged".into(),
        _ if command.kind() == Kind::StartDispatch => "action sent".into(),
        _ => command.kind().as_str().trim_start_matches("incident_").replace('_', " "),
    }
}
