//! Building a receipt, and checking one or many with nothing but a trust file.
//! `docs/receipt-format.md` is the specification.

mod actions;
mod audit;
mod bundle;
mod decisions;
mod failure;
mod logged;
mod manifest;
mod remarks;
mod replay;
mod report;
mod story;
mod tenant;
mod trust;
mod verify;

pub use actions::{Action, Approval, Means, Outcome, actions, is_action};
pub use audit::{Audit, Auditor, Completeness};
pub use bundle::{Bundle, MAX_BYTES, MAX_FILES, policy_file};
pub use decisions::{Requirement, Statements};
pub use failure::{Code, Failure};
pub use manifest::Manifest;
pub use remarks::{Remark, RemarkKind};
pub use replay::{Step, replay};
pub use report::{GrantUse, Report};
pub use story::{Texts, describe};
pub use tenant::Start;
pub use trust::{PinnedPasskey, Trust, TrustedKey, TrustedLog};
pub use verify::verify;
