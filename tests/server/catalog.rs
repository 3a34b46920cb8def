//! Reading catalogue files, and putting values in their places.

use authority::incident::proposal::Param;
use countersign::{
    catalog,
    catalog::{Bindings, Catalog},
    model::alert::AlertKey,
};
use serde_json::json;

fn read(files: &[&str]) -> Result<Catalog, String> {
    let named: Vec<_> = (1..).zip(files).map(|(number, text)| (format!("{number}.yaml"), text.to_string())).collect();
    catalog::parse(&named).map_err(countersign::model::text::list)
}

fn with_request(request: &str) -> String {
    format!(
        "services: {{ web: {{}} }}\nactions:\n  act:\n    description: Act.\n    targets: [web]\n    risk: low\n    params: {{ x: {{ type: text, max_length: 99 }} }}\n    request: {request}\n"
    )
}

#[test]
fn mistakes_are_refused_by_file_and_line() {
    let cases = [
        ("services:\n  web:\n    owner: [a]\n".to_owned(), "1.yaml:3: ", "unknown field `owner`"),
        ("services:\n  web: {}\n  web: {}\n".into(), "1.yaml:3: ", "duplicate"),
        ("services:\n  web:\n    recovery: { window: 70s, step: 30s }\n".into(), "1.yaml:3: ", "whole steps"),
        (
            "services:\n  web:\n    checks: { c: { alerts: [A], query: up, below: 1, above: 0 } }\n".into(),
            "1.yaml:3: ",
            "exactly one of",
        ),
        (
            "services:\n  web:\n    checks: { c: { alerts: [A], query: 'up{job={{service}}}', below: 1 } }\n".into(),
            "1.yaml:3: ",
            "double quotes",
        ),
        (with_request("{ method: POST, url: 'https://{{params.x}}.example/' }"), "1.yaml:4: ", "host"),
        (with_request("{ method: POST, url: 'https://example.com{{params.x}}' }"), "1.yaml:4: ", "host"),
        (with_request("{ method: POST, url: 'https://example.com/{{params.y}}' }"), "1.yaml:4: ", "no parameter \"y\""),
        (
            with_request("{ method: POST, url: 'https://example.com/', headers: { Authorization: Bearer x } }"),
            "1.yaml:4: ",
            "bearer_token",
        ),
        (with_request("{ method: POST, url: 'file:///etc/passwd' }"), "1.yaml:4: ", "http://"),
    ];
    for (text, place, fault) in cases {
        let problem = read(&[&text]).unwrap_err();
        assert!(problem.starts_with(place) && problem.contains(fault), "{text}\n{problem}");
    }
    assert_eq!(
        read(&["services: { web: {} }", "\nservices: { web: {} }"]).unwrap_err(),
        "2.yaml:2: service web: it is also defined at 1.yaml:1"
    );
}

#[test]
fn a_value_is_encoded_for_its_place_and_never_read_again() {
    let catalog = read(&[&with_request(
        "{ method: POST, url: 'https://example.com/{{params.x}}?q={{params.x}}', headers: { X-Note: '{{params.x}}' }, body: { note: 'is {{params.x}}', mode: off } }",
    )]);
    let bindings =
        Bindings { params: [("x".into(), Param::Text("@b/../\"é {{target}}".into()))].into(), ..Bindings::default() };
    let filled = catalog.unwrap().actions["act"].request.as_ref().unwrap().fill(&bindings).unwrap();

    let encoded = "%40b%2F..%2F%22%C3%A9%20%7B%7Btarget%7D%7D";
    assert_eq!(filled.url, format!("https://example.com/{encoded}?q={encoded}"));
    assert_eq!(filled.headers["X-Note"], "@b/../\"%C3%A9 {{target}}");
    assert_eq!(filled.body, Some(json!({"note": "is @b/../\"é {{target}}", "mode": "off"})));
}

fn judging_by(query: &str, bound: &str) -> Result<(), String> {
    let check = json!({"alerts": ["A"], "query": query, bound: 1});
    read(&[&json!({"services": {"web": {"checks": {"c": check}}}}).to_string()]).map(drop)
}

