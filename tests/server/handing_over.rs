//! Assigning an incident, taking it over, and the page for the next shift.

use authority::{Role, State};
use serde_json::json;

use crate::support::{Site, alert, must_fit};

#[tokio::test]
async fn an_incident_changes_hands_when_it_is_accepted_and_whoever_had_it_is_told() {
    let site = Site::start_with(|settings, outside| outside.add_channel("team", &json!({}), settings)).await;
    let (id, next) = (site.open().await, site.member("Next shift", &[Role::Operator]).await);
    let (assign, detail) = (format!("/incidents/{id}/assign"), format!("/api/v1/incidents/{id}"));
    site.operator.command(&id, "claim", &[]).await.ok();
    assert_eq!(site.operator.order(&assign, &[("person", &site.reviewer.id.to_string())]).await.status, 400);
    for _ in 0..2 {
        site.operator.order(&assign, &[("person", &next.id.to_string())]).await.ok();
    }
    let asked = next.get(&detail).await.ok();
    assert_eq!((&asked["assigned_to"], &asked["needs"]), (&json!("Next shift"), &json!("acceptance")));
    assert_ne!(asked["claimed_by"], "Next shift");
    assert!(next.get("/incidents?mine=on").await.text().contains(&id));
    assert!(next.get(&format!("/incidents/{id}")).await.text().contains("You are asked to take this incident."));

    next.command(&id, "claim", &[]).await.ok();
    site.drain_jobs().await;
    let taken = next.get(&detail).await.ok();
    assert_eq!((&taken["claimed_by"], &taken["assigned_to"]), (&json!("Next shift"), &json!(null)));
    let (assigned, lost) = (site.outside.told("assigned"), site.outside.told("taken_over"));
    assert_eq!((assigned.len(), &assigned[0]["person"]["name"]), (1, &json!("Next shift")));
    assert_eq!((lost.len(), &lost[0]["person"]["name"]), (1, &asked["claimed_by"]));
    must_fit("Notice", &lost[0]);
    assert!(site.room(&id).await.contains("in your place"));
    assert!(!next.get("/incidents").await.text().contains("in your place"));
}

#[tokio::test]
async fn the_next_shift_sees_what_waits_what_is_measured_and_what_is_open() {
    let site = Site::start_with(|settings, _| settings.groups.within = std::time::Duration::ZERO).await;
    let open = site.open_with(&alert("search", "Slow")).await;
    let (waiting, measured) = (site.open_with(&alert("billing", "Slow")).await, site.open().await);
    site.propose(&waiting, json!({})).await.ok();
    site.approve(&measured, json!({})).await;
    site.reach(&measured, State::Observing).await;
    site.operator.order("/mutes", &[("service", "inventory"), ("hours", "2"), ("reason", "Migrating.")]).await.ok();

    let page = site.operator.get("/handover").await.text();
    let marks = [
        "Waiting for a person",
        &waiting,
        "Running or being measured",
        &measured,
        "Being investigated",
        &open,
        "Migrating.",
    ];
    assert!(marks.map(|mark| page.find(mark).unwrap()).is_sorted());
}
