//! What the name and the labels of a series say about it. The words are Prometheus's conventions, and a series that
//! follows none of them is still compared.

use super::Series;

/// What a service uses of these is its own doing, and no service that it calls explains it.
const RESOURCE_WORDS: [&str; 5] = ["cpu", "mem", "heap", "disk", "filesystem"];
/// These name a flag, whose step from 1 to 0 is its whole message. By its values alone it looks like a small count.
const FLAG_WORDS: [&str; 5] = ["up", "ready", "healthy", "success", "status"];
/// A label names the other end of a call if its own name holds one of these. `table="orders"` is no call to `orders`.
const PEER_WORDS: [&str; 12] = [
    "peer",
    "server",
    "upstream",
    "destination",
    "backend",
    "dependency",
    "remote",
    "target",
    "cluster_name",
    "url",
    "vendor",
    "provider",
];
/// A label whose name holds one of these says how a call ended.
const OUTCOME_WORDS: [&str; 5] = ["code", "status", "outcome", "result", "error"];
const FAILURE_WORDS: [&str; 8] =
    ["error", "fail", "timeout", "retry", "retries", "unavailable", "deadline", "internal"];

/// A series' metric without its labels.
pub fn name(series: &Series) -> &str {
    series.metric.split_once('{').map_or(&series.metric, |(name, _)| name)
}

pub fn is_rate(metric: &str) -> bool {
    metric.starts_with("rate(")
}

pub fn is_mean(metric: &str) -> bool {
    metric.starts_with("mean(")
}

pub fn is_flag(metric: &str) -> bool {
    metric.split('_').any(|word| FLAG_WORDS.contains(&word))
}

pub fn is_resource(metric: &str) -> bool {
    holds_any(&metric.to_lowercase().replace("memcache", "").replace("member", ""), &RESOURCE_WORDS)
}

/// If it measures a duration, how long its unit is.
pub fn seconds_in_unit(metric: &str) -> Option<f64> {
    match metric.trim_end_matches(')').rsplit('_').next().filter(|_| !is_rate(metric))? {
        "seconds" => Some(1.0),
        "milliseconds" | "ms" => Some(0.001),
        _ => None,
    }
}

/// Whether it is a rate of failures, by its name or by a label such as `code="503"`.
pub fn counts_failures(series: &Series) -> bool {
    let speaks_of_failure = |text: &str| holds_any(&text.to_lowercase(), &FAILURE_WORDS);
    let is_failure =
        |value: &str| (value.starts_with('5') && value.len() == 3) || value == "429" || speaks_of_failure(value);
    let has_failed = |(label, value)| holds_any(label, &OUTCOME_WORDS) && is_failure(value);
    is_rate(name(series)) && (speaks_of_failure(name(series)) || labels(series).any(has_failed))
}

/// What the other end of the calls that a series measures may be named. `peer="https://api.bank.example/v1"` gives that
/// value, `api.bank.example`, `api` and `bank`. In a Kubernetes name, what follows the first part is a namespace.
pub fn peers(series: &Series) -> impl Iterator<Item = &str> {
    let is_peer = |(label, _): &(&str, &str)| holds_any(label, &PEER_WORDS) && !label.contains("namespace");
    labels(series).filter(is_peer).flat_map(|(_, value)| {
        let address = value.split_once("://").or(value.rsplit_once('|')).map_or(value, |(_, address)| address);
        let host = address.trim_start_matches('/').split([':', '/']).next().unwrap_or(address);
        let domain = host.rsplit('.').nth(1).filter(|_| !host.contains(".svc"));
        [value, host].into_iter().chain(host.split('.').next()).chain(domain)
    })
}

fn labels(series: &Series) -> impl Iterator<Item = (&str, &str)> {
    let labels = series.metric.split_once('{').and_then(|(_, labels)| labels.strip_suffix("\"}")).unwrap_or_default();
    labels.split("\",").filter_map(|label| label.split_once("=\""))
}

fn holds_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}
