//! Every route, tried with every kind of credential. A route that is not in the table fails the test.

use authority::{Role, tenant::TokenScope};
use countersign::web;
use reqwest::Method;
use serde_json::json;

use crate::{
    support,
    support::{Caller, Site},
};

/// Who gets in. A letter for each credential: `o`perator, `r`eviewer, `a`uditor and ad`m`inistrator
/// in the main area, the same in capitals in the review area, an operator's `p`aired device, and the tokens of an a`g`ent, a
/// `c`ommunicator, an `i`ntake, a r`u`nner, an audi`t`or and a pipe`l`ine.
const ANYONE: &str = "*";
const NOBODY_BY_PROXY: &str = "";
const PEOPLE: &str = "oram";
const READERS: &str = "oramgt";
const OVERSEERS: &str = "oramt";
const LISTERS: &str = "oramgct";

#[rustfmt::skip]
const TABLE: &[(&str, &str)] = &[
    ("GET /healthz", ANYONE), ("GET /readyz", ANYONE), ("GET /metrics", NOBODY_BY_PROXY), ("GET /static/{name}", ANYONE), ("GET /", ANYONE),
    ("POST /api/v1/intake/alertmanager", "i"), ("POST /api/v1/intake/grafana", "i"),
    ("POST /v2/enqueue", "i"), ("POST /v2/change/enqueue", "i"),
    ("POST /api/v1/runner/poll", "u"), ("POST /api/v1/runner/report", "u"),
    ("GET /api/v1/incidents", LISTERS), ("GET /api/v1/incidents/{id}/capabilities", LISTERS),
    ("POST /api/v1/incidents/{id}/tools/{name}", "ogc"),
    ("GET /api/v1/incidents/{id}/receipt.zip", READERS), ("GET /api/v1/receipts/{number}/receipt.zip", READERS),
    ("GET /api/v1/trust.json", READERS), ("POST /api/v1/tools/list_incidents", "ogc"),
    ("GET /api/v1/receipts/{number}/receipt.tlog-proof", READERS), ("GET /api/v1/receipts", OVERSEERS), ("GET /api/v1/receipts.zip", OVERSEERS),
    ("GET /api/v1/incidents/{id}", LISTERS), ("GET /api/v1/incidents/{id}/postmortem.md", OVERSEERS),
    ("GET /api/v1/incidents/{id}/change-record.md", OVERSEERS), ("GET /api/v1/memory", OVERSEERS), ("GET /api/v1/memory/{memory}", OVERSEERS),
    ("GET /api/v1/follow-ups", OVERSEERS), ("GET /api/v1/insights", OVERSEERS), ("GET /api/v1/insights.csv", OVERSEERS),
    ("GET /api/v1/catalog", "l"), ("POST /api/v1/catalog", "l"),
    ("GET /api/v1/actions", OVERSEERS), ("GET /api/v1/actions.csv", OVERSEERS),
    ("GET /api/v1/log/checkpoint", OVERSEERS), ("GET /api/v1/log/consistency", OVERSEERS),
    ("GET /api/v1/openapi.json", ANYONE), ("GET /api/v1/schemas.json", ANYONE),
    ("GET /mcp", "gc"), ("POST /mcp", "gc"), ("GET /mcp/incidents/{id}", "gc"), ("POST /mcp/incidents/{id}", "gc"),
    ("POST /mcp/fixed", "gc"), ("POST /mcp/incidents/{id}/fixed", "gc"),

    ("GET /incidents", PEOPLE), ("POST /incidents", "o"), ("POST /incidents/close", "o"),
    ("GET /incidents/{id}", PEOPLE), ("GET /incidents/{id}/live", PEOPLE),
    ("POST /incidents/{id}/registrations", "o"), ("POST /incidents/{id}/commands/{command}", "o"),
    ("POST /incidents/{id}/evidence/note", "o"),
    ("POST /incidents/{id}/evidence/{collection}", "o"), ("GET /incidents/{id}/timeline", PEOPLE),
    ("GET /incidents/{id}/postmortem.md", OVERSEERS), ("GET /incidents/{id}/change-record.md", OVERSEERS),
    ("GET /incidents/close", "o"), ("GET /incidents/merge", "o"), ("POST /incidents/{id}/assign", "o"), ("GET /handover", PEOPLE),
    ("GET /incidents/{id}/postmortem", PEOPLE), ("POST /incidents/{id}/postmortem", "o"), ("POST /incidents/{id}/follow-ups", "o"),
    ("GET /follow-ups", PEOPLE), ("POST /follow-ups/{follow_up}", "o"), ("GET /insights", PEOPLE),
    ("GET /catalog", "m"), ("POST /catalog", "m"), ("POST /catalog/discard", "m"),
    ("POST /incidents/{id}/budgets/{agent}/renew", "o"),
    ("GET /incidents/{id}/responders", PEOPLE), ("POST /incidents/{id}/responders", "o"),
    ("GET /agents", PEOPLE), ("GET /agents/connect", PEOPLE), ("POST /agents/policy", "m"),
    ("GET /policy", PEOPLE), ("POST /policy", "m"),
    ("GET /grants", PEOPLE), ("POST /grants", "o"), ("POST /grants/{grant}/restore", "o"), ("POST /grants/{grant}/revoke", "om"),
    ("GET /history-lost", PEOPLE), ("POST /history-lost", "m"),
    ("GET /mutes", PEOPLE), ("POST /mutes", "o"),
    ("GET /deliveries", PEOPLE), ("POST /deliveries/{job}/retry", "o"), ("POST /deliveries/{job}/dismiss", "o"),
    ("GET /memory", PEOPLE), ("POST /memory", "o"), ("POST /memory/preview", "o"), ("GET /memory/{memory}", PEOPLE),
    ("GET /receipts", PEOPLE), ("GET /receipts/actions", PEOPLE),
    ("GET /people", "m"), ("POST /people", "m"), ("POST /people/{person}/{change}", "m"),
    ("GET /tokens", "m"), ("POST /tokens", "m"), ("POST /tokens/{token}/revoke", "m"),
    ("GET /account", PEOPLE), ("POST /account/passkeys/challenge", PEOPLE), ("POST /account/passkeys", PEOPLE),
    ("POST /account/passkeys/revoke", PEOPLE), ("GET /account/sign-on", PEOPLE), ("POST /account/sign-on", PEOPLE),

    ("POST /account/devices", PEOPLE),

    ("GET /paired", "p"), ("GET /paired/sign-in", ANYONE), ("POST /paired/push", "p"),
    ("GET /paired/pair/{secret}", ANYONE), ("POST /paired/pair/{secret}/challenge", ANYONE), ("POST /paired/pair/{secret}", ANYONE),
    ("GET /paired/incidents/{id}", "p"), ("POST /paired/incidents/{id}/commands/{answer}", "p"),
    ("GET /paired/decisions/{nonce}", "p"), ("POST /paired/statements/{nonce}/challenge", "p"),
    ("POST /paired/statements/{nonce}", "p"), ("POST /paired/statements/{nonce}/decline", "p"),

    ("GET /review", "R"), ("POST /review", "R"), ("GET /review/{memory}", "R"), ("POST /review/{memory}", "R"),
    ("GET /review/{memory}/receipt.zip", "R"),

    ("GET /sign-in", ANYONE), ("POST /sign-in/challenge", ANYONE), ("POST /sign-in", ANYONE),
    ("GET /sign-in/sso", ANYONE), ("GET /sign-in/sso/callback", ANYONE),
    ("GET /invitations/{secret}", ANYONE), ("POST /invitations/{secret}/challenge", ANYONE), ("POST /invitations/{secret}", ANYONE),
    ("POST /statements/{nonce}", PEOPLE), ("GET /statements/{nonce}", PEOPLE), ("POST /statements/{nonce}/decline", PEOPLE),
    ("GET /review/sign-in", ANYONE), ("POST /review/sign-in/challenge", ANYONE), ("POST /review/sign-in", ANYONE),
    ("GET /review/sign-in/sso", ANYONE), ("GET /review/sign-in/sso/callback", ANYONE),
    ("GET /review/invitations/{secret}", ANYONE), ("POST /review/invitations/{secret}/challenge", ANYONE),
    ("POST /review/invitations/{secret}", ANYONE),
    ("POST /review/statements/{nonce}", "ORAM"), ("GET /review/statements/{nonce}", "ORAM"), ("POST /review/statements/{nonce}/decline", "ORAM"),
    // Last, since they end the sessions that the others are tried with.
    ("POST /sign-out", PEOPLE), ("POST /review/sign-out", "ORAM"),
];

