//! Once an incident is over: its postmortem, what was promised, and what the catalogue could learn.

pub mod findings;
pub mod follow_ups;
pub mod postmortems;
