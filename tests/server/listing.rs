//! The incident list: its order, its filters, and closing and merging from it.

use authority::Role;
use serde_json::{Value, json};

use crate::support::{MINUTE, Site, alert, firing, must_fit};

fn of_severity(service: &str, name: &str, severity: &str) -> Value {
    json!({"alertname": name, "service": service, "severity": severity})
}

/// The ids of the rows, in their order.
async fn rows(site: &Site, query: &str) -> Vec<String> {
    let page = site.operator.get(&format!("/incidents?{query}")).await.text();
    page.split(r#"<li id="inc_"#).skip(1).map(|rest| format!("inc_{}", rest.split('"').next().unwrap())).collect()
}

async fn ungrouped() -> Site {
    Site::start_with(|settings, _| settings.groups.within = std::time::Duration::ZERO).await
}

#[tokio::test]
async fn what_needs_a_person_comes_first_the_worst_and_oldest_on_top() {
    let site = ungrouped().await;
    let mut ids = Vec::new();
    for (name, severity) in [("A", "warning"), ("B", "critical"), ("C", "critical"), ("D", "info"), ("E", "critical")] {
        ids.push(site.open_with(&of_severity("checkout", name, severity)).await);
    }
    for waiting in [2, 0, 1] {
        site.propose(&ids[waiting], json!({})).await.ok();
    }
    let noise: Vec<_> =
        (0..200).map(|n| firing(&of_severity("search", &format!("Noise{n}"), "warning"), &site.now())).collect();
    site.send(&noise).await;

    let listed = rows(&site, "").await;
    assert_eq!(listed[..4], [1, 2, 0, 4].map(|place| ids[place].clone()));
    assert_eq!(rows(&site, "show=needing").await, listed[..3]);
    let page = site.operator.get("/incidents").await.text();
    assert!(
        page.contains("3 need a person") && page.contains("205 incidents open") && page.contains("Approve or reject")
    );
    let all = [listed, rows(&site, "skip=100").await, rows(&site, "skip=200").await].concat();
    assert_eq!((all.len(), all.last()), (205, Some(&ids[3])));
}

#[tokio::test]
async fn a_member_that_needs_a_person_is_not_folded_under_its_origin() {
    let site = Site::start().await;
    let (origin, member) = (site.open_with(&alert("inventory", "Locked")).await, site.open().await);
    site.drain_jobs().await;
    assert_eq!(rows(&site, "").await, [origin.clone(), member.clone()]);
    site.operator.command(&member, "take-tools", &[]).await.ok();
    assert_eq!(rows(&site, "").await, [member, origin]);
}

#[tokio::test]
async fn the_page_and_the_api_filter_alike() {
    let site = ungrouped().await;
    let (owned, before) = (site.open().await, site.now());
    site.wait(MINUTE).await;
    let mild = site.open_with(&of_severity("billing", "Slow", "warning")).await;
    let triaged = site.open_with(&of_severity("search", "Slow", "error")).await;
    site.operator.command(&triaged, "triage", &[("team", "Payments")]).await.ok();
    site.operator.command(&mild, "claim", &[]).await.ok();
    site.operator.command(&owned, "close", &[("reason", "Over.")]).await.ok();

    let auditor = site.auditor().await;
    for (query, expected) in [
        ("state=CLOSED", vec![&owned]),
        ("severity=warning&severity=error", vec![&triaged, &mild]),
        ("team=payments", vec![&triaged, &owned]),
        ("service=billing", vec![&mild]),
        (&format!("person={}", site.operator.id), vec![&mild]),
        (&format!("since={before}"), vec![&triaged, &mild]),
        (&format!("until={before}"), vec![&owned]),
    ] {
        assert_eq!(Vec::from_iter(&rows(&site, &format!("show=all&{query}")).await), expected, "{query}");
        let answer = auditor.get(&format!("/api/v1/incidents?{query}&colour=red")).await.ok();
        must_fit("Incidents", &answer);
        assert_eq!(
            Vec::from_iter(answer["incidents"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap())),
            expected
        );
        assert_eq!(answer["ignored"], json!(["colour"]));
    }
    assert_eq!(rows(&site, "mine=on").await, [mild]);
    assert_eq!(rows(&site, "show=open&state=CLOSED").await, [owned]);
    assert_eq!(auditor.get("/api/v1/incidents?state=asleep").await.refusal(), (400, "INVALID_ARGUMENTS"));
    assert_eq!(site.agent.get("/api/v1/incidents?team=payments").await.status, 403);
}

#[tokio::test]
async fn a_merge_with_no_survivor_is_refused_and_each_page_says_what_will_happen() {
    let site = ungrouped().await;
    let mut ids = Vec::new();
    for name in ["A", "B", "C"] {
        ids.push(site.open_with(&alert("checkout", name)).await);
    }
    let ticked = ids.iter().map(|id| format!("incident={id}:1")).collect::<Vec<_>>().join("&");
    let merging = site.operator.get(&format!("/incidents/merge?{ticked}")).await.text();
    assert!(merging.contains("<h1>Merge 3 incidents</h1>") && merging.contains("merge the other 2 into it"));

    let fields = [("incident", &*format!("{}:1", ids[0])), ("merge", "yes"), ("into", ""), ("reason", "One cause.")];
    assert_eq!(site.operator.order("/incidents/close", &fields).await.message(), "Choose the incident that goes on.");
    assert_eq!(site.state(&ids[0]).await, "INVESTIGATING");

    site.propose(&ids[1], json!({})).await.ok();
    let closing = site.operator.get(&format!("/incidents/close?{ticked}")).await.text();
    assert!(
        closing.contains("<h1>Close 2 incidents</h1>") && closing.contains("1 incident that you chose has moved on")
    );
    assert!(
        closing.contains("2 of them still have a firing alert") && !closing.contains(&format!(r#"value="{}:"#, ids[1]))
    );
}

#[tokio::test]
async fn people_tokens_and_grants_can_be_searched_and_paged() {
    let site = Site::start().await;
    let administrator = site.member("Administrator", &[Role::Administrator]).await;
    for number in 0..55 {
        site.intake_token(&format!("sender {number}")).await;
    }
    let count = async |path: &str, row: &str| {
        administrator.get(path).await.text().matches(&format!(r#"<li id="{row}"#)).count()
    };
    assert_eq!((count("/tokens?q=SENDER", "tok_").await, count("/tokens?q=sender&skip=50", "tok_").await), (50, 5));
    assert!(administrator.get("/tokens?q=sender").await.text().contains("skip=50"));
    assert_eq!(count("/people?q=reviewer", &site.reviewer.id.to_string()[..4]).await, 1);
    let grant = site.grant(&[]).await;
    assert_eq!((count("/grants?q=throttle+checkout", &grant).await, count("/grants?q=restart", &grant).await), (1, 0));
}
