//! Lists of incidents: which ones, in what order, and what each needs from a person.

use authority::{Epoch, IncidentId, PersonId, Severity, State, TenantId, Timestamp, words};
use postgres_from_row::FromRow;

use super::traits::Trait;
use crate::{
    Result,
    db::Db,
    model::alert::{AlertKey, Labels},
    settings::Hours,
    store::query::Query,
};

#[derive(Clone, Debug, FromRow)]
pub struct Listed {
    pub id: IncidentId,
    pub title: String,
    #[from_row(flatten)]
    pub key: AlertKey,
    pub severity: Severity,
    pub state: State,
    epoch: i32,
    pub need: Option<Need>,
    /// The one that triage named.
    pub team: Option<String>,
    #[from_row(flatten)]
    pub times: Times,
    pub claimed_by: Option<String>,
    pub assigned_to: Option<String>,
    /// Who had claimed it before.
    pub taken_from: Option<PersonId>,
    pub recurrence_of: Option<IncidentId>,
    pub merged_into: Option<IncidentId>,
    pub flaps: i32,
    pub firing_alerts: i64,
    pub stale_alerts: i64,
    /// How many open incidents it is the likeliest origin of, beside itself.
    pub followers: i64,
}

/// `docs/insights.md` defines each.
#[derive(Clone, Copy, Debug, FromRow)]
pub struct Times {
    pub opened_at: Timestamp,
    pub acknowledged_at: Option<Timestamp>,
    pub proposed_at: Option<Timestamp>,
    pub decided_at: Option<Timestamp>,
    pub recovered_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl Listed {
    pub fn epoch(&self) -> Epoch {
        Epoch(self.epoch.cast_unsigned())
    }
}

words! {
    /// What an incident cannot go on without, and only a person can give.
    pub enum Need {
        Approval = "approval",
        CarryingOut = "carrying_out",
        /// Someone must find out whether the action ran.
        Outcome = "outcome",
        Measurement = "measurement",
        Answer = "answer",
        /// It has been assigned, and not yet accepted.
        Acceptance = "acceptance",
        /// Its tools have been taken from agents.
        Work = "work",
        Budget = "budget",
    }
}

/// How many other unsettled incidents are in the group that began with `i`. Each step is a look-up by key, and not a
/// join, whose plan would depend on statistics that a storm outdates.
const FOLLOWERS: &str = "(select count(*) from group_members m
    where m.tenant = i.tenant and m.incident <> i.id
        and m.group_id = (select id from incident_groups where (tenant, origin) = (i.tenant, i.id)
            and id = (select group_id from group_members where (tenant, incident) = (i.tenant, i.id)))
        and (select settled_at is null from incidents where (tenant, id) = (m.tenant, m.incident)))";

const NEED: &str = "case
    when state = 'AWAITING_OPERATOR_APPROVAL' then 'approval'
    when state = 'APPROVED_AWAITING_EXECUTION' then 'carrying_out'
    when state = 'EXECUTION_UNKNOWN' then 'outcome'
    when state = 'POSTCHECK_UNAVAILABLE' then 'measurement'
    when settled_at is not null then null
    when (select bool_or(answer is null) from questions q where (q.tenant, q.incident) = (i.tenant, i.id)) then 'answer'
    when assigned_to is not null then 'acceptance'
    when state not in ('INVESTIGATING', 'POSTCHECK_READY') then null
    when has_tools_taken then 'work'
    when (select count(stopped_because) > 0 from spending s where (s.tenant, s.incident) = (i.tenant, i.id)) then 'budget'
    end";

/// Holds for every incident that has a [`NEED`]. It finds them by index, among any number that have none.
const MAY_NEED: &str = "i.id = any(array(
    select id from incidents where tenant = $1
        and state in ('AWAITING_OPERATOR_APPROVAL', 'APPROVED_AWAITING_EXECUTION', 'EXECUTION_UNKNOWN', 'POSTCHECK_UNAVAILABLE')
    union select id from incidents where tenant = $1 and is_burning and (assigned_to is not null or has_tools_taken)
    union select incident from questions where tenant = $1 and answer is null
    union select incident from spending where tenant = $1 and stopped_because is not null))";

