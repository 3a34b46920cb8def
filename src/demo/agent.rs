//! A script in an agent's place. It has an agent's token and the real tools, and nothing else.

use std::time::Duration;

use anyhow::Context;
use authority::{IncidentId, State, Tool};
use serde_json::{Value, json};

use super::Demo;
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
    agent.propose(&summary, choose(&summary)).await?;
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

    async fn call(&self, tool: Tool, arguments: Value) -> Result<Value> {
        let request = self.client.post(format!("{}/{tool}", self.url)).bearer_auth(&self.token).json(&arguments);
        let result: Value =
            async { request.send().await?.json().await }.await.context("The scripted agent cannot reach the server")?;
        match result["error"]["message"].as_str() {
            Some(message) => Err(Code::Conflict.because(format!("The scripted agent was refused. {message}"))),
            None => Ok(result),
        }
    }

    pub async fn inspect(&self, wait_seconds: u8) -> Result<Value> {
        self.call(Tool::Inspect, json!({"wait_seconds": wait_seconds})).await
    }

    pub async fn propose(&self, summary: &Value, mut proposal: Value) -> Result<Value> {
        proposal["epoch"] = summary["epoch"].clone();
        self.call(Tool::Propose, proposal).await
    }

    pub async fn assess(&self, summary: &Value) -> Result<Value> {
        let rationale = "Scripted agent: I read the measurements as the verdict does.";
        let (epoch, observation, verdict) = (&summary["epoch"], &summary["observation"]["id"], &summary["verdict"]);
        self.call(
            Tool::Assess,
            json!({"epoch": epoch, "observation_id": observation, "classification": verdict, "rationale": rationale}),
        )
        .await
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
