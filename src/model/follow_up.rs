//! Something that a person has promised to do after an incident.

use authority::{IncidentId, PersonId, words};
use postgres_from_row::FromRow;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_TEXT: usize = 500;

words! {
    pub enum Progress {
        Open = "open",
        Done = "done",
        Dropped = "dropped",
    }
}

#[derive(Clone, Debug, PartialEq, FromRow, Serialize, Deserialize, JsonSchema)]
pub struct FollowUp {
    pub id: i64,
    pub incident: IncidentId,
    pub incident_title: String,
    pub service: String,
    pub text: String,
    pub owner: PersonId,
    pub owner_name: String,
    /// A date, such as `2026-03-02`.
    pub due: String,
    pub state: Progress,
}

impl FollowUp {
    pub fn is_open(&self) -> bool {
        self.state == Progress::Open
    }
}
