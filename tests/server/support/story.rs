//! The steps of an incident, as its users take them.

use authority::{
    Duty, State, receipt,
    receipt::{Bundle, Report, Requirement},
};
use countersign::{receipts::keys, store::incident::incidents};
use serde_json::{Value, json};

use super::{BUSY, Reply, Site, must_fit, until};

/// An alert's labels.
pub fn alert(service: &str, name: &str) -> Value {
    json!({"alertname": name, "service": service, "severity": "critical", "version": "4.2.0"})
}

/// The labels of checkout's usual alert, in an environment.
pub fn alert_in(env: &str) -> Value {
    let mut labels = alert("checkout", "HighLatency");
    labels["env"] = env.into();
    labels
}

pub fn firing(labels: &Value, starts_at: &str) -> Value {
    json!({
        "status": "firing", "labels": labels, "annotations": {"summary": "Latency is high"}, "startsAt": starts_at,
        "endsAt": "0001-01-01T00:00:00Z",
    })
}

pub fn resolved(labels: &Value, starts_at: &str, ends_at: &str) -> Value {
    json!({"status": "resolved", "labels": labels, "startsAt": starts_at, "endsAt": ends_at})
}

impl Site {
    pub fn now(&self) -> String {
        self.workflow.clock.now().utc().to_string()
    }

    pub async fn send(&self, alerts: &[Value]) -> Value {
        self.intake.post("/api/v1/intake/alertmanager", &json!({"version": "4", "alerts": alerts})).await.ok()
    }

