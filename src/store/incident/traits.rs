//! What insights count. A figure and the list of the incidents behind it use the same condition, so they cannot differ.

use authority::words;

use crate::{settings::Hours, store::query::Query};

words! {
    pub enum Trait {
        Acknowledged = "acknowledged",
        Proposed = "proposed",
        Decided = "decided",
        Recovered = "recovered",
        /// It closed by itself.
        Unattended = "unattended",
        Recurred = "recurred",
        OpenedOutOfHours = "opened_out_of_hours",
        Paged = "paged",
        PagedOutOfHours = "paged_out_of_hours",
        AgentsFixRight = "agents_fix_right",
        AgentsFixWrong = "agents_fix_wrong",
        AgentsCauseRight = "agents_cause_right",
        AgentsCauseWrong = "agents_cause_wrong",
        FirstLookRight = "first_look_right",
        FirstLookWrong = "first_look_wrong",
        MemoryRight = "memory_right",
        MemoryWrong = "memory_wrong",
        Responders = "responders",
    }
}

// Each is true, false, or null if there was nothing to judge. None is an `exists`, for which Postgres might read a
// whole table, however short the period.
const AGENTS_FIX: &str = "(select counts from marks m where (m.tenant, m.incident, measure) = (i.tenant, i.id, 'fixes') order by seq limit 1)";
const AGENTS_CAUSE: &str =
    "(select bool_or(counts) from marks m where (m.tenant, m.incident, measure) = (i.tenant, i.id, 'causes'))";
const FIRST_LOOK: &str = "(select bool_or(look #>> '{suspects,0,service}' = lesson #>> '{fix,target}')
    from first_looks l join memories m using (tenant, incident)
    where (l.tenant, l.incident) = (i.tenant, i.id) and outcome = 'recovered')";
const MEMORY: &str = "(select outcome = 'recovered' from memories m
    where (m.tenant, m.incident) = (i.tenant, i.id) and reuses is not null and outcome <> 'inconclusive'
      and superseded_by is null order by known_at limit 1)";

impl Trait {
    /// On `incidents i`.
    pub(super) fn condition<'a>(self, query: &mut Query<'a>, hours: &'a Hours) -> String {
        match self {
            Self::Acknowledged => "acknowledged_at is not null".into(),
            Self::Proposed => "proposed_at is not null".into(),
            Self::Decided => "decided_at is not null".into(),
            Self::Recovered => "recovered_at is not null".into(),
            Self::Unattended => "state = 'CLOSED' and acknowledged_at is null".into(),
            Self::Recurred => "recurrence_of is not null".into(),
            Self::OpenedOutOfHours => out_of_hours("opened_at", query, hours),
            Self::Paged => format!("{} > 0", pages("true")),
            Self::PagedOutOfHours => format!("{} > 0", pages(&out_of_hours("at", query, hours))),
            Self::AgentsFixRight => AGENTS_FIX.into(),
            Self::AgentsFixWrong => format!("not {AGENTS_FIX}"),
            Self::AgentsCauseRight => AGENTS_CAUSE.into(),
            Self::AgentsCauseWrong => format!("not {AGENTS_CAUSE}"),
            Self::FirstLookRight => FIRST_LOOK.into(),
            Self::FirstLookWrong => format!("not {FIRST_LOOK}"),
            Self::MemoryRight => MEMORY.into(),
            Self::MemoryWrong => format!("not {MEMORY}"),
            Self::Responders => {
                "(select count(*) from model_calls c where (c.tenant, c.incident) = (i.tenant, i.id)) > 0".into()
            }
        }
    }
}

/// How many of the incident's pages meet the condition.
pub(super) fn pages(condition: &str) -> String {
    format!("(select count(*) from pages p where (p.tenant, p.incident) = (i.tenant, i.id) and {condition})")
}

pub(super) fn out_of_hours<'a>(column: &str, query: &mut Query<'a>, hours: &'a Hours) -> String {
    let local = format!("({column} at time zone {})", query.bind(&hours.zone));
    let days = query.bind(Vec::from_iter(hours.days.iter().map(|day| day.as_str())));
    let [from, to] = [hours.from, hours.to].map(|time| query.bind(time.to_string()));
    format!(
        "not (to_char({local}, 'dy') = any({days}) and {local}::time >= {from}::text::time and {local}::time < {to}::text::time)"
    )
}
