//! A generated month, against figures that the test works out from its own script.

use std::{collections::BTreeMap, time::Duration};

use authority::{State, Timestamp};
use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    chat::add_channel,
    support::{DAY, MINUTE, Site, StandIn, firing, must_fit, resolved},
};

/// What the test did to one incident, and when by the clock.
#[derive(Default)]
struct Lived {
    id: String,
    service: &'static str,
    severity: &'static str,
    opened: Timestamp,
    has_recurred: bool,
    waits: BTreeMap<&'static str, f64>,
    /// Whether an agent's fix worked, if one was measured.
    fixed: Option<bool>,
}

/// As a spreadsheet's PERCENTILE.
fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let place = share * (values.len() - 1) as f64;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

/// Tokyo is nine hours ahead, all year.
fn is_out_of_hours(at: Timestamp) -> bool {
    let hours = at.millis() / 3_600_000 + 9;
    let (weekday, hour) = ((hours / 24 + 3) % 7, hours % 24);
    weekday >= 5 || !(9..18).contains(&hour)
}

async fn live(site: &Site, number: u32, earlier: &[Lived]) -> Lived {
    let (clock, service) = (&site.workflow.clock, ["checkout", "checkout", "billing"][number as usize % 3]);
    let severity = ["critical", "warning", "critical", "error"][number as usize % 4];
    let (labels, began) = (json!({"alertname": "HighLatency", "service": service, "severity": severity}), site.now());
    site.outside.world().healthy_since = None;
    site.send(&[firing(&labels, &began)]).await;
    let (id, opened) = (site.incidents(service).await[0]["id"].as_str().unwrap().to_owned(), clock.now());
    let has_recurred = earlier.iter().any(|it| it.service == service);
    let mut lived = Lived { id: id.clone(), service, severity, opened, has_recurred, ..Lived::default() };
    site.drain_jobs().await;
    let since = |start: Timestamp| clock.now().since(start).as_secs_f64();

    if service == "checkout" {
        let operator = site.operator.signed_in_to("").await;
        clock.advance(MINUTE * (1 + number * 7 % 11));
        site.propose(&id, json!({})).await.ok();
        let proposed = clock.now();
        lived.waits.insert("propose", since(opened));
        clock.advance(Duration::from_secs(20) * (1 + number * 5 % 13));
        operator.command(&id, if number % 5 == 4 { "reject" } else { "approve" }, &[]).await.ok();
        lived.waits.extend([("decide", since(proposed)), ("acknowledge", since(opened))]);
        if number % 5 != 4 {
            site.reach(&id, State::Observing).await;
            if number % 5 == 1 {
                site.outside.world().healthy_since = None;
            }
            site.reach(&id, State::PostcheckReady).await;
            let judged = since(opened);
            lived.fixed = Some(site.assess(&id).await.0 == "recovered");
            lived.waits.extend((lived.fixed == Some(true)).then_some(("recover", judged)));
        }
        if lived.fixed != Some(true) {
            operator.command(&id, "close", &[("reason", "It passed.")]).await.ok();
        }
    }
    site.send(&[resolved(&labels, &began, &site.now())]).await;
    site.wait(11 * MINUTE).await;
    lived
}

