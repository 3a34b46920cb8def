//! How one catalogue differs from another, value by value, so that nothing is signed unseen.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Catalog;

/// One service or action that was added, removed or changed.
pub struct Difference {
    /// Such as `action restart`.
    pub subject: String,
    pub verb: &'static str,
    pub values: Vec<Changed>,
}

pub struct Changed {
    /// Such as `request.url`.
    pub path: String,
    pub was: Option<String>,
    pub becomes: Option<String>,
}

impl Catalog {
    /// Actions first, since they are what can do harm.
    pub fn differences_from(&self, earlier: &Self) -> Vec<Difference> {
        let (was, becomes, mut found) = (json!(earlier), json!(self), Vec::new());
        for (section, kind) in [("actions", "action"), ("services", "service")] {
            let names =
                [&was, &becomes].into_iter().filter_map(|side| side[section].as_object()).flat_map(|all| all.keys());
            for name in names.collect::<BTreeSet<_>>() {
                let verb = match (was[section].get(name), becomes[section].get(name)) {
                    (was, becomes) if was == becomes => continue,
                    (None, _) => "added",
                    (_, None) => "removed",
                    _ => "changed",
                };
                let values = changed(&was[section][name], &becomes[section][name]);
                found.push(Difference { subject: format!("{kind} {name}"), verb, values });
            }
        }
        found
    }
}

fn changed(was: &Value, becomes: &Value) -> Vec<Changed> {
    let [mut was, mut becomes] = [was, becomes].map(|value| BTreeMap::from_iter(leaves("", value)));
    let paths: BTreeSet<_> = was.keys().chain(becomes.keys()).cloned().collect();
    let each = paths.into_iter().map(|path| Changed { was: was.remove(&path), becomes: becomes.remove(&path), path });
    each.filter(|value| value.was != value.becomes).collect()
}

/// A request's body is one value, because there even an empty member means something.
fn leaves(path: &str, value: &Value) -> Vec<(String, String)> {
    let within = |name: &str| {
        let name = if name.contains('.') { json!(name).to_string() } else { name.to_owned() };
        if path.is_empty() { name } else { format!("{path}.{name}") }
    };
    match value {
        Value::Null => Vec::new(),
        Value::Object(members) if !path.ends_with("request.body") => {
            members.iter().flat_map(|(name, member)| leaves(&within(name), member)).collect()
        }
        _ => vec![(path.into(), value.to_string())],
    }
}
