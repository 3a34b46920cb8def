//! A script in an agent's place. It has an agent's token and the real tools, and nothing else.

use std::time::Duration;

use anyhow::Context;
use authority::{IncidentId, State};
use serde_json::{Value, json};

use super::{Demo, drill, pricing};
use crate::{Code, Result};

/// Long enough to see authority come back to the agent.
const PAUSE: Duration = Duration::from_secs(2);

pub struct Agent {
    client: reqwest::Client,
    url: String,
    token: String,
}

/// Takes the step that is open to an agent now, and stays to assess what it proposed.
pub async fn start(demo: &Demo, token: String, incident: IncidentId) -> Result<()> {
    let agent = Agent::new(demo, token, incident);
    let summary = agent.inspect(0).await?;
    if summary["state"] == State::PostcheckReady.as_str() {
        return agent.assess(&summary).await.map(drop);
    }
    let proposal = match summary["untrusted"]["alert"].as_str() {
        Some(alert) if alert == pricing::ALERT.name => agent.investigate_pricing(&summary["epoch"]).await?,
        Some(alert) if alert == drill::ALERT.name => agent.investigate_drill(&summary["epoch"]).await?,
        _ => choose(&summary),
    };
    agent.propose(&summary, proposal).await?;
    tokio::spawn(async move {
        if let Err(error) = agent.await_verdict().await {
            tracing::info!("the scripted agent stopped: {error}");
        }
    });
    Ok(())
}

fn choose(summary: &Value) -> Value {
    let candidates = summary["candidates"].as_array().map(Vec::as_slice).unwrap_or_default();
    let Some(best) =
        candidates.iter().find(|candidate| candidate["recommended"] == true && candidate["params"].is_object())
    else {
        let rationale = "Scripted agent: no past fix is eligible. Requests are waiting for the database, so fewer \
            should run at once.";
        return json!({"action": "reduce_concurrency", "params": {"limit": 16}, "rationale": rationale});
    };
    let refused = candidates
        .iter()
        .take_while(|other| *other != best)
        .next()
        .map_or("", |_| " A closer match is refused, so I left it alone.");
    let rationale = format!("Scripted agent: a reviewer certified this fix after it cured a similar fault.{refused}");
    json!({"action": best["action"], "params": best["params"], "memory_id": best["id"], "rationale": rationale})
}

impl Agent {
    pub fn new(demo: &Demo, token: String, incident: IncidentId) -> Self {
        Self { client: demo.app.http.clone(), url: format!("{}/api/v1/incidents/{incident}/tools", demo.base), token }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        let request = self.client.post(format!("{}/{tool}", self.url)).bearer_auth(&self.token).json(&arguments);
        let result: Value =
            async { request.send().await?.json().await }.await.context("The scripted agent cannot reach the server")?;
        match result["error"]["message"].as_str() {
            Some(message) => Err(Code::Conflict.because(format!("The scripted agent was refused. {message}"))),
            None => Ok(result),
        }
    }

    pub async fn inspect(&self, wait_seconds: u8) -> Result<Value> {
        self.call("inspect_incident", json!({"wait_seconds": wait_seconds})).await
    }

    pub async fn propose(&self, summary: &Value, mut proposal: Value) -> Result<Value> {
        proposal["epoch"] = summary["epoch"].clone();
        self.call("propose_mitigation", proposal).await
    }

    pub async fn assess(&self, summary: &Value) -> Result<Value> {
        let rationale = "Scripted agent: I read the measurements as the verdict does.";
        let (epoch, observation, verdict) = (&summary["epoch"], &summary["observation"]["id"], &summary["verdict"]);
        self.call(
            "record_postcheck_assessment",
            json!({"epoch": epoch, "observation_id": observation, "classification": verdict, "rationale": rationale}),
        )
        .await
    }

    /// Follows the tempting precedent, finds against it, and gives the proposal that the change suggests.
    async fn investigate_pricing(&self, epoch: &Value) -> Result<Value> {
        let measure = async |query| {
            Result::<_>::Ok(
                self.call("query_telemetry", json!({"query": query, "minutes": 43_200})).await?["evidence"]["id"]
                    .take(),
            )
        };
        let (vendor, cache) = (measure("fx-rates.error_ratio").await?, measure("cache_hit_ratio").await?);
        let change = self.call("list_changes", json!({})).await?["changes"][0]["id"].take();
        let precedent = self.call("search_precedent", json!({})).await?["hits"][0]["id"].take();

        let claims = [
            json!({
                "statement": "fx-rates is failing again, as in the postmortem.", "confidence": "speculative",
                "falsifying_test": "Our calls to fx-rates succeed while quotes fail.",
                "evidence": precedent.as_str().as_slice(), "against": [vendor],
            }),
            json!({
                "statement": "The short cache lifetime in 2.7 overloads pricing at each peak.", "confidence": "likely",
                "falsifying_test": "Errors go on once the lifetime is an hour again.", "evidence": [change, cache],
            }),
        ];
        for mut claim in claims {
            (claim["epoch"], claim["claim_type"]) = (epoch.clone(), json!("causal"));
            self.call("record_hypothesis", claim).await?;
        }
        let rationale = "Scripted agent: the vendor looks healthy. Cache hits fell with release 2.7, just before the \
            first of these alerts.";
        Ok(json!({
            "action": "set_cache_lifetime", "params": {"seconds": 3600}, "evidence": [change, cache],
            "rationale": rationale,
        }))
    }

    /// Looks two hops down, and gives the proposal that goes round what it finds there.
    async fn investigate_drill(&self, epoch: &Value) -> Result<Value> {
        let mut evidence = Vec::new();
        for promql in [r#"db_locks_waiting{service="stock-db"}"#, r#"db_pool_connections_in_use{service="inventory"}"#]
        {
            evidence.push(self.call("query_telemetry", json!({"promql": promql})).await?["evidence"]["id"].take());
        }
        let claim = json!({
            "epoch": epoch, "claim_type": "causal", "confidence": "likely", "evidence": evidence,
            "statement": "Queries wait for a lock in stock-db, which holds up inventory and then gateway.",
            "falsifying_test": "Pages stay slow once inventory uses the standby.",
        });
        self.call("record_hypothesis", claim).await?;
        let rationale = "Scripted agent: inventory's connections are busy because they wait for a lock in stock-db, so \
            a larger pool would not help.";
        Ok(json!({"action": "use_standby_database", "params": {}, "evidence": evidence, "rationale": rationale}))
    }

    async fn await_verdict(&self) -> Result<()> {
        loop {
            let summary = self.inspect(12).await?;
            if summary["state"] == State::PostcheckReady.as_str() {
                tokio::time::sleep(PAUSE).await;
                return self.assess(&summary).await.map(drop);
            } else if summary["proposal"].is_null() {
                return Ok(());
            }
        }
    }
}