#[tokio::test]
async fn the_insights_of_a_generated_month_agree_with_figures_worked_out_apart() {
    let pager = StandIn::start(|_| Some(StatusCode::ACCEPTED.into_response())).await;
    let site = Site::start_with(|settings, _| {
        settings.hours.zone = "Asia/Tokyo".into();
        add_channel(settings, "key", |key| json!({"pagerduty": {"routing_key": key, "url": pager.url}}));
        settings.notify.get_mut("team").unwrap().events = Some(vec!["opened".parse().unwrap()]);
    })
    .await;
    let (auditor, mut all) = (site.auditor().await, Vec::new());
    let first =
        Timestamp::from_millis((site.workflow.clock.now().millis() / 86_400_000 + 1) * 86_400_000) + 10 * MINUTE;
    for number in 0..21 {
        // The first three lie before the period.
        site.workflow.clock.set(first + MINUTE * 60 * 37 * number + if number < 3 { Duration::ZERO } else { 30 * DAY });
        all.push(live(&site, number, &all).await);
    }
    let (month, insights) = (&all[3..], auditor.get("/api/v1/insights").await.ok());
    must_fit("Insights", &insights);
    let count = |holds: &dyn Fn(&Lived) -> bool| month.iter().filter(|it| holds(it)).count();

    assert_eq!(insights["incidents"], 18);
    for severity in ["critical", "error", "warning", "info"] {
        let in_bars: u64 = insights["openings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|bar| bar["by_severity"][severity].as_u64().unwrap())
            .sum();
        assert_eq!(
            [&insights["by_severity"][severity], &json!(in_bars)],
            [&json!(count(&|it| it.severity == severity)); 2]
        );
    }
    for wait in ["acknowledge", "propose", "decide", "recover"] {
        let (seconds, time): (Vec<_>, _) =
            (month.iter().filter_map(|it| it.waits.get(wait).copied()).collect(), &insights["time_to"][wait]);
        assert!(seconds.len() > 5 && time["count"] == seconds.len(), "{wait}: {time}");
        for (name, share) in [("median_seconds", 0.5), ("p90_seconds", 0.9)] {
            // The clock runs on between an event and the test's reading of it.
            assert!(
                (time[name].as_f64().unwrap() - percentile(seconds.clone(), share)).abs() < 8.0,
                "{wait}: {time}, {seconds:?}"
            );
        }
    }
    let (paged, late) =
        (count(&|it| it.severity == "critical"), count(&|it| it.severity == "critical" && is_out_of_hours(it.opened)));
    assert_eq!(insights["pages"], json!({"count": paged, "out_of_hours": late}));
    for (name, expected, of) in [
        ("opened_out_of_hours", count(&|it| is_out_of_hours(it.opened)), 18),
        ("paged_out_of_hours", late, 18),
        ("recurrences", count(&|it| it.has_recurred), 18),
        ("unattended", count(&|it| it.service == "billing"), 18),
        ("agents_fixes", count(&|it| it.fixed == Some(true)), count(&|it| it.fixed.is_some())),
    ] {
        let share = &insights["shares"][name];
        assert_eq!((&share["count"], &share["of"]), (&json!(expected), &json!(of)), "{name}");
        let behind = format!(
            "/api/v1/incidents?since={}&having={}",
            insights["since"].as_str().unwrap(),
            share["having"].as_str().unwrap()
        );
        assert_eq!(auditor.get(&behind).await.ok()["incidents"].as_array().unwrap().len(), expected, "{name}");
    }
    let noisiest = &insights["noisiest_alerts"];
    assert_eq!([&noisiest[0]["incidents"], &noisiest[1]["incidents"], &noisiest[1]["unattended"]], [12, 6, 6]);
    assert_eq!(auditor.get("/api/v1/insights?team=payments").await.ok()["incidents"], 12);
    assert_eq!(auditor.get("/api/v1/insights?service=billing&since=2020-01-01").await.ok()["incidents"], 7);
    let sheet = auditor.get("/api/v1/insights.csv?table=alerts").await.text();
    assert!(sheet.lines().nth(2).unwrap().starts_with(r#""billing","HighLatency","6","6""#), "{sheet}");

    // A script with nothing but the token, a page at a time.
    let (mut seconds, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let page = auditor
            .get(&format!("/api/v1/incidents?limit=5&since={}&cursor={after}", insights["since"].as_str().unwrap()))
            .await
            .ok();
        for incident in page["incidents"].as_array().unwrap() {
            let time = |name: &str| {
                incident[name].as_str().map(|time| time.parse::<jiff::Timestamp>().unwrap().as_second() as f64)
            };
            seconds.extend(time("recovered_at").map(|recovered| recovered - time("opened_at").unwrap()));
            let postmortem =
                auditor.get(&format!("/api/v1/incidents/{}/postmortem.md", incident["id"].as_str().unwrap())).await;
            assert!(postmortem.text().starts_with("# Postmortem: "));
        }
        cursor = page["next"].clone();
    }
    assert!(
        (percentile(seconds, 0.5) - insights["time_to"]["recover"]["median_seconds"].as_f64().unwrap()).abs() <= 1.0
    );
    assert!(auditor.get(&format!("/api/v1/incidents/{}", all[2].id)).await.ok()["ended_at"].is_string());
}

#[tokio::test]
async fn work_after_an_incident_closed_by_itself_does_not_acknowledge_it_and_only_a_verdict_recovers_it() {
    let site = Site::start().await;
    let (labels, began, id) = (crate::support::alert("checkout", "HighLatency"), site.now(), site.open().await);
    site.wait(10 * MINUTE).await;
    site.outside.world().healthy_since = Some(site.workflow.clock.now());
    site.send(&[resolved(&labels, &began, &site.now())]).await;
    site.wait(11 * MINUTE).await;
    site.outside.world().is_slow = true;
    site.operator.command(&id, "attest-fix", &[("steps", "Purged it."), ("minutes", "12")]).await.ok();
    let times = async || site.agent.get(&format!("/api/v1/incidents/{id}")).await.ok();
    assert_eq!((&times().await["acknowledged_at"], &times().await["recovered_at"]), (&Value::Null, &Value::Null));
    site.outside.world().is_slow = false;
    assert_eq!(site.assess(&id).await.0, "recovered");
    assert!(times().await["recovered_at"].is_string());
}

#[tokio::test]
async fn memory_the_first_look_and_the_responders_are_counted_by_their_definitions() {
    let site = Site::start().await;
    let ((first, memory), sql) = (site.learn().await, site.sql().await);
    let second = site.open().await;
    site.approve(&second, json!({"memory_id": memory})).await;
    site.assess(&second).await;
    let third = site.open().await;
    site.outside.world().target = crate::support::Target::Answers(200);
    site.approve(&third, json!({"memory_id": memory})).await;
    assert_eq!(site.assess(&third).await.0, "not_recovered");
    for (id, suspect) in [(&first, "checkout"), (&second, "inventory"), (&third, "checkout")] {
        let look = json!({"at": 0, "compared": [], "gaps": [], "suspects": [{"service": suspect, "reasons": [], "evidence": []}]});
        sql.execute("insert into first_looks values ($1, $2, $3)", &[&site.tenant, id, &look]).await.unwrap();
    }
    let calls = "insert into model_calls (tenant, incident, at, input, cached, output) values ($1, $2, now(), 900, 400, 30), ($1, $2, now(), 100, 0, 5)";
    sql.execute(calls, &[&site.tenant, &third]).await.unwrap();

    let insights: Value = site.auditor().await.get("/api/v1/insights").await.ok();
    let share = |name: &str| {
        (insights["shares"][name]["count"].as_i64().unwrap(), insights["shares"][name]["of"].as_i64().unwrap())
    };
    assert_eq!(
        [share("memory"), share("first_look"), share("agents_fixes"), share("agents_causes")],
        [(1, 2), (1, 2), (2, 3), (0, 0)]
    );
    assert_eq!(
        insights["responders"],
        json!({"incidents": 1, "requests": 2, "input_tokens": 1000, "cached_tokens": 400, "output_tokens": 35})
    );
    assert!(
        site.operator
            .get("/incidents?show=all&having=memory_wrong")
            .await
            .text()
            .contains(&format!(r#"<li id="{third}""#))
    );
    let page = site.operator.get("/insights").await.text();
    assert!(page.contains("3 incidents") && page.contains(">2 of 3</a>, 67%"), "{page}");
}
