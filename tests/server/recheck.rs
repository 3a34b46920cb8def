//! `audit ledger`: each way of damaging what is stored is found, and named.

use countersign::receipts::recheck;

use crate::support::Site;

#[tokio::test]
async fn damage_to_any_part_of_what_is_stored_is_found() {
    let site = Site::start().await;
    for _ in 0..2 {
        site.receipt(&site.learn().await.0).await;
    }
    site.grant(&[]).await;
    site.wait(crate::support::MINUTE).await;
    let whole = recheck::everything(&site.app.notary).await.unwrap();
    assert_eq!((whole.chains, whole.receipts > 6, whole.faults), (3, true, Vec::new()));

    let sql = site.sql_as_owner().await;
    sql.batch_execute("set session_replication_role = replica").await.unwrap();
    let swap = |column: &str, from: &str, to: &str| {
        format!("set {column} = convert_to(replace(convert_from({column}, 'utf8'), '{from}', '{to}'), 'utf8')")
    };
    for (table, damage, expected) in [
        ("events", format!("update events {}", swap("object", "\"limit\":16", "\"limit\":17")), "another event's"),
        ("events", format!("update events {}", swap("object", "\"uses\":3", "\"uses\":9")), "another event's"),
        ("events", "delete from events where seq = 3 and incident is null".into(), "does not follow"),
        ("events", "delete from events where seq = 8 and incident is not null".into(), "stored state"),
        ("incidents", "update incidents set state = 'CLOSED'".into(), "stored state"),
        (
            "incidents",
            r#"update incidents set aggregate = aggregate || '{"tools_taken": true}'"#.into(),
            "stored state",
        ),
        ("tenants", r#"update tenants set head = head || '{"seq": 1}'"#.into(), "stored head"),
        (
            "disclosures",
            "update disclosures set texts = replace(texts::text, 'Too many', 'Too few')::jsonb".into(),
            "text of event 2",
        ),
        ("tenants", r#"update tenants set roster = roster || '{"tokens": {}}'"#.into(), "stored head"),
        ("receipts", "update receipts set jws = (select jws from receipts where number = 2)".into(), "does not fit it"),
        ("log_leaves", "update log_leaves set hashes = hashes[1:1]".into(), "does not hold receipt 2"),
        ("receipts", "delete from receipts where number = 1".into(), "receipt 1 is missing"),
    ] {
        sql.batch_execute(&format!("create temporary table kept as table {table}; {damage}")).await.unwrap();
        let faults = recheck::everything(&site.app.notary).await.unwrap().faults;
        assert!(!faults.is_empty() && faults.iter().all(|fault| fault.contains(expected)), "{damage}: {faults:?}");

        let written = "select string_agg(quote_ident(column_name), ', ') from information_schema.columns
                       where table_name = $1 and table_schema = 'public' and is_generated = 'NEVER'";
        let columns: String = sql.query_one(written, &[&table]).await.unwrap().get(0);
        let mend = format!(
            "delete from {table}; insert into {table} ({columns}) overriding system value select {columns} from kept; drop table kept"
        );
        sql.batch_execute(&mend).await.unwrap();
    }
}
