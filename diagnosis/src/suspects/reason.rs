//! Why a suspect ranks where it does, in words for the room.

use std::fmt;

/// Each is shown as a short phrase whose subject is the suspect. A `String` is another service's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Its symptoms count for more than those of any other service.
    MovedMost,
    MovedFirst,
    OwnResourcesMoved,
    StoppedReporting,
    NewErrorsInLogs,
    NewLogLines,
    MoreLogLines,
    BackToNormal,
    NothingItCallsMoved,
    CallersMovedToo,
    MayBeWaitingOn(String),
    SendsLessTo(String),
    LostTraffic,
    CallsWentWrong(String),
    CalledBy(String),
    ChangedJustBefore,
    Unobserved,
    OffThePath,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MovedMost => write!(f, "moved most"),
            Self::MovedFirst => write!(f, "moved first"),
            Self::OwnResourcesMoved => write!(f, "its own resources moved"),
            Self::StoppedReporting => write!(f, "stopped reporting metrics"),
            Self::NewErrorsInLogs => write!(f, "logs new errors"),
            Self::NewLogLines => write!(f, "logs new lines"),
            Self::MoreLogLines => write!(f, "logs some lines more often"),
            Self::BackToNormal => write!(f, "its metrics are back to normal"),
            Self::NothingItCallsMoved => write!(f, "nothing that it calls moved"),
            Self::CallersMovedToo => write!(f, "services that depend on it moved too"),
            Self::MayBeWaitingOn(callee) => write!(f, "depends on {callee}, which also moved"),
            Self::SendsLessTo(callee) => write!(f, "may be sending less to {callee}, whose activity fell"),
            Self::LostTraffic => write!(f, "its activity fell, which its callers may explain"),
            Self::CallsWentWrong(caller) => write!(f, "calls to it from {caller} slowed or failed"),
            Self::CalledBy(caller) => write!(f, "shows no clear trouble, but {caller} depends on it"),
            Self::ChangedJustBefore => write!(f, "was changed just before"),
            Self::Unobserved => write!(f, "has no metrics to clear it"),
            Self::OffThePath => write!(f, "the alerting service does not depend on it"),
        }
    }
}

impl Reason {
    /// The other service that it tells of.
    pub fn other(&self) -> Option<&str> {
        if let Self::MayBeWaitingOn(other)
        | Self::SendsLessTo(other)
        | Self::CallsWentWrong(other)
        | Self::CalledBy(other) = self
        {
            return Some(other);
        }
        None
    }
}