#[derive(Clone, Copy, Debug, Default)]
pub enum Stage {
    #[default]
    Any,
    /// Not finished, so someone still has a step to take. That may be a reviewer.
    Open,
    /// Its fault is not over, or an operator is still needed.
    Burning,
    /// It has neither recovered nor been closed.
    Unsettled,
    /// It has a [`Need`].
    Needing,
    /// It is burning, and has none.
    Unneeding,
    /// An override of the team's policy waits for a sign-off.
    Overridden,
    /// Over since after this time, with an alert that is still firing.
    OutlivedSince(Timestamp),
    /// Closed by itself after this time, as the latest of at least this many that did.
    RecurringSince(Timestamp, i32),
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Grouping {
    #[default]
    Each,
    /// An open origin stands for those of its group that need nobody.
    ByOrigin,
    /// Only the group of this incident.
    With(IncidentId),
    /// Those that this incident stands for.
    Beneath(IncidentId),
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// With the last incident of the page before.
    Newest(Option<IncidentId>),
    /// The same, for a page that can also be left backwards.
    Past { skip: usize },
    /// Those that need a person, the worst and oldest first. Then the rest, the worst and newest first.
    Pressing { skip: usize },
}

impl Default for Order {
    fn default() -> Self {
        Self::Newest(None)
    }
}

#[derive(Clone, Debug)]
pub struct Team<'a> {
    pub name: &'a str,
    /// Those that the catalogue gives it.
    pub services: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter<'a> {
    /// With none of a kind, any will do.
    pub ids: Vec<IncidentId>,
    pub states: Vec<State>,
    pub severities: Vec<Severity>,
    /// The only ones that the caller may see.
    pub services: &'a [String],
    pub service: Option<&'a str>,
    pub alert: Option<&'a str>,
    pub scope: Option<&'a Labels>,
    pub team: Option<Team<'a>>,
    /// They have claimed it, or it is assigned to them.
    pub person: Option<PersonId>,
    /// Text in the title, service or alert name.
    pub text: Option<&'a str>,
    /// It opened at or after the one, and before the other.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub having: Option<(Trait, &'a Hours)>,
    pub stage: Stage,
    pub grouping: Grouping,
    pub order: Order,
}

const IS_OPEN: &str = "state not in ('REVIEWED', 'CLOSED')";

const LAST_AND_UNATTENDED: &str = "state = 'CLOSED' and not (aggregate ->> 'attended')::boolean and not exists (
    select from incidents later where (later.tenant, later.service, later.recurrence_of) = (i.tenant, i.service, i.id)
        and later.position > i.position and later.position > 0)";
/// No other unsettled incident of its group is the origin. As in [`FOLLOWERS`], each step is a look-up by key.
const STANDS_FOR_ITSELF: &str = "(select origin <> i.id
        and g.id = (select group_id from group_members where (tenant, incident) = (g.tenant, g.origin))
        and (select settled_at is null from incidents where (tenant, id) = (g.tenant, g.origin))
    from incident_groups g
    where g.tenant = i.tenant and g.id = (select group_id from group_members where (tenant, incident) = (i.tenant, i.id))
    ) is not true";
const IN_THE_GROUP: &str = "i.id = any(array(select incident from group_members
    where tenant = $1 and group_id = (select group_id from group_members where (tenant, incident) = ($1, $?))))";

