//! Who is told of a group, and when again.
//!
//! A page covers the whole group for as long as the fault of the member that it named goes on. So nothing here counts
//! pages: each look works out who should know by now, and tells whoever does not.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use authority::{IncidentId, Owner, TenantId, Timestamp};

use super::{find_origin, group_of, lock};
use crate::{
    Result,
    catalog::Catalog,
    db::Tx,
    model::{
        notice::{Notice, Occasion},
        text,
    },
    settings::Settings,
    store::{
        incident::{groups, groups::Member, incidents},
        jobs,
        tenant::tenants,
    },
    workflow::{
        Workflow,
        incident::{announce, threads},
    },
};

/// An incident that its alert has reopened pages again if that still fires, or fires again, this long afterwards.
const HUSH: Duration = Duration::from_secs(15 * 60);
const LOOK_AGAIN: Duration = Duration::from_secs(60);
const SERVICES_NAMED: usize = 5;

/// Tells whoever should know of this incident's group and does not.
pub async fn tend(workflow: &Workflow, tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    let record = incidents::get(tx, tenant, incident).await?;
    lock(tx, tenant, [&record.key.scope]).await?;
    let (group, catalog) = (group_of(workflow, tx, &record).await?, workflow.catalog(tx, tenant).await?);
    // Whatever the others were queued for has been committed, and is seen below.
    jobs::drop_tending(tx, tenant, group).await?;
    find_origin(tx, tenant, &catalog, group).await?;
    if workflow.settings.notify.is_empty() {
        return Ok(());
    }

    threads::stir(workflow, tx, tenant, incident).await?;
    let (before, now) = (groups::members(tx, tenant, group).await?, workflow.clock.now());
    let settled: Vec<_> = before.iter().filter(|it| it.record.incident.settled).map(|it| it.record.id()).collect();
    // A page that was queued here while its incident settled has an all-clear that nothing else would release.
    jobs::release(tx, tenant, &settled, now).await?;
    let mut round = Round::new(workflow, &catalog, tenants::name(tx, tenant).await?, &before, now);
    round.page();
    round.tell_the_chats();
    round.wake_an_agent();
    if let Some(waiting) = round.live.iter().find(|member| !round.calls(member)) {
        jobs::enqueue(tx, tenant, &jobs::TendGroup { incident: waiting.record.id() }, now + LOOK_AGAIN).await?;
    }

    for Word { channel, notice, is_repeat } in &round.words {
        announce::enqueue_one(workflow, tx, tenant, channel, notice, *is_repeat).await?;
    }
    round.live.iter_mut().for_each(|member| member.telling.is_seen = true);
    let stored: BTreeMap<_, _> = before.iter().map(|member| (member.record.id(), &member.telling)).collect();
    let tellings = round.live.iter().map(|member| (member.record.id(), &member.telling));
    groups::set_telling(tx, tenant, &Vec::from_iter(tellings.filter(|(id, telling)| stored[id] != *telling))).await
}

/// One look at a group.
struct Round<'a> {
    workflow: &'a Workflow,
    catalog: &'a Catalog,
    tenant: String,
    now: Timestamp,
    /// The members whose fault goes on, the likeliest origin first.
    live: Vec<Member>,
    /// How many members have recovered.
    recovered: usize,
    is_all_but_one: bool,
    words: Vec<Word>,
}

struct Word {
    channel: String,
    notice: Notice,
    /// The channel has been told of this very incident before.
    is_repeat: bool,
}

