//! Keeps an open room current: a stream of the tools on offer, sent whenever anything shown changes.

use std::{convert::Infallible, time::Duration};

use authority::{Capabilities, IncidentId, Role, Tool};
use axum::{
    extract::State,
    http::StatusCode,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::stream;
use serde::Deserialize;
use tokio::{sync::watch::Receiver, time::sleep};

use crate::{
    App, Result,
    store::{
        Topic,
        activity::{self, Activity},
        incidents,
    },
    text,
    web::{
        Path, RawBody,
        extract::KIB,
        guards::{Operator, Visitor},
    },
    workflow::offering,
};

/// How long a lost wake-up can go unnoticed.
const POLL: Duration = Duration::from_secs(5);

struct Watcher {
    app: App,
    visitor: Visitor,
    id: IncidentId,
    incident: Receiver<()>,
    tenant: Receiver<()>,
    sent: Option<(String, Capabilities)>,
}

pub async fn stream(State(app): State<App>, visitor: Visitor, Path(id): Path<IncidentId>) -> Result<impl IntoResponse> {
    incidents::get(&app.database.connect().await?, visitor.person.tenant, id).await?;
    let (incident, tenant) = (
        app.database.wakeups.watch(Topic::Incident(id)),
        app.database.wakeups.watch(Topic::Tenant(visitor.person.tenant)),
    );
    let watcher = Watcher { app, visitor, id, incident, tenant, sent: None };

    let events = stream::unfold(Some(watcher), async |watcher| {
        let mut watcher = watcher?;
        match watcher.next().await {
            Ok(offer) => Some((Ok::<_, Infallible>(Event::default().json_data(offer?).ok()?), Some(watcher))),
            // The page reconnects by itself.
            Err(error) if error.is_retryable() => None,
            Err(_) => Some((Ok(Event::default().event("signed-out").data("{}")), None)),
        }
    });
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())))
}

impl Watcher {
    /// Waits for a change. `None` when the server is stopping.
    async fn next(&mut self) -> Result<Option<Capabilities>> {
        loop {
            if self.sent.is_some() {
                tokio::select! {
                    _ = self.incident.changed() => {}
                    _ = self.tenant.changed() => {}
                    () = sleep(POLL) => {}
                    () = self.app.stopping.cancelled() => return Ok(None),
                }
            }
            let current = self.look().await?;
            if self.sent.as_ref() != Some(&current) {
                return Ok(Some(self.sent.insert(current).1.clone()));
            }
        }
    }

    /// The visitor is checked anew each time, so someone who is disabled loses the stream at once.
    async fn look(&self) -> Result<(String, Capabilities)> {
        let visitor = self.visitor.again(&self.app).await?;
        let (person, agent) = (&visitor.person, visitor.agent());
        let (db, now) = (self.app.database.connect().await?, self.app.clock.now());
        let stamp = incidents::stamp(&db, person.tenant, self.id, now).await?;
        let mut offer = offering::offer(&self.app, &db, &agent.incident(&db, self.id).await?, &agent).await?;
        // Only an operator's browser can host an agent.
        offer.available_tools.retain(|_| person.holds(Role::Operator));
        Ok((stamp, offer))
    }
}

#[derive(Deserialize)]
struct Registrations {
    tools: Vec<Tool>,
}

/// The page's own word on what it offers. It is shown, and decides nothing.
pub async fn note_registrations(
    State(app): State<App>,
    operator: Operator,
    Path(id): Path<IncidentId>,
    body: RawBody,
) -> Result<StatusCode> {
    incidents::get(&app.database.connect().await?, operator.who.tenant, id).await?;
    let Registrations { tools } = body.json(KIB).await?;
    let what = format!("offers {}", if tools.is_empty() { "no tools".into() } else { text::list(tools) });
    let entry =
        Activity { at: app.clock.now(), kind: activity::Kind::Registration, who: operator.who.to_string(), what };
    activity::note(&app.database, operator.who.tenant, id, &entry).await;
    Ok(StatusCode::NO_CONTENT)
}