#[test]
fn a_broken_query_is_refused() {
    let broken = [
        ("sum(rate(x[5m])", "not valid PromQL"),
        ("rate(x)", "not valid PromQL"),
        ("x{a=\"b}", "not valid PromQL"),
        ("x[5m]", "range of samples"),
        ("{{service}}_errors", "double quotes"),
        ("x{a='{{service}}',b='{{service}}'}", "double quotes"),
        ("x{a=`{{service}}`}", "double quotes"),
        ("x{a=\"{{scope}}\"}", "outside any quotes"),
    ];
    for (query, fault) in broken {
        assert!(judging_by(query, "below").unwrap_err().contains(fault), "{query}");
    }
}

#[test]
fn a_check_that_has_no_data_once_all_is_well_is_refused() {
    let conditions = ["x > 0.5", "((up == 0))", "count(up == 0)", "100 * count(up == 0) / count(up)", "absent(up)"];
    for query in conditions {
        assert!(judging_by(query, "below").unwrap_err().contains("is a condition"), "{query}");
    }
    let measurements = ["x > bool 0.5", "a / (b > 0)", "count(up == 0) or vector(0)", "x >= 0", "x and y > 0"];
    for query in measurements {
        assert_eq!(judging_by(query, "below"), Ok(()), "{query}");
    }
    assert_eq!(judging_by("count(up == 1)", "at_least"), Ok(()));
    assert!(judging_by("up == 1", "at_least").is_err());
}

#[test]
fn metricsql_is_taken_only_where_a_service_says_so_and_its_placeholders_are_still_checked() {
    let service = |dialect: &str, query: &str| {
        read(&[&format!(
            "services:\n  web:\n    dialect: {dialect}\n    queries: {{ q: {{ description: Q., query: '{query}' }} }}\n"
        )])
    };
    assert!(service("promql", "rate(x) default 0").unwrap_err().contains("dialect: metricsql"));
    assert!(service("metricsql", "rate(x) default 0").is_ok());
    assert!(service("metricsql", "rate({{service}})").unwrap_err().contains("double quotes"));
}