async fn credentials(site: &Site) -> Vec<(char, Caller)> {
    let mut all = vec![('-', Caller::anonymous(&site.app)), ('g', site.agent.clone()), ('i', site.intake.clone())];
    all.push(('t', support::token(&site.app, &site.operator, TokenScope::Auditor).await));
    all.push(('c', support::token(&site.app, &site.operator, TokenScope::Communicate).await));
    all.push(('p', site.member("With a phone", &[Role::Operator]).await.phone(&site.app).await.browser));
    all.push(('l', support::token(&site.app, &site.operator, TokenScope::Catalog).await));
    all.push(('u', support::token(&site.app, &site.operator, TokenScope::Runner).await));
    for (letter, role) in
        [('o', Role::Operator), ('r', Role::Reviewer), ('a', Role::Auditor), ('m', Role::Administrator)]
    {
        // Only a reviewer can sign in to the review area, so each is one until they have.
        let member = site.member(&format!("Only {role}"), &[role, Role::Reviewer]).await;
        all.push((letter, member.signed_in_to("").await.browser));
        all.push((letter.to_ascii_uppercase(), member.signed_in_to("/review").await.browser));
        site.sql()
            .await
            .execute("update people set roles = $2 where id = $1", &[&member.id, &vec![role]])
            .await
            .unwrap();
    }
    all
}

