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
    "host",
    "url",
    "vendor",
    "provider",
];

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
    let unmistakable = metric.to_lowercase().replace("memcache", "").replace("member", "");
    RESOURCE_WORDS.iter().any(|word| unmistakable.contains(word))
}

/// Equal for two metrics of one unit, in which a name ends: `mean(wait_seconds)` and `mean(call_seconds)`.
pub fn unit(metric: &str) -> &str {
    metric.rsplit('_').next().unwrap_or(metric)
}

/// What the other end of the calls that a series measures may be named, likeliest first. `peer="db.shop:5432"` gives
/// `db.shop:5432`, `db.shop`, `db` and `shop`.
pub fn peers(series: &Series) -> impl Iterator<Item = &str> {
    let labels = series.metric.split_once('{').and_then(|(_, labels)| labels.strip_suffix("\"}")).unwrap_or_default();
    let labels = labels.split("\",").filter_map(|label| label.split_once("=\""));
    labels.filter(|(label, _)| PEER_WORDS.iter().any(|word| label.contains(word))).flat_map(|(_, value)| {
        let address = value.split_once("://").map_or(value, |(_, address)| address);
        let host = address.split([':', '/']).next().unwrap_or(address);
        [value, host].into_iter().chain(host.split('.'))
    })
}
