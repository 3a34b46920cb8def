//! A transparency log, in the C2SP formats. Each tenant's receipts are the leaves of one, and witnesses cosign it only
//! while it grows by appending. Nothing here knows of receipts: a witness uses it for any log.

mod messages;
mod note;
pub mod tree;

pub use messages::{Addition, Proof};
pub use note::{Checkpoint, Key, KeyKind, MAX_NOTE_BYTES, Note, NoteSignature};

use crate::{TenantId, Timestamp};

/// The name of a tenant's log. One that was restarted after a fork has another, so that no two logs share a name.
pub fn origin(tenant: TenantId, restarted_at: Option<Timestamp>) -> String {
    match restarted_at {
        None => format!("countersign/{tenant}"),
        Some(time) => format!("countersign/{tenant}/{}", time.millis()),
    }
}

pub fn is_origin_of(tenant: TenantId, name: &str) -> bool {
    name.strip_prefix(&origin(tenant, None)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