/// Real things of this tenant's, to put in paths.
async fn placeholders(site: &Site) -> Vec<(&'static str, String)> {
    let (id, memory) = site.learn().await;
    let number = site.receipt(&id).await.manifest.number;
    let sql = site.sql().await;
    let token: String =
        sql.query_one("select id from tokens where tenant = $1 limit 1", &[&site.tenant]).await.unwrap().get(0);
    let failed = "insert into jobs (tenant, lane, job, last_error) values ($1, 'archiving', \
        '{\"type\":\"archive\",\"number\":1}', 'down') returning id";
    let job: i64 = sql.query_one(failed, &[&site.tenant]).await.unwrap().get(0);
    let promise = [("text", "Raise the pool."), ("owner", &site.operator.id.to_string()), ("due", "2030-01-01")];
    site.operator.order(&format!("/incidents/{id}/follow-ups"), &promise).await.ok();
    let follow_up = site.operator.get("/api/v1/follow-ups").await.ok()["follow_ups"][0]["id"].to_string();
    vec![
        ("{id}", id),
        ("{memory}", memory),
        ("{person}", site.operator.id.to_string()),
        ("{token}", token),
        ("{agent}", site.agent_token().await),
        ("{grant}", site.grant(&[]).await),
        ("{job}", job.to_string()),
        ("{number}", number.to_string()),
        ("{follow_up}", follow_up),
    ]
}