#[test]
fn a_label_cannot_break_out_of_a_query() {
    let bindings = Bindings::of(&AlertKey::new("a.b\"}", "Down", [("env", "x\\\"\ny")].into_iter().collect()));
    let query = bindings.promql(r#"up{{{scope}},job="{{service}}",pod=~"{{service}}-.*",cluster="{{scope.cluster}}"}"#);
    assert_eq!(query.unwrap(), r#"up{env="x\\\"\ny",job="a.b\"}",pod=~"a\\.b\"\\}-.*",cluster=""}"#);
}

#[test]
fn an_opensrm_manifest_fills_in_what_the_catalogue_leaves_unsaid() {
    let manifest = "apiVersion: opensrm/v1\nkind: ServiceReliabilityManifest\nmetadata: { name: web, team: storefront, tier: critical }\nspec:\n  type: api\n  \
                    slos: { availability: { target: 0.999, window: 30d } }\n  dependencies: [{ name: postgres, critical: true }]\n";
    let service = read(&[manifest, "services: { web: { owners: [on-call] } }"]).unwrap().service("web");
    assert_eq!(
        json!([service.tier, service.owners, service.dependencies, service.slos]),
        json!(["critical", ["on-call"], ["postgres"], {"availability": "target 0.999, window 30d"}])
    );
    assert!(read(&[&manifest.replace("opensrm/v1", "opensrm/v2")]).unwrap_err().contains("only opensrm/v1"));
}

fn summary(catalog: &Catalog, name: &str) -> serde_json::Value {
    let service = &catalog.services[name];
    json!([service.tier, service.owners, service.dependencies, service.slos])
}

const OPENSRM_V2: &str = r#"apiVersion: opensrm.nthlayer.io/v2
kind: ServiceManifest
metadata:
  name: basket
  labels: { tier: critical }
spec:
  owner: { group: "group:default/shop" }
  service: { name: basket, type: api }
  dependencies:
    - service: "component:default/stock"
"#;

#[test]
fn opensrm_is_read_as_it_is_now_written() {
    assert_eq!(summary(&read(&[OPENSRM_V2]).unwrap(), "basket"), json!(["critical", ["shop"], ["stock"], {}]));

    let slo = "  slo:\n    - $ref: latency.yaml\n    - { metadata: { name: up }, spec: { objectives: [{ target: 0.99 }] } }\n";
    let beside = "apiVersion: openslo/v1\nkind: SLO\nmetadata: { name: latency }\n---\n\
                  apiVersion: opensrm.nthlayer.io/v2\nkind: JudgmentSLO\nmetadata: { name: j }\nspec: { service: basket }";
    let catalog = read(&[&format!("{OPENSRM_V2}{slo}"), beside]).unwrap();
    assert_eq!((catalog.services.len(), json!(catalog.services["basket"].slos)), (1, json!({"up": "target 0.99"})));

    let short = "apiVersion: srm/v1\nkind: ServiceReliabilityManifest\nmetadata: { name: web, team: shop, tier: 1 }";
    assert_eq!(summary(&read(&[short]).unwrap(), "web"), json!(["1", ["shop"], [], {}]));
}

#[test]
fn backstage_entities_are_services_and_agree_with_an_opensrm_manifest() {
    let entities = "apiVersion: backstage.io/v1alpha1\nkind: Component\n\
        metadata: { name: basket, tags: [java], annotations: { backstage.io/techdocs-ref: 'dir:.' } }\n\
        spec: { type: service, owner: 'group:retail/carts', dependsOn: ['component:prices', 'resource:default/basket', 'resource:cache'] }\n\
        ---\napiVersion: backstage.io/v1alpha1\nkind: Resource\nmetadata: { name: basket }\nspec: { owner: dba }\n\
        ---\napiVersion: backstage.io/v1beta1\nkind: Resource\nmetadata: { name: cache }\nspec: { owner: dba }\n\
        ---\napiVersion: backstage.io/v1alpha1\nkind: API\nmetadata: { name: basket-api }\nspec: { definition: { $text: a.yaml } }";
    let catalog = read(&[entities]).unwrap();
    assert_eq!(Vec::from_iter(catalog.services.keys()), ["basket", "cache"]);
    assert_eq!(summary(&catalog, "basket"), json!([null, ["carts"], ["prices", "cache"], {}]));
    assert_eq!(
        summary(&read(&[entities, OPENSRM_V2]).unwrap(), "basket"),
        json!(["critical", ["shop"], ["stock"], {}])
    );
}

#[test]
fn a_manifest_of_an_unknown_version_is_named_as_such_whatever_it_holds() {
    let problem = read(&["# New.\napiVersion: opensrm.nthlayer.io/v3\nkind: Service\nextra: 1\nspec: { owner: [a] }"]);
    assert_eq!(
        problem.unwrap_err(),
        "1.yaml:2: apiVersion opensrm.nthlayer.io/v3 is not a known version; only opensrm/v1, srm/v1, \
         opensrm.nthlayer.io/v2, backstage.io/v1alpha1, backstage.io/v1beta1 are"
    );
    assert_eq!(
        read(&[&format!("{OPENSRM_V2}sepc: 1")]).unwrap_err(),
        "1.yaml:1: manifest basket: unknown field `sepc`"
    );
}

#[test]
fn a_key_that_only_holds_anchors_is_passed_over_and_a_misspelt_one_is_not() {
    for key in ["x-quick", ".quick"] {
        let text = format!(
            "{key}: &quick {{ settle: 1m, window: 2m, step: 15s }}\nservices:\n  basket: {{ recovery: *quick }}\n"
        );
        let recovery = read(&[&text]).unwrap().service("basket").recovery;
        assert_eq!(json!(recovery), json!({"settle": "1m", "window": "2m", "step": "15s"}));
    }
    let problem = read(&["services: { web: {} }\nactoins:\n  a: {}"]).unwrap_err();
    assert!(problem.starts_with("1.yaml:2: unknown field `actoins`"), "{problem}");
}

#[test]
fn one_anchor_can_be_used_hundreds_of_times() {
    for uses in [120, 900] {
        let rest: String = (1..=uses).map(|number| format!("  s{number}: {{ <<: *base }}\n")).collect();
        let catalog = read(&[&format!("services:\n  s0: &base {{ owners: [shop] }}\n{rest}")]).unwrap();
        assert_eq!(catalog.services.values().filter(|service| service.owners == ["shop"]).count(), uses + 1);
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |level: u32| format!("x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    let deep = format!("x-0: &a0 [ha]\n{}services: {{ web: {{}} }}", (1..=12).map(level).collect::<String>());
    let long = "ha".repeat(50_000);
    let wide = format!("x-0: &a {long}\nservices: {{ web: {{ owners: [{}] }} }}", vec!["*a"; 1_000].join(", "));
    for bomb in [deep, wide] {
        let problem = read(&[&bomb]).map(drop).unwrap_err();
        assert!(problem.contains("with its aliases expanded, the file is too large"), "{problem}");
    }
}

#[test]
fn nesting_is_refused_before_it_could_overflow_the_stack() {
    let nested = |levels| format!("{}1{}", "{ a: ".repeat(levels), " }".repeat(levels));
    let body =
        |levels| with_request(&format!("{{ method: POST, url: 'https://example.com/', body: {} }}", nested(levels)));
    assert!(read(&[&body(28)]).is_ok());
    for levels in [29, 60, 5_000] {
        assert!(read(&[&body(levels)]).is_err(), "{levels}");
        // The head of a document goes through the same parser.
        drop(retrieval::Document::read("a.md", format!("---\nservices: {}\n---\n# A", nested(levels)).as_bytes()));
    }
}

#[test]
fn numbers_as_choices_stay_as_they_were_typed() {
    let text = with_request("{ method: POST, url: 'https://example.com/', body: { release: '{{params.x}}' } }")
        .replace("type: text, max_length: 99", "values: [1.9, 1.10, 007, 0x1F, 1e3, true], type: choice");
    let catalog = read(&[&text]).unwrap();
    let action = &catalog.actions["act"];
    assert_eq!(action.params["x"].choices(), ["1.9", "1.10", "007", "0x1F", "1e3", "true"]);

    let bindings = Bindings { params: [("x".into(), Param::Text("1.10".into()))].into(), ..Bindings::default() };
    assert_eq!(action.request.as_ref().unwrap().fill(&bindings).unwrap().body, Some(json!({"release": "1.10"})));
    assert_eq!(serde_json::from_str::<Catalog>(&json!(catalog).to_string()).unwrap(), catalog);
}

#[test]
fn a_number_in_a_body_is_never_sent_as_another() {
    let text = with_request("{ method: POST, url: 'https://example.com/', body: { account: 054321098765 } }");
    let problem = read(&[&text]).unwrap_err();
    assert!(
        problem.starts_with("1.yaml:8: 054321098765 would be read as") && problem.contains("quote it"),
        "{problem}"
    );
}

#[test]
fn a_no_break_space_is_named_where_it_spoils_a_catalogue() {
    let start = "# A\u{a0}comment\nservices:\n  web:\n    tier: Très\u{a0}haut\n";
    assert_eq!(read(&[start]).unwrap().service("web").tier.unwrap(), "Très\u{a0}haut");
    for line in [
        "\u{a0}\u{a0}shop: {}",
        "  \u{a0}\u{a0}owners: [a]",
        "    owners:\u{a0}[a]",
        "    owners: [a,\u{a0}b]",
        "  shop\u{202f}: {}",
        "    checks: { c: { alerts: [A], query: 'a\u{a0}/ b', below: 1 } }",
    ] {
        let problem = read(&[&format!("{start}{line}\n  last: {{}}\n")]).unwrap_err();
        let place = if line.contains("checks") { "1.yaml:4: " } else { "1.yaml:5: " };
        assert!(problem.starts_with(place) && problem.contains("holds a no-break space"), "{line:?}: {problem}");
    }
}
