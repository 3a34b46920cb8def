//! Calls that arrive together share trips to the database, and each must still fare as it would alone.

use authority::{Channel, Role};
use countersign::{
    Error,
    receipts::recheck,
    store::{incidents, people},
    tools::{self, Reply},
    workflow::Principal,
};
use futures_util::{FutureExt, future::join_all};
use serde_json::{Value, json};

use crate::support::{Caller, Site, alert, until};

async fn open(site: &Site, name: &str) -> String {
    site.open_with(&alert(name, "HighLatency")).await
}

fn claim(epoch: u32, statement: &str) -> Value {
    json!({
        "epoch": epoch, "statement": statement, "claim_type": "causal", "confidence": "plausible",
        "falsifying_test": "It is not so."
    })
}

async fn browser_agent(site: &Site) -> Principal {
    let host = people::get(&site.app.database.connect().await.unwrap(), site.tenant, site.operator.id).await;
    Principal::person(&host.unwrap(), Role::Agent, Channel::WebMcp)
}

/// Gives each call's result, or its code. They skip HTTP, so that all are waiting before the first sets off.
async fn at_once(calls: &[(&Site, &str, Value)]) -> Vec<Result<Value, &'static str>> {
    let mut pending = Vec::new();
    for (site, id, arguments) in calls {
        let agent = browser_agent(site).await;
        let tool = if arguments["team"].is_null() { "record_hypothesis" } else { "record_triage" };
        pending.push(async move { tools::call(&site.app, &agent, id.parse().unwrap(), tool, arguments.clone()).await });
    }
    let outcome = |reply: Reply| reply.outcome.as_ref().map(|_| reply.to_json()).map_err(Error::code);
    join_all(pending).await.into_iter().map(|reply| reply.map_err(|error| error.code()).and_then(outcome)).collect()
}

async fn statements(site: &Site, id: &str) -> Vec<Value> {
    let board = site.agent.call(id, "inspect_incident", json!({"section": "board"})).await.ok();
    board["board"].as_array().unwrap().iter().map(|claim| claim["untrusted"]["statement"].clone()).collect()
}

/// Of the events after each incident's first: how many there are, and how many transactions wrote them.
async fn events_and_transactions(site: &Site) -> (i64, i64) {
    let sql = "select count(*), count(distinct xmin::text) from events where incident is not null and seq > 1";
    let row = site.sql().await.query_one(sql, &[]).await.unwrap();
    assert_eq!(recheck::everything(&site.app).await.unwrap().faults, Vec::<String>::new());
    (row.get(0), row.get(1))
}

#[tokio::test]
async fn calls_on_different_incidents_share_a_commit_and_nothing_else() {
    let site = Site::start().await;
    let neighbour = site.neighbour().await;
    let (a, b, c) = (open(&site, "a").await, open(&site, "b").await, open(&neighbour, "c").await);
    let triaged = open(&site, "d").await;
    site.operator.post_form(&format!("/incidents/{b}/evidence/note"), &[("note", "Look at the pool.")]).await.ok();
    let (before, earlier) = events_and_transactions(&site).await;

    let calls = [
        (&site, &*a, claim(1, "It is A.")),
        (&site, &*triaged, json!({"epoch": 1, "team": "Payments"})),
        (&neighbour, &*c, claim(1, "It is C.")),
        (&site, &*b, claim(1, "It is B.")),
    ];
    let results = at_once(&calls).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(events_and_transactions(&site).await, (before + 4, earlier + 1));
    for (site, id, arguments) in calls.iter().filter(|(_, id, _)| *id != triaged) {
        assert_eq!(statements(site, id).await, [arguments["statement"].clone()]);
    }

    let has_note = results.iter().flatten().map(|result| result["operator_says"].is_array());
    assert!(has_note.eq([false, false, false, true]));

    assert_eq!(at_once(&calls).await, results, "a repeat finds its own first result");
    assert_eq!(events_and_transactions(&site).await, (before + 4, earlier + 1));
}

#[tokio::test]
async fn a_refusal_or_a_rival_in_the_same_batch_costs_no_other_call_its_write() {
    let site = Site::start().await;
    let neighbour = site.neighbour().await;
    let (a, b, stale) = (open(&site, "a").await, open(&site, "b").await, open(&site, "c").await);

    let rivals = [claim(1, "It is A."), claim(1, "It is A."), claim(1, "It is also A.")];
    let mut calls = Vec::from(rivals.map(|arguments| (&site, &*a, arguments)));
    calls.push((&neighbour, &*b, claim(1, "It is not theirs.")));
    let results = at_once(&calls).await;
    assert!(results[0].is_ok() && results[1] == results[0] && results[2].is_ok(), "{results:?}");
    assert_eq!(results[3], Err("NOT_FOUND"));
    assert_eq!(events_and_transactions(&site).await, (2, 2));

    let calls = [(&*a, 1, "It is still A."), (&*stale, 7, "It is late."), (&*b, 1, "It is B.")];
    let results = at_once(&calls.map(|(id, epoch, text)| (&site, id, claim(epoch, text)))).await;
    assert!(results.iter().map(|result| result.as_ref().err()).eq([None, Some(&"STALE_EPOCH"), None]));
    assert_eq!(events_and_transactions(&site).await, (4, 3));
    assert_eq!(statements(&site, &b).await, ["It is B."]);
}

#[tokio::test]
async fn a_call_that_is_abandoned_while_it_waits_is_not_carried_out() {
    let site = Site::start().await;
    let (id, agent) = (site.open().await, browser_agent(&site).await);
    let call = |text| tools::call(&site.app, &agent, id.parse().unwrap(), "record_hypothesis", claim(1, text));

    assert!(call("Nobody waits for this.").now_or_never().is_none());
    call("Somebody does for this.").await.unwrap().outcome.unwrap();
    assert_eq!(statements(&site, &id).await, ["Somebody does for this."]);
}

#[tokio::test]
async fn a_locked_incident_holds_up_only_its_own_call() {
    let site = Site::start().await;
    let (locked, free) = (open(&site, "a").await, open(&site, "b").await);
    let tx = site.app.database.begin().await.unwrap();
    incidents::lock_one(&tx, site.tenant, locked.parse().unwrap()).await.unwrap();

    let calls = [(&site, &*locked, claim(1, "It is A.")), (&site, &*free, claim(1, "It is B."))];
    let release = async {
        until("the free call", async || statements(&site, &free).await.pop()).await;
        tx.commit().await.unwrap();
    };
    let (results, ()) = tokio::join!(at_once(&calls), release);
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(events_and_transactions(&site).await, (2, 2));
}

#[tokio::test]
async fn tokens_that_are_looked_up_together_each_see_their_own_tenant() {
    let site = Site::start().await;
    let (neighbour, id) = (site.neighbour().await, site.open().await);
    let unknown = Caller::bearing(&site.app, &format!("{}x", site.agent.token.as_ref().unwrap()));
    let callers = [(&site.agent, 200), (&neighbour.agent, 404), (&site.intake, 403), (&unknown, 401)].repeat(8);

    let path = format!("/api/v1/incidents/{id}/capabilities");
    let replies = join_all(callers.iter().map(|(caller, _)| caller.get(&path))).await;
    assert!(replies.iter().map(|reply| reply.status).eq(callers.iter().map(|(_, status)| *status)));
}
