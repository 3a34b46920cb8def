//! The database of 0.1.0, with a pending proposal, a grant and an unsigned note, goes on where it left off.

use std::fs::File;

use authority::{
    Channel, Command, Format, Role, State,
    receipt::Means,
    tenant::{Suspension, TokenScope},
};
use countersign::{
    receipts,
    receipts::{keys, recheck},
    server::Backend,
    store::{
        grants,
        incident::{alerts, incidents, listing},
        investigation::evidence,
        tenant::{people, tenants, tokens},
    },
    workflow::{
        Principal,
        incident::History,
        submission::{Step, Submission},
    },
};

use crate::{support, support::POSTGRES};

#[tokio::test]
async fn a_proposal_of_the_first_release_can_still_be_approved() {
    let folder = tempfile::tempdir().unwrap();
    let backup = File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases/0.1.0/backup.tar.gz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(backup)).unpack(folder.path()).unwrap();
    let settings = support::fresh_settings(folder.path()).await;
    let owner_url = settings.migration_database_url.clone().unwrap();
    POSTGRES.load(owner_url.rsplit('/').next().unwrap(), &folder.path().join("database.dump")).await.unwrap();

    let app = Backend::start(settings).await.unwrap().app;
    let db = app.workflow.database.connect().await.unwrap();
    let tenant = tenants::by_name(&db, "default").await.unwrap();
    let waiting = "select id from incidents where state = 'AWAITING_OPERATOR_APPROVAL'";
    let sql = support::connect(&owner_url).await;
    let id = sql.query_one(waiting, &[]).await.unwrap().get(0);
    let pending = incidents::get(&db, tenant, id).await.unwrap().incident;
    app.workflow.clock.set(pending.head.at);

    // What insights need has been read out of the old ledgers.
    let old = listing::list(&db, tenant, &listing::Filter::default(), 50, pending.head.at).await.unwrap();
    for listing::Listed { state, times, .. } in &old {
        assert_eq!(times.ended_at.is_some(), state.is_final());
        if *state == State::Reviewed {
            let in_order =
                [Some(times.opened_at), times.proposed_at, times.decided_at, times.recovered_at, times.ended_at];
            assert!(in_order.is_sorted(), "{times:?}");
        }
    }
    assert!(old.iter().any(|incident| incident.state == State::Reviewed && incident.times.acknowledged_at.is_some()));

    let operator = people::find(&db, tenant, "Demo operator").await.unwrap().unwrap();
    let command = Command::Approve { attempt: pending.attempt.unwrap().digest };
    let submission = Submission::default().with(Step::Incident { id, epoch: None, command });
    submission.carry_out(&app.workflow, &Principal::person(&operator, Role::Operator, Channel::Console)).await.unwrap();
    let approved = incidents::get(&db, tenant, id).await.unwrap();
    let history = History::of(&db, &approved).await.unwrap();
    let formats: Vec<_> = history.steps.iter().rev().take(2).map(|(event, _)| event.format).collect();
    assert_eq!((approved.incident.state, formats), (State::Executing, vec![Format(2), Format(1)]));
    assert!(!history.board().is_empty());
    assert_eq!(recheck::everything(&app.notary).await.unwrap().faults, [""; 0]);

    // Its receipts are logged in their order, and its tenant's ledger gets a receipt after them.
    keys::provide(&app.notary).await.unwrap();
    app.workflow.clock.reset();
    receipts::issue_for_tenant(&app.notary, tenant).await.unwrap();
    assert_eq!(receipts::log::size(&db, tenant).await.unwrap(), 17);
    assert_eq!(recheck::everything(&app.notary).await.unwrap().faults, [""; 0]);
    let actions = receipts::actions::list(&db, tenant, &Default::default(), 100, true).await.unwrap();
    let sent = "select count(*) from events where position('dispatch_started'::bytea in object) > 0";
    let requests = actions.iter().filter(|listed| listed.action.means == Means::Request).count();
    assert!(requests > 0 && requests as i64 == sql.query_one(sent, &[]).await.unwrap().get::<_, i64>(0));

    let [grant] = &grants::all(&db, tenant).await.unwrap()[..] else { panic!("it has one grant") };
    assert_eq!((grant.suspended_because, grant.used), (Some(Suspension::NoScope), 1));
    let noted = sql.query_one("select incident from evidence where source = 'browser_note'", &[]).await.unwrap().get(0);
    let notes = evidence::all(&db, tenant, noted).await.unwrap();
    assert!(notes.iter().any(|note| note.content.text.value == "It began with the sale."));
    let inherited = sql.query_one("select bool_and(is_inherited) from signatures", &[]).await.unwrap();
    assert!(inherited.get::<_, bool>(0));
    assert!(!alerts::page(&db, tenant, id, 0, 10, pending.head.at).await.unwrap().is_empty());
    let all = tokens::all(&db, tenant).await.unwrap();
    let intake = all.iter().find(|token| token.reach.scope == TokenScope::Intake).unwrap();
    assert_eq!((intake.owner, intake.fault(pending.head.at)), (None, None));
}
