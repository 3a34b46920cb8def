//! What templates are given. Anything that takes thought is worked out here, and not in a template.

mod attempt;
mod card;
mod chart;
mod document;
mod dossier;
mod first_steps;
mod insights;
mod investigation;
mod memory;
mod outside;
mod pager;
mod progress;
mod qr;
mod responders;
mod runners;
mod signing;
mod step;
mod subject;
mod timeline;
mod warnings;
pub mod words;

use std::borrow::Borrow;

use askama::{Template, filters::Safe};
pub use attempt::AttemptView;
use authority::{PersonId, Role, Timestamp, values::visible};
use axum::response::Html;
pub use card::Card;
pub use chart::{Sparkline, Trace};
pub use dossier::Dossier;
pub use first_steps::FirstStep;
pub use insights::Insights;
pub use investigation::Investigation;
pub use memory::{MemoryPage, MemoryRow, rulings_of};
pub use outside::Outside;
pub use pager::Pager;
pub use progress::ProgressView;
pub use qr::Qr;
pub use responders::{Responders, TaskView};
pub use runners::Runners;
pub use signing::Signing;
pub use timeline::{Moment, timeline};

use super::guards::{Area, Visitor};
use crate::{Result, model::text, store::tenant::people::Person, workflow::Workflow};

/// Every page and report passes through here, so no text in one can reorder what stands around it.
pub fn render(template: &impl Template) -> Result<Html<String>> {
    Ok(Html(visible::spelled_out(&template.render().map_err(anyhow::Error::from)?).into_owned()))
}

/// What the layout needs.
pub struct Page {
    pub title: String,
    pub area: Area,
    pub person: Option<Person>,
    pub csrf: String,
    /// Where people open Countersign.
    pub origin: String,
    /// The link in the navigation that leads here.
    pub section: &'static str,
    pub now: Timestamp,
    pub is_demo: bool,
    pub accepts_clicks: bool,
}

impl Page {
    pub fn anonymous(workflow: &Workflow, area: Area, title: &str) -> Self {
        let (is_demo, accepts_clicks) = (workflow.settings.is_demo, !workflow.settings.require_passkey);
        Self {
            title: title.into(),
            area,
            person: None,
            csrf: String::new(),
            origin: workflow.origin.clone(),
            section: "",
            now: workflow.clock.now(),
            is_demo,
            accepts_clicks,
        }
    }

    pub fn new(workflow: &Workflow, visitor: &Visitor, section: &'static str, title: &str) -> Self {
        let Visitor { person, browser, csrf, .. } = visitor;
        Self {
            person: Some(person.clone()),
            csrf: csrf.clone(),
            section,
            ..Self::anonymous(workflow, browser.area, title)
        }
    }

    fn holds(&self, role: Role) -> bool {
        self.person.as_ref().is_some_and(|person| person.holds(role))
    }

    pub fn is_operator(&self) -> bool {
        self.holds(Role::Operator)
    }

    pub fn is_administrator(&self) -> bool {
        self.holds(Role::Administrator)
    }

    /// Whether they may read the text of changes to people.
    pub fn oversees(&self) -> bool {
        self.is_administrator() || self.holds(Role::Auditor)
    }

    pub fn is_for(&self, person: &Person) -> bool {
        self.is(Some(person.id))
    }

    pub fn is(&self, person: impl Borrow<Option<PersonId>>) -> bool {
        self.person.as_ref().is_some_and(|visitor| Some(visitor.id) == *person.borrow())
    }

    /// In UTC.
    pub fn today(&self) -> jiff::civil::Date {
        jiff::tz::Offset::UTC.to_datetime(self.now.utc()).date()
    }

    pub fn in_review(&self) -> bool {
        self.area == Area::Review
    }

    pub fn is_paired(&self) -> bool {
        self.area == Area::Paired
    }

    /// Pairs of path and name.
    pub fn navigation(&self) -> Vec<(&'static str, &'static str)> {
        let administers = self.is_administrator();
        let links: &[_] = match self.area {
            _ if self.person.is_none() => &[],
            Area::Paired => &[("/paired", "Decisions", true)],
            Area::Review => &[
                ("/review", "Queue", true),
                ("/review?state=CERTIFIED", "Certified", true),
                ("/incidents", "Incidents", true),
            ],
            Area::Main => &[
                ("/incidents", "Incidents", true),
                ("/insights", "Insights", true),
                ("/memory", "Memory", true),
                ("/agents", "Agents", true),
                ("/receipts", "Receipts", true),
                ("/review", "Review", self.holds(Role::Reviewer)),
                ("/people", "People", administers),
                ("/tokens", "Tokens", administers),
            ],
        };
        links.iter().filter(|(.., shown)| *shown).map(|&(path, name, _)| (path, name)).collect()
    }

    /// Where a memory's own page is, in this area.
    pub fn memories(&self) -> &'static str {
        if self.in_review() { "/review" } else { "/memory" }
    }

    /// Relative, with the exact time at hand. A script keeps it current.
    pub fn time(&self, time: impl Borrow<Timestamp>) -> Safe<String> {
        let time = *time.borrow();
        let relative = if time > self.now {
            format!("in {}", text::span(time.since(self.now)))
        } else {
            format!("{} ago", text::span(self.now.since(time)))
        };
        Safe(format!(r#"<time datetime="{time}" title="{time}">{relative}</time>"#))
    }

    /// For the record, where the day matters more than how long ago it was.
    pub fn date(&self, time: impl Borrow<Timestamp>) -> String {
        time.borrow().utc().strftime("%-d %b %Y, %H:%M UTC").to_string()
    }

    pub fn csrf_field(&self) -> Safe<String> {
        Safe(format!(r#"<input type="hidden" name="csrf" value="{}">"#, self.csrf))
    }
}
