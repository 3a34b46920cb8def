//! What is written and promised once an incident is over.

pub mod follow_ups;
pub mod postmortems;
