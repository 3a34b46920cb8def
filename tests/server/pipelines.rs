//! A catalogue that a pipeline submits: what it may name, and how it comes into force.

use authority::{Role, tenant::TokenScope};
use reqwest::Method;
use serde_json::json;

use crate::{
    support,
    support::{Caller, Member, Reply, Site, must_fit},
};

const SERVICES: &str = "services:\n  checkout: { owners: [payments] }\n";

fn action(request: &str) -> String {
    format!("actions:\n  flush: {{ description: Flush it., targets: [checkout], risk: low, {request} }}\n")
}

async fn setting() -> (Site, Caller, Member) {
    let site = Site::start_with(|settings, _| {
        let hosts = json!([{"url": "https://deploy.example", "secrets": [{"env": "DEPLOY"}]}, {"url": "https://status.example"}]);
        settings.tenants.insert("default".into(), serde_json::from_value(json!({"services": ["checkout"], "hosts": hosts})).unwrap());
    })
    .await;
    let pipeline = support::token(&site.app, &site.operator, TokenScope::Catalog).await;
    let administrator = site.member("Administrator", &[Role::Administrator]).await;
    (site, pipeline, administrator)
}

async fn submit(pipeline: &Caller, files: &[&str]) -> Reply {
    let part = |(number, text)| {
        format!("--x\r\ncontent-disposition: form-data; name=file; filename=\"{number}.yaml\"\r\n\r\n{text}\r\n")
    };
    let body = files.iter().enumerate().map(part).collect::<String>() + "--x--\r\n";
    let request =
        pipeline.request(Method::POST, "/api/v1/catalog").header("content-type", "multipart/form-data; boundary=x");
    pipeline.send(request.body(body)).await
}

/// The fields of the form on the page, as it stands now.
async fn seen(administrator: &Member) -> [(&'static str, String); 2] {
    let page = administrator.get("/catalog").await;
    ["in_force", "submitted"].map(|name| (name, page.attribute(&format!(r#"name="{name}" value=""#))))
}

fn fields<'a>(seen: &'a [(&'static str, String); 2]) -> [(&'static str, &'a str); 2] {
    seen.each_ref().map(|(name, value)| (*name, value.as_str()))
}

#[tokio::test]
async fn it_takes_effect_only_when_an_administrator_has_signed_the_difference_that_they_saw() {
    let (site, pipeline, administrator) = setting().await;
    let flush = |path| {
        action(&format!(
            "request: {{ method: POST, url: 'https://deploy.example/{path}', bearer_token: {{ env: DEPLOY }} }}"
        ))
    };
    let first = submit(&pipeline, &[&format!("\u{feff}{}", SERVICES.replace('\n', "\r\n")), &flush("one")]).await;
    assert_eq!(first.status, 202, "{}", first.text());
    must_fit("CatalogStanding", &first.json);
    let id = site.open().await;
    assert_eq!(site.propose(&id, json!({"action": "flush", "params": {}})).await.refusal(), (400, "UNKNOWN_ACTION"));
    let page = administrator.get("/catalog").await.text();
    for shown in [
        "action flush",
        "https://deploy.example/one",
        "request.bearer_token.env",
        "action throttle",
        "removed",
        "checks.latency.query",
    ] {
        assert!(page.contains(shown), "{shown}");
    }

    let earlier = seen(&administrator).await;
    let asked = administrator.post_form("/catalog", &fields(&earlier)).await;
    assert_eq!(asked.refusal(), (403, "PASSKEY_REQUIRED"));
    let second = submit(&pipeline, &[SERVICES, &flush("two")]).await.ok();
    assert_eq!(administrator.countersign(asked).await.status, 409);

    administrator.order("/catalog", &fields(&seen(&administrator).await)).await.ok();
    let standing = pipeline.get("/api/v1/catalog").await.ok();
    assert_eq!((&standing["in_force"], &standing["waiting"]), (&second["waiting"], &json!(null)));
    assert_eq!(submit(&pipeline, &[SERVICES, &flush("two")]).await.status, 200);
    site.propose(&id, json!({"action": "flush", "params": {}})).await.ok();
    assert_eq!(countersign::receipts::recheck::everything(&site.app.notary).await.unwrap().faults, [""; 0]);
}

#[tokio::test]
async fn it_can_name_only_the_hosts_secrets_and_series_that_the_settings_allow_its_tenant() {
    let (site, pipeline, _) = setting().await;
    let allowed = "request: { method: POST, url: https://status.example/x }";
    for (request, fault) in [
        ("request: { method: POST, url: https://other.example/x }", "the host https://other.example is not listed"),
        ("request: { method: POST, url: http://deploy.example/x }", "the host http://deploy.example is not listed"),
        (
            "request: { method: POST, url: https://deploy.example/x, bearer_token: { file: signing.key } }",
            "secret in signing.key",
        ),
        (
            "request: { method: POST, url: https://status.example/x, secret_headers: { key: { env: DEPLOY } } }",
            "secret in $DEPLOY",
        ),
        ("request: { method: POST, url: https://status.example/x, ca_file: own.pem }", "the ca_file own.pem"),
        (
            &format!("{allowed}, dry_run: {{ request: {{ method: GET, url: https://other.example/y }} }}"),
            "other.example",
        ),
    ] {
        let refused = submit(&pipeline, &[SERVICES, &action(request)]).await;
        assert!(refused.status == 403 && refused.message().contains(fault), "{request}: {}", refused.text());
    }
    for (query, status) in
        [("up", 403), (r#"up{service="billing"}"#, 403), (r#"up{service="{{service}}",{{scope}}}"#, 202)]
    {
        let services =
            format!("services:\n  checkout:\n    queries:\n      up: {{ description: Up., query: '{query}' }}\n");
        assert_eq!(submit(&pipeline, &[&services]).await.status, status, "{query}");
    }
    // Written for any subject, this selects only checkout's series.
    let hidden = json!("up{service=\"checkout\",a!='=\"'} or up{service='billing'} # {{labels.host}}\n or up{a='\"'}");
    let services = format!("services:\n  checkout:\n    queries:\n      up: {{ description: Up., query: {hidden} }}\n");
    assert_eq!(submit(&pipeline, &[&services]).await.status, 403);
    let neighbour = site.neighbour().await;
    let theirs = support::token(&neighbour.app, &neighbour.operator, TokenScope::Catalog).await;
    assert_eq!(submit(&theirs, &[SERVICES, &action(allowed)]).await.status, 403);
}

#[tokio::test]
async fn a_broken_one_is_refused_by_file_and_line_and_one_can_be_discarded() {
    let (_site, pipeline, administrator) = setting().await;
    assert!(submit(&pipeline, &[SERVICES, "actions:\n  flush: 3\n"]).await.message().starts_with("1.yaml:2: "));
    assert!(
        submit(&pipeline, &[]).await.status == 400
            && pipeline.post("/api/v1/catalog", &json!({})).await.message().contains("curl -F")
    );
    submit(&pipeline, &[SERVICES]).await.ok();
    administrator.order("/catalog/discard", &fields(&seen(&administrator).await)).await.ok();
    assert_eq!(pipeline.get("/api/v1/catalog").await.ok()["waiting"], json!(null));
}
