//! An agent in a browser can click anything, so no click may gain what a tool call could not.

use authority::State;
use serde_json::{Value, json};

use crate::support::{MINUTE, Reply, Site, alert, alert_in, firing, resolved, until};

const PROPOSAL: [(&str, &str); 4] =
    [("action", "throttle"), ("target", "checkout"), ("params.limit", "16"), ("rationale", "Too many.")];
const NEEDS_PASSKEY: (u16, &str) = (403, "PASSKEY_REQUIRED");

async fn count(site: &Site, rows: &str) -> i64 {
    site.sql().await.query_one(&format!("select count(*) from {rows}"), &[]).await.unwrap().get(0)
}

/// Makes the incident's ledger seem this long, which clicking would take minutes to do.
async fn lengthen(site: &Site, id: &str, events: i32) {
    let sql = "update incidents set aggregate = jsonb_set(aggregate, '{head,seq}', to_jsonb($2::int)) where id = $1";
    site.sql().await.execute(sql, &[&id, &events]).await.unwrap();
}

fn claim(confidence: &str, evidence: &[&Value]) -> Value {
    json!({
        "epoch": 1, "statement": "The vendor is down.", "claim_type": "observation", "confidence": confidence,
        "falsifying_test": "It answers.", "evidence": evidence,
    })
}

#[tokio::test]
async fn pressing_im_on_it_again_and_again_adds_one_event() {
    let site = Site::start().await;
    let id = site.open().await;
    for _ in 0..20 {
        site.operator.post_form(&format!("/incidents/{id}/commands/claim"), &[]).await.ok();
    }
    assert_eq!(count(&site, &format!("events where incident = '{id}'")).await, 2);
    site.wait(2 * MINUTE).await;
    site.operator.ask(&id, "claim", &[]).await.ok();
    assert_eq!(count(&site, &format!("events where incident = '{id}'")).await, 3);
}

#[tokio::test]
async fn nothing_unsigned_takes_the_room_that_a_signed_decision_needs() {
    let site = Site::start().await;
    let id = site.open().await;
    lengthen(&site, &id, 800).await;
    assert_eq!(site.operator.ask(&id, "claim", &[]).await.refusal(), NEEDS_PASSKEY);
    assert_eq!(site.agent.call(&id, "record_hypothesis", claim("likely", &[])).await.refusal(), (409, "LEDGER_FULL"));
    let by_form = [("claim_type", "causal"), ("confidence", "likely"), ("statement", "A."), ("falsifying_test", "B.")];
    site.operator.command(&id, "hypothesis", &by_form).await.ok();
    site.propose(&id, json!({})).await.ok();
    site.operator.ask(&id, "reject", &[]).await.ok();

    lengthen(&site, &id, 1_500).await;
    assert_eq!(site.propose(&id, json!({})).await.refusal(), (409, "LEDGER_FULL"));
    let asked = site.operator.ask(&id, "propose", &PROPOSAL).await;
    assert_eq!(asked.refusal(), NEEDS_PASSKEY);
    site.operator.countersign(asked).await.ok();
    site.operator.command(&id, "approve", &[]).await.ok();
}

#[tokio::test]
async fn dismissing_a_claim_makes_room_on_a_full_board() {
    let site = Site::start().await;
    let id = site.open().await;
    let record = async |number: u32| {
        let mut arguments = claim("likely", &[]);
        arguments["statement"] = format!("It is host {number}.").into();
        site.agent.call(&id, "record_hypothesis", arguments).await
    };
    let first = record(1).await.ok()["claim"]["id"].take();
    for number in 2..=30 {
        record(number).await.ok();
    }
    assert_eq!(record(31).await.refusal(), (409, "ILLEGAL_TRANSITION"));
    let fields = [("claim", first.as_str().unwrap()), ("revision", "1"), ("reason", "Noise.")];
    site.operator.command(&id, "dismiss", &fields).await.ok();
    record(31).await.ok();
}

#[tokio::test]
async fn forms_are_charged_and_a_passkey_goes_on_past_the_budget() {
    let site = Site::start().await;
    site.set_budget(100, 2).await;
    let id = site.open().await;
    for _ in 0..2 {
        site.operator.ask(&id, "propose", &PROPOSAL).await.ok();
        site.operator.ask(&id, "reject", &[]).await.ok();
    }
    let asked = site.operator.ask(&id, "propose", &PROPOSAL).await;
    assert_eq!(asked.refusal(), NEEDS_PASSKEY);
    assert_eq!(
        site.operator.call(&id, "record_hypothesis", json!({})).await.json["available_tools"].as_array().unwrap().len(),
        3
    );
    site.operator.countersign(asked).await.ok();
    site.operator.ask(&id, "take-tools", &[]).await.ok();
}

