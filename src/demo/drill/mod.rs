//! The drill: a slow dependency two hops below the alert. The simulated gateway calls inventory, which calls stock-db,
//! where a maintenance job keeps a table locked. The catalogue names no query that would show it.

mod logs;
mod series;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use authority::{IncidentId, Timestamp};
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

use self::logs::Logs;
use super::{
    Demo, checkout,
    fault::{Alert, Fault},
    metrics::Series,
    stage::Stage,
};
use crate::{
    Code, Result,
    model::{clock::Clock, files},
    settings::logs::Files,
    web::{Answer, Operator, RawBody, Routes},
    workflow::responders,
};

pub const ALERT: Alert = Alert {
    name: "ShopLatencyHigh",
    service: "gateway",
    severity: "critical",
    summary: "The shop's pages take more than 500 ms on average",
};
/// The fault has gone on this long when its incident opens, so that there is something to see at once.
const HEAD_START: Duration = Duration::from_secs(120);
/// If the drill is started again, its services stay healthy for up to this long after the last cure.
const RESPITE: Duration = Duration::from_secs(60);
const USUAL_POOL_SIZE: u32 = 20;

#[derive(Clone)]
pub struct Drill {
    file: PathBuf,
    state: Arc<Mutex<State>>,
}

struct State {
    history: History,
    logs: Logs,
}

/// All that has happened to the services, oldest first. Their metrics and logs are computed from it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct History {
    faults: Vec<Fault>,
    pool_sizes: Vec<(Timestamp, u32)>,
}

impl History {
    fn is_slow(&self, at: Timestamp) -> bool {
        self.faults.iter().any(|fault| fault.since <= at && fault.cured_at.is_none_or(|cured| at < cured))
    }

    /// For how long stock-db had been slow by then, in all.
    fn slow_for(&self, at: Timestamp) -> Duration {
        self.faults.iter().map(|fault| fault.cured_at.map_or(at, |cured| cured.min(at)).since(fault.since)).sum()
    }

    fn pool_size(&self, at: Timestamp) -> u32 {
        self.pool_sizes.iter().rfind(|(from, _)| *from <= at).map_or(USUAL_POOL_SIZE, |(_, size)| *size)
    }
}

impl Drill {
    /// Its file exists only once the drill has been started.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let file = data_dir.join("drill.json");
        let history = if file.exists() { serde_json::from_str(&files::read_text(&file)?)? } else { History::default() };
        Ok(Self { file, state: Arc::new(Mutex::new(State { history, logs: Logs::new(log_folder(data_dir)) })) })
    }

    pub fn series(&self) -> Vec<Series> {
        series::all(self.state().history.clone())
    }

    /// Returns only if a log file cannot be written.
    pub async fn keep_logging(&self, clock: &Clock) -> anyhow::Result<()> {
        loop {
            self.write_logs(clock.now())?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Brings the log files up to date, once the drill has been started.
    fn write_logs(&self, now: Timestamp) -> anyhow::Result<()> {
        let State { history, logs } = &mut *self.state();
        if history.faults.is_empty() { Ok(()) } else { logs.catch_up(history, now) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("never poisoned")
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T> {
        let mut state = self.state();
        let outcome = change(&mut state);
        files::write_private(&self.file, serde_json::to_vec(&state.history)?)?;
        Ok(outcome)
    }

    /// Gives the fault, which is the one under way if there is one.
    fn fall_ill(&self, now: Timestamp) -> Result<Fault> {
        self.change(|State { history, logs }| {
            let since = match history.faults.last() {
                Some(fault @ Fault { cured_at: None, .. }) => return *fault,
                Some(Fault { cured_at: Some(cured), .. }) => (*cured + RESPITE).clamp(now - HEAD_START, now),
                None => now - HEAD_START,
            };
            let fault = Fault { since, cured_at: None };
            history.faults.push(fault);
            logs.start_afresh();
            fault
        })
    }

    /// Gives the fault that this cured, if there was one.
    fn use_standby(&self, now: Timestamp) -> Result<Option<Fault>> {
        self.change(|state| {
            let fault = state.history.faults.last_mut().filter(|fault| fault.cured_at.is_none())?;
            fault.cured_at = Some(now);
            Some(*fault)
        })
    }
}

/// The setting with which Countersign reads the drill's logs.
pub fn log_files(data_dir: &Path) -> anyhow::Result<Files> {
    let path = std::path::absolute(log_folder(data_dir))?.join("{{service}}.log").display().to_string();
    Ok(Files { path: path.try_into().map_err(anyhow::Error::msg)?, time_zone: None })
}

fn log_folder(data_dir: &Path) -> PathBuf {
    data_dir.join("simulated-logs")
}

async fn start(demo: &Demo) -> Result<IncidentId> {
    let stage = Stage::read(&demo.app)?;
    let now = demo.app.workflow.clock.now();
    let fault = demo.drill.fall_ill(now)?;
    demo.drill.write_logs(now)?;
    demo.notify(&stage, &fault.notification(ALERT)).await?;
    demo.newest_incident(stage.tenant, ALERT.name).await
}

/// The drill's buttons, and its two actions.
pub fn mount(demo: &Demo, routes: Routes) -> Routes {
    let [for_start, for_responders, for_standby, for_pool] = [(); 4].map(|()| demo.clone());
    routes
        .post("/demo/responders", async move |operator: Operator| {
            let (id, workflow) = (start(&for_responders).await?, &for_responders.app.workflow);
            responders::call_in(workflow, &operator.who, id).await?;
            Result::<_>::Ok(Answer::go_to(format!("/incidents/{id}")))
        })
        .post("/demo/drill", async move |_: Operator| {
            Result::<_>::Ok(Answer::go_to(format!("/incidents/{}", start(&for_start).await?)))
        })
        .post(&format!("{}/standby", checkout::PATH), async move |headers: HeaderMap, body: RawBody| {
            let Demo { app, drill, .. } = &for_standby;
            checkout::signed_body(app, &headers, body).await?;
            match drill.use_standby(app.workflow.clock.now())? {
                Some(cured) => for_standby.notify(&Stage::read(app)?, &cured.notification(ALERT)).await,
                None => Ok(()),
            }
        })
        // More connections wait for the same lock, so only the pool's own gauge changes.
        .post(&format!("{}/pool", checkout::PATH), async move |headers: HeaderMap, body: RawBody| {
            let Demo { app, drill, .. } = &for_pool;
            let size = checkout::signed_body(app, &headers, body).await?["size"].as_u64();
            let size =
                size.and_then(|size| size.try_into().ok()).ok_or_else(|| Code::Invalid.because("Send a size."))?;
            drill.change(|state| state.history.pool_sizes.push((app.workflow.clock.now(), size)))
        })
}
