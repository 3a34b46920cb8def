//! When receipts are issued, and what erasure leaves of them.

use authority::receipt::Bundle;
use countersign::jobs;
use serde_json::json;

use crate::{
    support,
    support::{DAY, Site, alert, until},
};

fn holds(bundle: &Bundle, text: &str) -> bool {
    bundle.files.values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

#[tokio::test]
async fn receipts_from_two_servers_form_one_unbroken_chain() {
    let site = Site::start().await;
    let (_second, _server) = support::serve((*site.workflow.settings).clone()).await;
    let mut chosen = Vec::new();
    for number in 0..8 {
        chosen.push(format!("{}:1", site.open_with(&alert("billing", &format!("Alert{number}"))).await));
    }
    assert_eq!(
        site.operator.get(&format!("/api/v1/incidents/{}/receipt.zip", &chosen[0][..24])).await.refusal(),
        (409, "NO_RECEIPT_YET")
    );
    let fields: Vec<_> = chosen.iter().map(|row| ("incident", row.as_str())).chain([("reason", "Noise.")]).collect();
    site.operator.order("/incidents/close", &fields).await.ok();

    let mut manifests = Vec::new();
    for row in &chosen {
        manifests.push(site.receipt(&row[..24]).await.manifest);
    }
    manifests.sort_by_key(|manifest| manifest.number);
    let receipts = countersign::receipts::recheck::everything(&site.app.notary).await.unwrap();
    assert_eq!((receipts.receipts >= 8, receipts.faults), (true, vec![]));
    // The receipt of the tenant's own changes may stand between two of them.
    let links = manifests.windows(2).filter(|pair| pair[1].previous == Some(pair[0].digest())).count();
    assert!(links >= 6, "{manifests:?}");
}

#[tokio::test]
async fn an_agent_gets_the_redacted_bundle_which_holds_no_free_text() {
    let site = Site::start().await;
    let id = site.open().await;
    site.propose(&id, json!({"action": "drain", "params": {"zone": "a secret zone"}})).await.ok();
    site.operator.ask(&id, "reject", &[("reason", "Too risky.")]).await.ok();
    site.close_and_list_events(&id).await;

    let redacted =
        Bundle::from_zip(&site.agent.get(&format!("/api/v1/incidents/{id}/receipt.zip")).await.bytes).unwrap();
    let full = site.bundle(&id).await;
    for text in ["a secret zone", "Too risky", "Too many at once", "Latency is high", "\"Operator\"", "127.0.0.1"] {
        assert_eq!((holds(&full, text), holds(&redacted, text)), (true, false), "{text}");
    }
    assert_eq!(full.files["receipt.jws"], redacted.files["receipt.jws"]);
}

#[tokio::test]
async fn retention_erases_old_text_and_activity_while_the_receipt_still_verifies() {
    let mut site = Site::start_with(|settings, _| settings.retention = Some(30 * DAY)).await;
    let ((id, _), open) = (site.learn().await, site.open_with(&alert("billing", "Down")).await);
    let before = site.receipt(&id).await;
    site.wait(31 * DAY).await;
    jobs::tidy(&site.workflow).await.unwrap();
    site.operator = site.operator.signed_in_to("").await;

    let after = site.receipt(&id).await;
    assert_eq!((before.redacted, after.redacted, after.manifest), (false, true, before.manifest));
    let room = site.operator.get(&format!("/incidents/{id}")).await;
    assert!(
        room.status == 200
            && ["Too many at once", "Latency is high", "Looks fine", "Agent “agent”"]
                .iter()
                .all(|text| !room.text().contains(text))
    );
    assert!(site.operator.get(&format!("/incidents/{open}")).await.text().contains("Latency is high"));
    assert!(site.offers(&site.open().await, "recall_reviewed_memory").await);
}

#[tokio::test]
async fn a_ledger_that_was_tampered_with_is_not_signed() {
    let site = Site::start().await;
    let id = site.open().await;
    let tamper = "alter table events disable trigger append_only;
                  update events set object = convert_to(replace(convert_from(object, 'UTF8'), 'critical', 'info'), 'UTF8')";
    site.sql_as_owner().await.batch_execute(tamper).await.unwrap();
    site.operator.command(&id, "close", &[("reason", "Noise.")]).await.ok();

    until("the refusal", async || {
        site.operator
            .get("/deliveries")
            .await
            .text()
            .contains("It was not signed: the stored ledger does not follow the rules")
            .then_some(())
    })
    .await;
    assert_eq!(site.operator.get(&format!("/api/v1/incidents/{id}/receipt.zip")).await.status, 202);
}