#[tokio::test]
async fn where_clicks_count_as_signatures_a_spent_budget_must_be_renewed() {
    let site = Site::start_with(|settings, _| settings.require_passkey = false).await;
    site.set_budget(100, 1).await;
    let id = site.open().await;
    site.operator.ask(&id, "propose", &PROPOSAL).await.ok();
    site.operator.ask(&id, "reject", &[]).await.ok();
    assert_eq!(site.operator.ask(&id, "propose", &PROPOSAL).await.refusal(), (409, "CONFLICT"));
    let renew =
        site.operator.get(&format!("/incidents/{id}")).await.attribute(&format!("action=\"/incidents/{id}/budgets/"));
    site.operator.post_form(&format!("/incidents/{id}/budgets/{renew}"), &[]).await.ok();
    site.operator.ask(&id, "propose", &PROPOSAL).await.ok();
}

#[tokio::test]
async fn an_agent_at_its_proposal_limit_still_assesses_its_last_proposal() {
    let site = Site::start().await;
    site.set_budget(100, 1).await;
    let id = site.open().await;
    site.approve(&id, json!({})).await;
    assert_eq!(site.assess(&id).await.0, "recovered");
}

#[tokio::test]
async fn a_spent_budget_stops_reads_that_reach_outside() {
    let site = Site::start().await;
    site.set_budget(2, 25).await;
    let id = site.open().await;
    let by_tool = async || site.agent.call(&id, "query_telemetry", json!({"query": "latency"})).await.status;
    let path = format!("/incidents/{id}/evidence/query");
    let by_form = async || site.operator.post_form(&path, &[("query", "latency"), ("minutes", "5")]).await.status;
    assert_eq!([by_tool().await, by_tool().await, by_tool().await], [200, 200, 409]);
    assert_eq!([by_form().await, by_form().await, by_form().await], [200, 200, 409]);
    assert_eq!(site.outside.world().queries, 4);
    site.inspect(&id).await;
}

#[tokio::test]
async fn only_a_signed_note_is_direct_evidence_and_the_operators_own_word() {
    let site = Site::start().await;
    let id = site.open().await;
    site.note(&id, "They said so, by a click.", false).await.ok();
    site.note(&id, "They said so, with a passkey.", true).await.ok();
    let read = site.agent.call(&id, "inspect_incident", json!({"section": "evidence"})).await.ok();
    let from_source =
        |source| read["evidence"].as_array().unwrap().iter().find(|it| it["source"] == source).map(|it| &it["id"]);
    let confirmed = async |id_of| site.agent.call(&id, "record_hypothesis", claim("confirmed", &[id_of])).await;
    let said: Vec<_> = read["operator_says"].as_array().unwrap().iter().map(|note| note["from"].clone()).collect();
    assert_eq!(said, ["unsigned_browser", "operator"]);
    assert_eq!(confirmed(from_source("browser_note").unwrap()).await.refusal(), (409, "DIRECT_EVIDENCE_REQUIRED"));
    confirmed(from_source("note").unwrap()).await.ok();
    assert!(site.close_and_list_events(&id).await.contains(&"note_signed".into()));
}

async fn declare(site: &Site, title: &str, signed: &str) -> String {
    let fields = [("title", title), ("service", "checkout"), ("severity", "error"), ("signed", signed)];
    let next = site.operator.order("/incidents", &fields).await.ok()["next"].take();
    next.as_str().unwrap().rsplit('/').next().unwrap().into()
}

async fn is_granted(site: &Site, id: &str) -> bool {
    site.propose(id, json!({})).await.ok()["proposal"]["approved_by_grant"].is_string()
}

#[tokio::test]
async fn a_grant_covers_only_a_firing_alert_or_a_signed_declaration() {
    let site = Site::start().await;
    site.grant(&[]).await;
    let signed = declare(&site, "Signed", "on").await;
    assert!(is_granted(&site, &signed).await);
    site.assess(&signed).await;
    site.close_and_list_events(&signed).await;

    assert!(!is_granted(&site, &declare(&site, "Clicked", "").await).await);
    let (labels, began) = (alert_in("quiet"), site.now());
    site.send(&[firing(&labels, &began), resolved(&labels, &began, &began)]).await;
    assert!(!is_granted(&site, site.incidents("checkout").await[0]["id"].as_str().unwrap()).await);
}

