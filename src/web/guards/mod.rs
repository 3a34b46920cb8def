//! Who may call what. Role and channel come from the route and the credential, never from an
//! argument or a header's say-so.

mod bearer;
mod cross_site;
mod headers;
mod limits;
mod paired;
mod session;
mod visitor;

pub use bearer::{Agent, McpAgent, Overseer, Pipeline, Reader, ReceiptReader, Runner, Scraper, Sender};
pub use cross_site::{SameOrigin, lift_csrf_token};
pub use headers::{ALLOW_TOOLS, harden};
pub use limits::{Limits, Throttled};
pub use paired::LeadToDevice;
pub use session::{Area, Browser};
pub use visitor::{Administrator, Operator, Reviewer, Visitor};