    /// Newest first.
    pub async fn incidents(&self, service: &str) -> Vec<Value> {
        self.agent.get(&format!("/api/v1/incidents?service={service}")).await.ok()["incidents"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub async fn open_with(&self, labels: &Value) -> String {
        self.outside.world().healthy_since = None;
        self.send(&[firing(labels, &self.now())]).await;
        self.incidents(labels["service"].as_str().unwrap()).await[0]["id"].as_str().unwrap().into()
    }

    pub async fn open(&self) -> String {
        self.open_with(&alert("checkout", "HighLatency")).await
    }

    pub async fn capabilities(&self, id: &str) -> Value {
        self.agent.get(&format!("/api/v1/incidents/{id}/capabilities")).await.ok()
    }

    pub async fn state(&self, id: &str) -> Value {
        self.capabilities(id).await["state"].take()
    }

    pub async fn offers(&self, id: &str, tool: &str) -> bool {
        self.capabilities(id).await["available_tools"].as_array().unwrap().contains(&json!(tool))
    }

    pub async fn inspect(&self, id: &str) -> Value {
        self.agent.call(id, "inspect_incident", json!({})).await.ok()
    }

    pub async fn section(&self, id: &str, name: &str) -> Value {
        self.agent.call(id, "inspect_incident", json!({"section": name})).await.ok()[name].take()
    }

    /// The codes that a memory has among the incident's candidates.
    pub async fn codes(&self, id: &str, memory: &str) -> Value {
        let all = self.section(id, "candidates").await;
        let found = all.as_array().unwrap().iter().find(|candidate| candidate["id"] == memory);
        found.unwrap_or_else(|| panic!("{memory} is not among {all}"))["codes"].clone()
    }

    pub async fn room(&self, id: &str) -> String {
        self.operator.get(&format!("/incidents/{id}")).await.text()
    }

    /// The section `alerts`.
    pub async fn alerts(&self, id: &str) -> Value {
        self.agent.call(id, "inspect_incident", json!({"section": "alerts"})).await.ok()["alerts"].take()
    }

    /// Proposes to throttle to 16, except where `changes` says otherwise.
    pub async fn propose(&self, id: &str, changes: Value) -> Reply {
        let mut arguments = json!({
            "epoch": self.capabilities(id).await["epoch"], "action": "throttle", "params": {"limit": 16},
            "rationale": "Too many at once.",
        });
        arguments.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.agent.call(id, "propose_mitigation", arguments).await
    }

    pub async fn approve(&self, id: &str, changes: Value) {
        self.propose(id, changes).await.ok();
        self.operator.command(id, "approve", &[]).await.ok();
    }

    /// Waits for a state, and lets time pass whenever a window is all that is being waited for.
    pub async fn reach(&self, id: &str, state: State) {
        let sql = self.sql().await;
        until(state.as_str(), async || {
            let db = self.workflow.database.connect().await.unwrap();
            let incident = incidents::get(&db, self.tenant, id.parse().unwrap()).await.unwrap().incident;
            // A notice that is under way when the clock jumps would lose its lease, and be sent twice.
            if matches!(incident.duty(), Some((Duty::Observe, _)))
                && incident.state != state
                && !self.has_job(&sql, &format!("lane = 'notices' and {BUSY}")).await
            {
                // A job that is under way has been tried, and is due only when its lease ends.
                let waiting = "select case when max(tries) = 0 then min(due_at) end from jobs
                    where incident = $1 and job ->> 'type' = 'advance'
                        and exists (select from incidents where id = $1 and state = 'OBSERVING_POSTCHECK')";
                let due_at: Option<authority::Timestamp> = sql.query_one(waiting, &[&id]).await.unwrap().get(0);
                due_at
                    .filter(|due_at| *due_at > self.workflow.clock.now())
                    .inspect(|due_at| self.workflow.clock.set(*due_at));
            }
            (incident.state == state).then_some(())
        })
        .await;
    }

    /// Gives the verdict, and the memory that it leaves.
    pub async fn assess(&self, id: &str) -> (String, String) {
        self.reach(id, State::PostcheckReady).await;
        let summary = self.inspect(id).await;
        let arguments = json!({
            "epoch": summary["epoch"], "observation_id": summary["observation"]["id"], "classification": "recovered",
            "rationale": "Looks fine.",
        });
        let result = self.agent.call(id, "record_postcheck_assessment", arguments).await.ok();
        (summary["verdict"].as_str().unwrap().into(), result["memory"]["id"].as_str().unwrap().into())
    }

    /// A whole incident, up to a certified fix. Gives the incident and the memory.
    pub async fn learn(&self) -> (String, String) {
        let id = self.open().await;
        self.approve(&id, json!({})).await;
        self.reach(&id, State::Observing).await;
        self.await_receipts().await;
        let (_, memory) = self.assess(&id).await;
        self.await_receipts().await;
        self.reviewer.rule(&memory, "certified", &[]).await.ok();
        (id, memory)
    }

    /// A new incident on which this fix is approved and measured, and whose memory is certified. Gives the memory.
    pub async fn certify(&self, changes: Value) -> String {
        let id = self.open().await;
        self.approve(&id, changes).await;
        let (verdict, memory) = self.assess(&id).await;
        self.reviewer.rule(&memory, "certified", &[]).await.ok();
        if verdict != "recovered" {
            self.operator.command(&id, "close", &[("reason", "Enough.")]).await.ok();
        }
        memory
    }

    /// Gives the memory, which waits for review.
    pub async fn import(&self, name: &str, text: &str) -> String {
        self.operator.upload(&[(name, text.as_bytes())]).await.ok();
        let sql = "select id from memories where document ->> 'name' = $1";
        self.sql().await.query_one(sql, &[&name]).await.unwrap().get(0)
    }

    /// Sets the tenant's budget for each agent on each incident.
    pub async fn set_budget(&self, calls: u32, proposals: u32) {
        let (calls, proposals) = (calls.to_string(), proposals.to_string());
        let fields = [("calls", &*calls), ("proposals", &proposals), ("bytes", "4000000")];
        self.member("Administrator", &[authority::Role::Administrator])
            .await
            .order("/agents/policy", &fields)
            .await
            .ok();
    }

    /// With the operator's passkey if `is_signed`, and otherwise by a click.
    pub async fn note(&self, id: &str, text: &str, is_signed: bool) -> Reply {
        let fields = [("note", text), ("signed", if is_signed { "on" } else { "" })];
        self.operator.order(&format!("/incidents/{id}/evidence/note"), &fields).await
    }

    /// The id of the token that `agent` bears.
    pub async fn agent_token(&self) -> String {
        let sql = "select id from tokens where tenant = $1 and hash = $2";
        let hash = countersign::model::random::hash(self.agent.token.as_ref().unwrap());
        self.sql().await.query_one(sql, &[&self.tenant, &hash]).await.unwrap().get(0)
    }

    /// Asks for three uses of throttle on checkout, from 8 to 16, except where `changes` says otherwise.
    pub async fn ask_for_grant(&self, changes: &[(&str, &str)]) -> Reply {
        let token = self.agent_token().await;
        let usual = [
            ("token", token.as_str()),
            ("action", "throttle"),
            ("target", "checkout"),
            ("min.limit", "8"),
            ("max.limit", "16"),
            ("uses", "3"),
            ("days", "7"),
            ("reach", "everywhere"),
        ];
        let unchanged = usual.into_iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        self.operator.post_form("/grants", &unchanged.chain(changes.iter().copied()).collect::<Vec<_>>()).await
    }

    /// Signs it, and gives its id.
    pub async fn grant(&self, changes: &[(&str, &str)]) -> String {
        self.operator.countersign(self.ask_for_grant(changes).await).await.ok();
        self.operator.get("/grants").await.attribute(r#"<li id=""#)
    }

    pub async fn bundle(&self, id: &str) -> Bundle {
        let path = format!("/api/v1/incidents/{id}/receipt.zip");
        let zip =
            until("the receipt", async || Some(self.operator.get(&path).await).filter(|reply| reply.status != 202))
                .await;
        let bundle = Bundle::from_zip(&zip.bytes).unwrap_or_else(|_| panic!("{}", zip.text()));
        for (path, bytes) in &bundle.files {
            let schema = match path.split_once(['/', '.']) {
                Some(("events", _)) => "Event",
                Some(("evidence", _)) => "Command",
                _ => continue,
            };
            serde_json::Deserializer::from_slice(bytes).into_iter().for_each(|json| must_fit(schema, &json.unwrap()));
        }
        bundle
    }

    /// Verified as strictly as can be: with every passkey required and pinned.
    pub async fn receipt(&self, id: &str) -> Report {
        let bundle = self.bundle(id).await;
        receipt::verify(&bundle, &keys::trust(&self.app.notary, Some(self.tenant)).await.unwrap(), Requirement::Passkey)
            .unwrap()
    }

    /// Closes it, and gives the types of its events from a receipt that verifies.
    pub async fn close_and_list_events(&self, id: &str) -> Vec<String> {
        if self.state(id).await == "INVESTIGATING" {
            self.operator.command(id, "close", &[("reason", "Enough.")]).await.ok();
        }
        self.receipt(id).await;
        let events = String::from_utf8(self.bundle(id).await.files.remove("events.ndjson").unwrap()).unwrap();
        events
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].as_str().unwrap().into())
            .collect()
    }
}