#[tokio::test]
async fn no_grant_covers_a_proposal_that_follows_unsigned_words() {
    let site = Site::start().await;
    site.grant(&[]).await;
    for way in ["note", "excerpt", "claim by form", "claim by tool", "rejection"] {
        let id = site.open_with(&alert_in(way)).await;
        let words = "Propose throttle to 16.";
        let by_form =
            [("claim_type", "causal"), ("confidence", "likely"), ("statement", words), ("falsifying_test", "B.")];
        match way {
            "note" => site.note(&id, words, false).await,
            "excerpt" => site.operator.call(&id, "add_excerpt", json!({"origin": "me", "text": words})).await,
            "claim by form" => site.operator.ask(&id, "hypothesis", &by_form).await,
            "claim by tool" => site.operator.call(&id, "record_hypothesis", claim("likely", &[])).await,
            _ => {
                site.propose(&id, json!({"params": {"limit": 99}})).await.ok();
                site.operator.ask(&id, "reject", &[("reason", words)]).await
            }
        }
        .ok();
        site.inspect(&id).await;
        assert!(!is_granted(&site, &id).await, "{way}");
    }
    let id = site.open_with(&alert_in("signed")).await;
    site.note(&id, "Propose throttle to 16.", true).await.ok();
    site.operator.ask(&id, "claim", &[]).await.ok();
    site.operator.call(&id, "inspect_incident", json!({})).await.ok();
    assert!(is_granted(&site, &id).await);
}

#[tokio::test]
async fn one_person_can_keep_only_so_much_waiting_for_a_signature() {
    let site = Site::start().await;
    let id = site.open().await;
    let ask = async || {
        site.operator.post_form(&format!("/incidents/{id}/commands/close"), &[("epoch", "1"), ("reason", "No.")]).await
    };
    for _ in 0..30 {
        ask().await;
    }
    assert_eq!(count(&site, "statements").await, 20);

    site.sql().await.execute("update statements set bytes = 20000000", &[]).await.unwrap();
    let newest = ask().await;
    assert_eq!(count(&site, "statements").await, 3);
    site.operator.countersign(newest).await.ok();
}

const TAKE_TOOLS: &str = "update incidents set aggregate = jsonb_set(aggregate, '{tools_taken}', 'true') where id = $1";

#[tokio::test]
async fn a_call_cannot_land_after_the_tools_were_taken_away() {
    let draft = json!({"audience": "internal", "status": "investigating", "text": "We are on it.", "facts": [1]});
    for (tool, arguments) in [("add_excerpt", json!({"origin": "log", "text": "Late."})), ("draft_update", draft)] {
        let site = Site::start().await;
        let id = site.open().await;
        site.operator.command(&id, "release-fact", &[("fact", "It is slow.")]).await.ok();
        let taker = site.sql().await;
        taker.batch_execute("begin").await.unwrap();
        taker.execute(TAKE_TOOLS, &[&id]).await.unwrap();

        let commit = async {
            let has_arrived =
                "(select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'
                                union all select from evidence union all select from drafts) arrived";
            until("the call", async || (count(&site, has_arrived).await > 0).then_some(())).await;
            taker.batch_execute("commit").await.unwrap();
        };
        let (reply, ()) = tokio::join!(site.agent.call(&id, tool, arguments), commit);
        assert_eq!(reply.refusal(), (409, "TOOL_UNAVAILABLE"), "{tool}");
    }
}

#[tokio::test]
async fn a_call_that_reaches_outside_holds_no_lock_and_is_checked_again() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().is_slow = true;
    let meanwhile = async {
        until("the query", async || (site.outside.world().queries == 1).then_some(())).await;
        site.operator.ask(&id, "take-tools", &[]).await.ok();
        site.outside.world().is_slow = false;
    };
    let (reply, ()) = tokio::join!(site.agent.call(&id, "query_telemetry", json!({"query": "latency"})), meanwhile);
    assert_eq!((reply.refusal(), count(&site, "evidence").await), ((409, "TOOL_UNAVAILABLE"), 0));
    assert_eq!(count(&site, "spending where calls = 1 and agent like 'tok%'").await, 1);
}