impl<'a> Round<'a> {
    fn new(workflow: &'a Workflow, catalog: &'a Catalog, tenant: String, members: &[Member], now: Timestamp) -> Self {
        let is_quiet = |member: &Member| {
            member.firing_since.is_none()
                && member.last_heard.is_some_and(|at| at + workflow.settings.intake.quiet_for <= now)
        };
        let (over, live): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.record.incident.settled || is_quiet(it));
        let recovered =
            over.iter().filter(|member| member.firing_since.is_none() && member.last_heard.is_some()).count();
        let mut live: Vec<_> = live.into_iter().cloned().collect();
        let services: Vec<_> = live.iter().map(|member| member.record.key.service.clone()).collect();
        let reach = catalog.reach_of_each(&services.iter().map(String::as_str).collect());
        live.sort_by_key(|member| Reverse(reach[member.record.key.service.as_str()]));
        let is_all_but_one = live.len() == 1 && recovered > 0 && recovered == over.len();
        Self { workflow, catalog, tenant, now, live, recovered, is_all_but_one, words: Vec::new() }
    }

    /// Pages once for the worst member, again if a worse one comes, and again for the last one that still fires.
    fn page(&mut self) {
        let pagers = |member: &Member| {
            let told = member.telling.told.iter().filter(|(channel, _)| self.is_pager(channel));
            told.map(|(_, severity)| *severity).max()
        };
        let paged = self.live.iter().filter_map(pagers).max();
        let carriers: Vec<_> = self.calling().filter(|place| pagers(&self.live[*place]).is_some()).collect();
        let with_pagers = self.calling().filter(|place| !self.channels(*place, true).is_empty());
        let Some(worst) = with_pagers.min_by_key(|place| Reverse(self.live[*place].record.severity)) else { return };

        let Member { record, telling, .. } = &self.live[worst];
        let is_straggler = self.is_all_but_one && telling.is_seen && !telling.is_straggler && !record.incident.attended;
        if Some(record.severity) > paged || is_straggler {
            let heading = if paged.is_some() && !is_straggler { "Incident got worse" } else { self.heading(worst) };
            self.live[worst].telling.is_straggler |= self.is_all_but_one;
            self.channels(worst, true).into_iter().for_each(|channel| self.tell(worst, channel, heading));
        }
        // A merge resolves the page of the incident that it closes, so whoever had that must be paged for the survivor.
        for place in carriers {
            for channel in self.channels(place, true) {
                if !self.knows(&channel) {
                    self.tell(place, channel, "Incident opened");
                }
            }
        }
    }

    /// Every channel that is no pager hears of the group once, by way of the likeliest of its own incidents.
    fn tell_the_chats(&mut self) {
        let mut told: BTreeSet<_> = self.live.iter().flat_map(|member| member.telling.told.keys().cloned()).collect();
        for place in self.calling().collect::<Vec<_>>() {
            for channel in self.channels(place, false) {
                if told.insert(channel.clone()) {
                    self.tell(place, channel, self.heading(place));
                }
            }
        }
    }

    fn wake_an_agent(&mut self) {
        if self.live.iter().any(|member| member.telling.has_woken_an_agent) {
            return;
        }
        for place in self.calling().collect::<Vec<_>>() {
            let member = &self.live[place];
            let notice = announce::notice(self.workflow, &member.record, Occasion::AgentWanted);
            let channels = self.routes(member, &notice);
            if member.record.incident.owner() == Owner::Agent && !channels.is_empty() {
                self.words.extend(channels.into_iter().map(|channel| Word {
                    channel,
                    notice: notice.clone(),
                    is_repeat: false,
                }));
                self.live[place].telling.has_woken_an_agent = true;
                return;
            }
        }
    }

    fn tell(&mut self, place: usize, channel: String, heading: &str) {
        let record = &self.live[place].record;
        let mut notice = announce::notice(self.workflow, record, Occasion::Opened);
        notice.headline = announce::headline(heading, record);
        notice.detail += &self.others_than(place);
        let severity = record.severity;
        let telling = &mut self.live[place].telling;
        // A hushed incident may have an open page by now, for its pattern.
        let is_repeat = telling.told.insert(channel.clone(), severity).is_some() || telling.hushed_at.is_some();
        self.words.push(Word { channel, notice, is_repeat });
    }

    fn heading(&self, place: usize) -> &'static str {
        match &self.live[place].telling {
            telling if telling.hushed_at.is_some() => "Firing again",
            telling if telling.is_seen && self.recovered > 0 => "Still firing after related incidents recovered",
            _ => "Incident opened",
        }
    }

    fn others_than(&self, place: usize) -> String {
        let others = || self.live.iter().enumerate().filter(move |(other, _)| *other != place);
        let services: BTreeSet<_> = others().map(|(_, member)| &member.record.key.service).collect();
        if services.is_empty() {
            return String::new();
        }
        let more = if services.len() > SERVICES_NAMED { " and more" } else { "" };
        let (count, named) =
            (text::count(others().count(), "related incident"), text::list(services.iter().take(SERVICES_NAMED)));
        format!(" With {count}, on {named}{more}. The likeliest origin is {}.", self.live[0].record.key.service)
    }

    /// Whether it needs someone now. One whose alerts have just resolved does not, unless nobody has heard of it yet.
    fn calls(&self, Member { record, telling, joined_at, firing_since, last_heard, .. }: &Member) -> bool {
        if telling.hushed_at >= Some(record.severity) {
            return firing_since.is_some() && *joined_at + HUSH <= self.now;
        }
        !telling.is_seen || firing_since.is_some() || last_heard.is_none()
    }

    /// The places in `live` of those that call.
    fn calling(&self) -> impl Iterator<Item = usize> {
        (0..self.live.len()).filter(|place| self.calls(&self.live[*place]))
    }

    /// The pagers that take this member's opening, or else the other channels that do.
    fn channels(&self, place: usize, are_pagers: bool) -> Vec<String> {
        let member = &self.live[place];
        let all = self.routes(member, &announce::notice(self.workflow, &member.record, Occasion::Opened));
        all.into_iter().filter(|channel| self.is_pager(channel) == are_pagers).collect()
    }

    fn routes(&self, member: &Member, notice: &Notice) -> BTreeSet<String> {
        announce::routes(self.settings(), self.catalog, &self.tenant, &member.services, notice)
    }

    fn knows(&self, channel: &str) -> bool {
        self.live.iter().any(|member| member.telling.told.contains_key(channel))
    }

    fn is_pager(&self, channel: &str) -> bool {
        self.settings().notify.get(channel).is_some_and(|channel| channel.to.is_pager())
    }

    fn settings(&self) -> &Settings {
        &self.workflow.settings
    }
}
