//! The published contract. Every tool call and receipt in the other tests is checked against it too.

use std::{collections::BTreeSet, fs, path::Path};

use countersign::{web, web::contract};
use serde_json::json;

use crate::support::{Site, must_fit};

#[test]
fn the_files_in_docs_are_what_the_code_generates() {
    for (name, generated) in [("openapi.json", contract::openapi()), ("schemas.json", contract::schemas())] {
        let (path, generated) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/contract").join(name), format!("{generated:#}\n"));
        if std::env::var_os("WRITE_CONTRACT").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        let is_current = fs::read_to_string(path).unwrap() == generated;
        assert!(is_current, "{name} has drifted. If that breaks no caller, run this test with WRITE_CONTRACT=1.");
    }
}

#[test]
fn openapi_describes_exactly_the_routes_for_programs() {
    let (openapi, routes) = (contract::openapi(), web::routes());
    let described: BTreeSet<_> = (openapi["paths"].as_object().unwrap().iter())
        .flat_map(|(path, item)| item.as_object().unwrap().keys().map(move |method| (path, method.to_uppercase())))
        .map(|(path, method)| {
            let route = path
                .split_once("{id}/tools/")
                .map_or(path.clone(), |(start, _)| format!("{start}{{id}}/tools/{{name}}"));
            format!("{method} {route}")
        })
        .collect();
    let served = routes.listed().iter().filter(|(_, path)| path.starts_with("/api/") || path.starts_with("/v2/"));
    assert_eq!(described, served.map(|(method, path)| format!("{method} {path}")).collect());
}

#[tokio::test]
async fn lists_and_capabilities_fit_their_schemas() {
    let site = Site::start().await;
    let id = site.open().await;
    must_fit("Incidents", &site.agent.get("/api/v1/incidents").await.ok());
    must_fit("Capabilities", &site.capabilities(&id).await);
    must_fit("list_incidents.result", &site.agent.post("/api/v1/tools/list_incidents", &json!({})).await.ok());
    assert_eq!(site.agent.get("/api/v1/openapi.json").await.ok(), contract::openapi());
}

#[test]
#[should_panic = "is no record_triage.result"]
fn a_result_that_breaks_its_schema_is_noticed() {
    must_fit(
        "record_triage.result",
        &json!({"severity": "dire", "state": "CLOSED", "epoch": 1, "available_tools": []}),
    );
}