async fn try_route(caller: &Caller, route: &str, placeholders: &[(&str, String)]) -> support::Reply {
    let (method, path) = route.split_once(' ').unwrap();
    let fixed = [
        ("{name}", "inspect_incident"),
        ("{command}", "claim"),
        ("{collection}", "changes"),
        ("{change}", "enable"),
        ("{answer}", "reject"),
        ("{nonce}", "x"),
        ("{secret}", "x"),
    ];
    let path = placeholders
        .iter()
        .map(|(name, value)| (*name, value.as_str()))
        .chain(fixed)
        .fold(path.to_owned(), |path, (name, value)| path.replace(name, value));
    let body = if path.starts_with("/v2") { json!({"routing_key": caller.token}) } else { json!({}) };
    caller.send(caller.request(Method::from_bytes(method.as_bytes()).unwrap(), &path).json(&body)).await
}

#[test]
fn the_table_lists_every_route() {
    let mut served: Vec<_> = web::routes().listed().iter().map(|(method, path)| format!("{method} {path}")).collect();
    let mut listed: Vec<_> = TABLE.iter().map(|(route, _)| route.to_string()).collect();
    served.sort();
    listed.sort();
    assert_eq!(served, listed);
}

#[tokio::test]
async fn each_route_lets_in_exactly_whom_the_table_says() {
    let site = Site::start().await;
    let (placeholders, credentials) = (placeholders(&site).await, credentials(&site).await);
    for (route, admitted) in TABLE {
        for (letter, caller) in credentials.iter().filter(|(letter, _)| *admitted != ANYONE || *letter == '-') {
            let reply = try_route(caller, route, &placeholders).await;
            let is_turned_away = matches!(reply.refusal(), (401, "UNAUTHENTICATED") | (403, "ROLE_FORBIDDEN"));
            assert_eq!(
                !is_turned_away,
                *admitted == ANYONE || admitted.contains(*letter),
                "{route} for {letter}: {}",
                reply.text()
            );
            assert!(reply.status < 500, "{route} for {letter}: {}", reply.text());
            assert!(
                reply.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"),
                "{route}"
            );
        }
    }
}

#[tokio::test]
async fn nothing_of_another_tenants_can_be_named_or_listed() {
    let site = Site::start().await;
    let (theirs, strangers) = (placeholders(&site).await, credentials(&site.neighbour().await).await);
    let mut named = 0;
    for (route, admitted) in TABLE.iter().filter(|(route, _)| !route.contains("sign-out")) {
        for (letter, stranger) in strangers.iter().filter(|(letter, _)| admitted.contains(*letter)) {
            let reply = try_route(stranger, route, &theirs).await;
            if theirs.iter().any(|(name, _)| route.contains(name)) {
                assert_eq!(reply.refusal(), (404, "NOT_FOUND"), "{route} for {letter}: {}", reply.text());
                named += 1;
            }
            assert!(theirs[..6].iter().all(|(_, id)| !reply.text().contains(id)), "{route} for {letter}");
        }
    }
    assert_eq!(named, 112);
}

#[tokio::test]
async fn ids_in_a_form_cannot_reach_another_tenant_either() {
    let site = Site::start().await;
    let ((_, memory), neighbour) = (site.learn().await, site.neighbour().await);
    let (theirs, ours) = (site.open().await, neighbour.open().await);
    let close = async |fields: &[(&str, &str)]| {
        neighbour.operator.order("/incidents/close", &[fields, &[("reason", "Mine.")]].concat()).await.status
    };
    assert_eq!(close(&[("incident", &format!("{theirs}:1"))]).await, 404);
    assert_eq!(close(&[("incident", &format!("{ours}:1")), ("into", &theirs)]).await, 404);
    assert_eq!(neighbour.reviewer.order("/review", &[("memory", &format!("{memory}:2"))]).await.status, 404);

    assert_eq!(neighbour.inspect(&ours).await["candidates"], json!([]));
    assert!(!neighbour.offers(&ours, "recall_reviewed_memory").await);
    assert_eq!(neighbour.agent.call(&ours, "search_precedent", json!({})).await.ok()["searched"]["attempts"], 0);
    assert_eq!(neighbour.propose(&ours, json!({"memory_id": memory})).await.refusal(), (409, "MEMORY_NOT_ELIGIBLE"));
}
