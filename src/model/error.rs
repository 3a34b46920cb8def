//! Why a request was not served. Every message names the cause and what to do next.

use std::collections::BTreeSet;

use authority::{Refusal, RefusalCode, words};
use schemars::JsonSchema;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

words! {
    /// The server's own refusals. Those of the rules are [`Refusal`]s.
    pub enum Code {
        Unauthenticated = "UNAUTHENTICATED",
        Forbidden = "ROLE_FORBIDDEN",
        CrossSite = "CROSS_SITE_REQUEST",
        PasskeyRequired = "PASSKEY_REQUIRED",
        NotFound = "NOT_FOUND",
        WrongMethod = "METHOD_NOT_ALLOWED",
        MalformedJson = "MALFORMED_JSON",
        Invalid = "INVALID_ARGUMENTS",
        TooLarge = "TOO_LARGE",
        UnknownAction = "UNKNOWN_ACTION",
        OutsideBlastRadius = "OUTSIDE_BLAST_RADIUS",
        Cooldown = "ACTION_COOLING_DOWN",
        NotEligible = "MEMORY_NOT_ELIGIBLE",
        UnknownEvidence = "UNKNOWN_EVIDENCE",
        Voided = "PROPOSAL_VOIDED",
        Conflict = "CONFLICT",
        NoReceipt = "NO_RECEIPT_YET",
        RateLimited = "RATE_LIMITED",
        Unavailable = "UNAVAILABLE",
        Internal = "INTERNAL",
    }
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error::Declined(self, message.into())
    }

    /// Fails with this code unless `holds`.
    pub fn unless(self, holds: bool, message: impl Into<String>) -> Result<()> {
        if holds { Ok(()) } else { Err(self.because(message)) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{1}")]
    Declined(Code, String),
    /// Passing trouble with the database. The cause is for the log.
    #[error("The database is busy or out of reach. Try again in a moment.")]
    Database(#[source] anyhow::Error),
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

/// A refusal as a caller gets it.
#[derive(Serialize, JsonSchema)]
pub struct Problem {
    error: Detail,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Detail {
    #[schemars(extend("enum" = every_code()))]
    code: &'static str,
    /// Says what to do next.
    message: String,
    /// Whether the very same request could succeed later.
    retryable: bool,
}

impl Problem {
    pub fn message_mut(&mut self) -> &mut String {
        &mut self.error.message
    }
}

fn every_code() -> BTreeSet<&'static str> {
    Code::ALL.iter().map(|code| code.as_str()).chain(RefusalCode::ALL.iter().map(|code| code.as_str())).collect()
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.code(),
            Self::Declined(code, _) => code.as_str(),
            Self::Database(_) => Code::Unavailable.as_str(),
            Self::Internal(_) => Code::Internal.as_str(),
        }
    }

    /// Whether the very same request could succeed later.
    pub fn is_retryable(&self) -> bool {
        use Code::*;
        matches!(self, Self::Database(_) | Self::Declined(Unavailable | RateLimited | Cooldown | NoReceipt, _))
    }

    /// What a caller may be told.
    pub fn message(&self) -> String {
        match self {
            Self::Internal(_) => "Something went wrong on the server. Its log has the cause.".into(),
            Self::Refused(_) | Self::Declined(..) | Self::Database(_) => self.to_string(),
        }
    }

    pub fn problem(&self) -> Problem {
        Problem { error: Detail { code: self.code(), message: self.message(), retryable: self.is_retryable() } }
    }

    /// With its causes, for the log and the command line.
    pub fn in_full(&self) -> String {
        match self {
            Self::Database(cause) | Self::Internal(cause) => format!("{cause:#}"),
            Self::Refused(_) | Self::Declined(..) => self.to_string(),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(error.into())
    }
}

/// Turns a missing row into a refusal. Another tenant's row is missing in just the same way.
pub trait OrNotFound<T> {
    fn or_not_found(self, what: &str) -> Result<T>;
}

impl<T> OrNotFound<T> for Option<T> {
    fn or_not_found(self, what: &str) -> Result<T> {
        self.ok_or_else(|| Code::NotFound.because(format!("There is no such {what}. Check the name or id.")))
    }
}
