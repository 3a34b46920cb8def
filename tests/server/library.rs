//! The Memory page, and the files that teams really have.

use std::process::Command;

use authority::Role;
use countersign::{memory::export, store::retention};
use serde_json::{Value, json};

use crate::support::{DAY, Site};

const DNS: &str = "---\ndate: 2024-02-03\nservice: Resolver\n---\n# CoreDNS upgrade\n\nPods crashed in a **loop**.\n";
const MAIL: &str = "---\ndate: 2025-06-01\nservice: mail\n---\n# Relay outage\n\nCoreDNS was fine. The spool filled.\n";

/// One page, with these lines of text.
fn pdf(lines: &[&str]) -> Vec<u8> {
    let text: String = lines.iter().map(|line| format!("({line}) Tj 0 -30 Td ")).collect();
    let stream = format!("BT /F 12 Tf 50 750 Td {text}ET");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{stream}\nendstream", stream.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ];
    let (mut file, mut table) = (String::from("%PDF-1.4\n"), String::from("xref\n0 6\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

async fn exported(site: &Site) -> (tempfile::TempDir, Value) {
    let folder = tempfile::tempdir().unwrap();
    export::export(&site.workflow.database.connect().await.unwrap(), site.tenant, folder.path()).await.unwrap();
    let index = serde_json::from_slice(&std::fs::read(folder.path().join("index.json")).unwrap()).unwrap();
    (folder, index)
}

#[tokio::test]
async fn a_pdf_is_kept_as_redacted_text_and_a_scan_or_a_file_that_crashes_its_parser_is_named() {
    let site = Site::start().await;
    let report =
        pdf(&["Relay outage", "Date: 4 March 2024", "We logged in with password=Zq7-horse-91x and purged it."]);
    let without_a_font = String::from_utf8(report.clone()).unwrap().replace("/F 5 0 R", "/G 5 0 R");
    let files: [(_, &[u8]); 4] = [
        ("scan.pdf", &pdf(&["1"])),
        ("odd.pdf", without_a_font.as_bytes()),
        ("cut.pdf", &report[..90]),
        ("a.pdf", &report),
    ];
    let notice = site.operator.upload(&files).await.ok()["notice"].take().to_string();
    for part in [
        "1 document imported",
        "scan.pdf was left out: it is a scan",
        "odd.pdf was left out: it is damaged",
        "cut.pdf was left",
    ] {
        assert!(notice.contains(part), "{part}: {notice}");
    }
    assert!(site.operator.upload(&files[3..]).await.text().contains("1 unchanged"));

    let (folder, index) = exported(&site).await;
    assert_eq!(
        json!([index[0]["title"], index[0]["file"], index[0]["draft"]]),
        json!(["Relay outage", "documents/a.pdf.md", false])
    );
    assert!(index[0]["known_at"].as_str().unwrap().starts_with("2024-03-04"));
    let text = std::fs::read_to_string(folder.path().join("documents/a.pdf.md")).unwrap();
    assert!(text.contains("and purged it.") && !text.contains("horse"), "{text}");
}

#[tokio::test]
async fn the_markup_of_an_export_hides_no_credential_and_other_lines_keep_theirs() {
    let site = Site::start().await;
    let html = format!(
        "<p>We used ghp_{}.</p><p><b>Password:</b> Zq7hunter2abc</p><pre>grep 'a\\.b*'</pre>",
        "Zq7h".repeat(9)
    );
    site.operator.upload(&[("a.html", html.as_bytes())]).await.ok();
    let text = std::fs::read_to_string(exported(&site).await.0.path().join("documents/a.html.md")).unwrap();
    assert!(text.contains("grep 'a\\.b*'") && !text.contains("Zq7h"), "{text}");
}

#[test]
fn the_converter_cannot_take_all_the_memory() {
    let mut endless = Command::new(env!("CARGO_BIN_EXE_countersign"));
    endless.args(["memory", "convert", "a.html"]).stdin(std::fs::File::open("/dev/zero").unwrap());
    // Only Linux keeps to the limit.
    assert!(!cfg!(target_os = "linux") || !endless.output().unwrap().status.success());
}

#[tokio::test]
async fn the_importer_sees_what_was_understood_and_corrects_it() {
    let site = Site::start().await;
    let files: [(_, &[u8]); 3] =
        [("a.md", "# Långsamt\n\nStatus: Utkast\n".as_bytes()), ("b.md", DNS.as_bytes()), ("c.md", b"")];
    let shown = site.operator.send_files("/memory/preview", &files, &json!({})).await.ok()["files"].take();
    assert_eq!(shown[0]["understood"], json!({"title": "Långsamt", "date": null, "status": "final"}));
    assert!(shown[0]["remarks"][0].as_str().unwrap().contains("“Utkast” was not understood"));
    assert!(shown[2]["remarks"][0].as_str().unwrap().contains("it has no text"));
    assert_eq!(exported(&site).await.1, json!([]));

    let correct = async |title: &str| {
        let digest = |at: usize| shown[at]["digest"].as_str().unwrap().to_owned();
        let said = json!({digest(0): {"title": title, "date": "2025-01-02", "status": "draft"}, digest(1): null});
        site.operator.send_files("/memory", &files, &said).await
    };
    assert_eq!(correct(" ").await.refusal(), (400, "INVALID_ARGUMENTS"));
    site.operator.countersign(correct("Slow invoices").await).await.ok();
    let index = exported(&site).await.1;
    assert_eq!(json!([index[0]["title"], index[0]["draft"], index[1]]), json!(["Slow invoices", true, null]));
    assert!(index[0]["known_at"].as_str().unwrap().starts_with("2025-01-02"));

    assert!(correct("Slow invoices").await.text().contains("1 unchanged"));
    let again = site.operator.countersign(correct("Late invoices").await).await.text();
    assert!(again.contains("a new edition of “Slow invoices”"), "{again}");
}

#[tokio::test]
async fn people_see_matches_in_every_state_and_agents_only_certified_ones() {
    let site = Site::start().await;
    let (id, dns) = (site.open().await, site.import("dns.md", DNS).await);
    site.import("mail.md", MAIL).await;
    let page = async |query: &str| site.operator.get(&format!("/memory?{query}")).await.text();
    let hits = async || site.agent.call(&id, "search_precedent", json!({"query": "coredns"})).await.ok()["hits"].take();
    assert!(page("q=coredns").await.contains("2 wait for review"));
    assert_eq!(hits().await, json!([]));

    site.reviewer.rule(&dns, "certified", &[]).await.ok();
    assert_eq!(hits().await.as_array().unwrap().len(), 1);
    assert!(page("q=coredns").await.contains("1 waits for review"));
    assert!(page("q=spool+kafka").await.contains("some of your words"));
    assert!(page("q=kafka").await.contains("no memory in any state holds any of these words"));
    for (filter, expected) in [
        ("service=resolver", [true, false]),
        ("state=PENDING_REVIEW", [false, true]),
        ("from=2025-06-01", [false, true]),
        ("to=2024-02-03", [true, false]),
        ("to=2024-02-02T12:00:00Z", [false, false]),
    ] {
        for query in [filter.to_owned(), format!("q=coredns&{filter}")] {
            let page = page(&query).await;
            assert_eq!([">CoreDNS upgrade</a>", ">Relay outage</a>"].map(|it| page.contains(it)), expected, "{query}");
        }
    }
    assert_eq!(site.operator.get("/memory?from=2025-01-02&to=2024-01-01").await.status, 400);
    let drawn = site.operator.get(&format!("/memory/{dns}?passage=0")).await.text();
    assert!(drawn.contains("<strong><mark>loop</mark></strong>"));
}

#[tokio::test]
async fn erased_words_are_not_found() {
    let site = Site::start().await;
    site.reviewer.rule(&site.import("mail.md", MAIL).await, "rejected", &[]).await.ok();
    let is_found = async || site.operator.get("/memory?q=spool").await.text().contains(r#"id="mentions""#);
    assert!(is_found().await);
    retention::erase(&site.workflow.database, site.workflow.clock.now() + DAY).await.unwrap();
    assert!(!is_found().await);
}

#[tokio::test]
async fn a_tied_runbook_is_in_the_room_and_its_history_and_successors_are_on_its_page() {
    let site = Site::start().await;
    let (id, dns, mail) = (site.open().await, site.import("dns.md", DNS).await, site.import("mail.md", MAIL).await);
    let room = async || site.operator.get(&format!("/incidents/{id}")).await.text();
    assert!(!room().await.contains("Runbook for this alert"));
    let fields = [
        ("service", "checkout"),
        ("alert", "HighLatency"),
        ("versions", "*"),
        ("expires", "2099-01-01"),
        ("next", &mail),
    ];
    assert_eq!(site.reviewer.rule(&dns, "certified", &fields).await.ok()["next"], format!("/review/{mail}"));
    assert!(room().await.contains(&format!(r#"href="/memory/{dns}">CoreDNS upgrade</a>"#)));

    let page = async || site.reviewer.get(&format!("/review/{dns}")).await.text();
    assert!(!page().await.contains(r#"name="successor""#));
    site.reviewer.rule(&mail, "certified", &[]).await.ok();
    assert!(page().await.contains(&format!(r#"<option value="{mail}">Relay outage (mail.md)"#)));
    site.reviewer.rule(&dns, "superseded", &[("successor", &mail)]).await.ok();
    assert!(page().await.contains("For versions *") && page().await.contains("Until 2099-01-01"));
    assert!(!room().await.contains("Runbook for this alert"));
}

#[tokio::test]
async fn the_only_person_signs_in_their_own_documents_marked_as_self_reviewed() {
    let site = Site::start().await;
    let (id, both) = (site.open().await, site.member("Both", &[Role::Operator, Role::Reviewer]).await);
    let reviewer = both.signed_in_to("/review").await;
    both.upload(&[("dns.md", DNS.as_bytes())]).await.ok();
    let dns = format!("mem_{}", reviewer.get("/review").await.attribute("href=\"/review/mem_"));
    let tie = [("service", "checkout"), ("alert", "HighLatency")];
    assert_eq!(reviewer.rule(&dns, "certified", &tie).await.refusal(), (403, "SEPARATION_OF_DUTIES"));

    site.sql().await.batch_execute("update people set disabled = true where name <> 'Both'").await.unwrap();
    reviewer.rule(&dns, "certified", &tie).await.ok();
    for path in ["/memory".into(), "/memory?q=coredns".into(), format!("/memory/{dns}"), format!("/incidents/{id}")] {
        assert!(both.get(&path).await.text().contains("Self-reviewed"), "{path}");
    }
    let call = async |tool, arguments| both.call(&id, tool, arguments).await.ok();
    assert_eq!(call("search_precedent", json!({"query": "coredns"})).await["hits"][0]["self_reviewed"], true);
    assert_eq!(call("search_precedent", json!({"passage_id": format!("{dns}#0")})).await["self_reviewed"], true);
    let recalled = call("recall_reviewed_memory", json!({})).await;
    assert_eq!(json!([recalled["provenance"]["self_reviewed"], recalled["memory"]["proven"]]), json!([true, false]));
    assert_eq!(exported(&site).await.1[0]["self_reviewed"], true);
}