impl Filter<'_> {
    /// Its conditions on `incidents i`. `$1` is the tenant.
    pub(super) fn query(&self, tenant: TenantId, now: Timestamp) -> Query<'_> {
        fn listed<T>(values: &[T]) -> Option<&[T]> {
            (!values.is_empty()).then_some(values)
        }
        let mut query = Query::default();
        query.require_with("i.tenant = $? and position > 0", Some(tenant));
        query.require_with("i.id = any($?)", listed(&self.ids));
        query.require_with("state = any($?)", listed(&self.states));
        query.require_with("severity = any($?)", listed(&self.severities));
        query.require_with("service = any($?)", listed(self.services));
        query.require_with("service = $?", self.service);
        query.require_with("alert = $?", self.alert);
        query.require_with("scope = $?", self.scope);
        query.require_with("$? in (claimed_by, assigned_to)", self.person);
        query.require_with("strpos(lower(concat_ws(' ', title, service, alert)), lower($?)) > 0", self.text);
        query.require_with("opened_at >= $?", self.since);
        query.require_with("opened_at < $?", self.until);
        if let Some(Team { name, services }) = &self.team {
            let (name, services) = (query.bind(name), query.bind(services));
            query.require(&format!("coalesce(lower(team) = lower({name}), service = any({services}))"));
        }
        if let Some((having, hours)) = self.having {
            let condition = having.condition(&mut query, hours);
            query.require(&condition);
        }
        if !self.states.is_empty() && self.states.iter().all(|state| !state.is_final()) {
            query.require(IS_OPEN);
        }
        match self.stage {
            Stage::Any => {}
            Stage::Open => query.require(IS_OPEN),
            Stage::Burning => query.require("is_burning"),
            Stage::Unsettled => query.require(&format!("{IS_OPEN} and settled_at is null")),
            Stage::Needing => query.require(&format!("{MAY_NEED} and {NEED} is not null")),
            Stage::Unneeding => query.require(&format!("is_burning and {NEED} is null")),
            Stage::Overridden => query.require("has_open_overrides"),
            Stage::OutlivedSince(time) => {
                query.require_with("left_alerts and settled_at > $? and not is_burning", Some(time));
                let fires = "select bool_or(stale_at > $?) from alerts a
                             where (a.tenant, a.incident) = (i.tenant, i.id) and resolved_at is null";
                query.require_with(fires, Some(now));
            }
            Stage::RecurringSince(time, flaps) => {
                query.require_with(
                    &format!("settled_at > $? and flaps >= {flaps} and {LAST_AND_UNATTENDED}"),
                    Some(time),
                );
            }
        }
        match self.grouping {
            Grouping::Each => {}
            Grouping::ByOrigin => query.require(&format!("{STANDS_FOR_ITSELF} or {NEED} is not null")),
            Grouping::With(id) => query.require_with(IN_THE_GROUP, Some(id)),
            Grouping::Beneath(id) => {
                query.require_with(&format!("{IN_THE_GROUP} and i.id <> $? and {NEED} is null"), Some(id));
            }
        }
        query
    }
}

pub async fn list(db: &Db, tenant: TenantId, filter: &Filter<'_>, limit: usize, now: Timestamp) -> Result<Vec<Listed>> {
    let mut query = filter.query(tenant, now);
    let (order, skip) = match filter.order {
        Order::Newest(after) => {
            query.require_with("position < (select position from incidents where tenant = $1 and id = $?)", after);
            ("position desc", 0)
        }
        Order::Past { skip } => ("position desc", skip),
        Order::Pressing { skip } => {
            ("need is null, severity_rank, case when need is not null then position end, position desc", skip)
        }
    };
    let (limit, skip, now) = (query.bind(limit as i64), query.bind(skip as i64), query.bind(now));
    let found = format!("select *, {NEED} as need from incidents i where {}", query.conditions());
    let found = match (filter.order, filter.stage) {
        (Order::Newest(_) | Order::Past { .. }, _) | (Order::Pressing { .. }, Stage::Needing) => found,
        // Each half stops once it could fill the page. Of a plain `is null`, Postgres would expect too few rows for that.
        (Order::Pressing { .. }, _) => format!(
            "({found} and {MAY_NEED} and {NEED} is not null order by severity_rank, position limit {limit}::int8 + {skip}::int8)
             union all
             ({found} and num_nulls({NEED}) > 0 order by severity_rank, position desc limit {limit}::int8 + {skip}::int8)"
        ),
    };
    let sql = format!(
        "select i.id, title, service, alert, scope, spellings, severity, state, need, team, taken_from, flaps, counts.*,
                opened_at, acknowledged_at, proposed_at, decided_at, recovered_at, ended_at,
                recurrence_of, merged_into, (aggregate ->> 'epoch')::int as epoch,
                (select name from people p where (p.tenant, p.id) = (i.tenant, i.claimed_by)) as claimed_by,
                (select name from people p where (p.tenant, p.id) = (i.tenant, i.assigned_to)) as assigned_to,
                {FOLLOWERS} as followers
         from (select * from ({found}) found order by {order} limit {limit} offset {skip}) i, lateral (
             select count(*) filter (where stale_at > {now}) as firing_alerts,
                    count(*) filter (where stale_at <= {now}) as stale_alerts
             from alerts a where (a.tenant, a.incident) = (i.tenant, i.id) and resolved_at is null
         ) counts
         order by {order}"
    );
    db.all(&sql, &query.values()).await
}

pub async fn count(db: &Db, tenant: TenantId, filter: &Filter<'_>, now: Timestamp) -> Result<i64> {
    let query = filter.query(tenant, now);
    let sql = format!("select count(*) from incidents i where {}", query.conditions());
    Ok(db.value(&sql, &query.values()).await?.unwrap_or(0))
}