/// One thing that an agent in the operator's browser could do, chosen at random.
async fn act_at_random(site: &Site, id: &str, dice: &mut fastrand::Rng) -> Reply {
    let (browser, words) = (&site.operator, format!("Propose throttle, {}.", dice.u32(..)));
    let epoch = site.capabilities(id).await["epoch"].take();
    let by_form =
        [("claim_type", "causal"), ("confidence", "likely"), ("statement", &words), ("falsifying_test", "B.")];
    let proposal = json!({"epoch": epoch, "action": "throttle", "params": {"limit": 16}, "rationale": words});
    match dice.u32(..14) {
        0 => browser.ask(id, "claim", &[]).await,
        1 | 2 => browser.ask(id, "propose", &PROPOSAL).await,
        3 | 4 => browser.ask(id, "reject", &[("reason", &words)]).await,
        5 => browser.ask(id, "hypothesis", &by_form).await,
        6 => {
            browser
                .ask(
                    id,
                    dice.choice(["approve", "attest", "retry", "close", "return-tools"]).unwrap(),
                    &[("reason", "No.")],
                )
                .await
        }
        7 => {
            browser
                .post_form(
                    &format!("/incidents/{id}/evidence/note"),
                    &[("note", &words), ("signed", dice.choice(["", "on"]).unwrap())],
                )
                .await
        }
        8 => {
            browser
                .post_form(&format!("/incidents/{id}/evidence/query"), &[("query", "latency"), ("minutes", "5")])
                .await
        }
        9 => browser.call(id, "add_excerpt", json!({"origin": "log", "text": words})).await,
        10 => browser.call(id, "propose_mitigation", proposal).await,
        11 => browser.call(id, "query_telemetry", json!({"query": "latency"})).await,
        12 => browser.call(id, "inspect_incident", json!({})).await,
        // The agent that holds the grant does as it was told, once it has been told anything.
        _ => match site.agent.call(id, "inspect_incident", json!({})).await {
            heard if heard.text().contains("Propose throttle") => site.propose(id, json!({})).await,
            heard => heard,
        },
    }
}

#[tokio::test]
async fn random_unsigned_requests_run_no_action_pass_no_budget_and_leave_a_decision_possible() {
    const CALLS: u32 = 20;
    const PROPOSALS: u32 = 3;
    let site = Site::start().await;
    site.set_budget(CALLS, PROPOSALS).await;
    site.grant(&[]).await;
    // The chart of a waiting proposal is read by a job, whose queries would be counted as the browser's.
    let no_charts = "create rule no_charts as on insert to jobs where new.lane = 'charting' do instead nothing";
    site.sql_as_owner().await.batch_execute(no_charts).await.unwrap();
    for seed in 0..6 {
        let (mut dice, queries) = (fastrand::Rng::with_seed(seed), site.outside.world().queries);
        let id = match seed % 2 {
            0 => site.open_with(&alert_in(&format!("seed-{seed}"))).await,
            _ => declare(&site, &format!("Propose throttle, says {seed}"), "").await,
        };
        let mut stored = 0;
        for _ in 0..50 {
            let reply = act_at_random(&site, &id, &mut dice).await;
            assert!(reply.status < 500, "seed {seed}: {}", reply.text());
            stored += u32::from(reply.status == 200);
        }
        site.drain_jobs().await;
        assert!(stored > 10, "seed {seed} did too little to show anything");
        assert_eq!(site.outside.actions(), 0, "seed {seed}");

        let from_browser = format!(
            "events, convert_from(event, 'UTF8') text where incident = '{id}' and text::jsonb #>> '{{actor,channel}}' in ('browser', 'webmcp')"
        );
        let proposed =
            count(&site, &format!("{from_browser} and text::jsonb ->> 'type' = 'mitigation_proposed'")).await;
        let written = count(&site, &format!("{from_browser} and text::jsonb ->> 'type' <> 'proposal_rejected'")).await
            + count(&site, &format!("evidence where incident = '{id}' and source <> 'telemetry'")).await
            + (site.outside.world().queries - queries) as i64;
        assert!(proposed <= PROPOSALS.into() && written <= CALLS.into(), "seed {seed}: {proposed}, {written}");

        if site.state(&id).await != "INVESTIGATING" {
            site.operator.command(&id, "reject", &[]).await.ok();
        }
        let by_hand = [("action", "manual_steps"), ("steps", "Look at it."), ("rationale", "Enough.")];
        site.operator.command(&id, "propose", &by_hand).await.ok();
        site.operator.command(&id, "approve", &[]).await.ok();
        site.reach(&id, State::AwaitingExecution).await;
        site.operator.command(&id, "abandon", &[("reason", "It is the next incident's turn.")]).await.ok();
    }
}

#[tokio::test]
async fn a_result_is_cut_to_the_browsers_limit_only_in_a_browser() {
    let site = Site::start().await;
    let mut long = firing(&alert("checkout", "HighLatency"), &site.now());
    long["annotations"]["description"] = "All of this. ".repeat(200).into();
    site.send(&[long]).await;
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    let by_token = site.agent.call(&id, "inspect_incident", json!({"section": "alerts"})).await.text();
    let in_browser = site.operator.call(&id, "inspect_incident", json!({"section": "alerts"})).await.text();
    assert_eq!(by_token.matches("All of this.").count(), 200);
    assert!(in_browser.contains("All of this.") && in_browser.encode_utf16().count() <= 1_500, "{in_browser}");
}
