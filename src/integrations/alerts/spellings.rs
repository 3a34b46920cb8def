//! Finds the service, scope and severity in an alert's labels, by the team's own mapping and then by `spellings.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use authority::Severity;
use regex::Regex;
use serde::Deserialize;

use crate::{
    model::{
        alert::{AlertKey, Labels, MAX_NAME},
        text,
    },
    settings::{Intake, Severities},
};

pub static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("spellings.toml")).expect("every test of the intake reads it"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    service: Vec<Rule>,
    cluster: Vec<Rule>,
    namespace: Vec<Rule>,
    env: Written,
    severity: Vec<Rule>,
    severities: Severities,
    scrapers: Scrapers,
    pub events: Events,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    labels: Vec<Name>,
    when: BTreeMap<Name, Pattern>,
    strip: Option<Pattern>,
    tool: Option<Pattern>,
    is_weak: bool,
    /// The setting that it comes from, if it is not built in.
    #[serde(skip)]
    setting: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    labels: Vec<String>,
}

/// The labels that can tell one environment's series from another's, as a query may name them.
pub fn environment_labels(intake: &Intake) -> Vec<String> {
    let names = intake.labels.env.iter().chain(&TABLE.env.labels);
    let names = names.map(|name| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
    let names = names.filter(|name| !name.starts_with(|first: char| first.is_ascii_digit()));
    names.flat_map(|name| [format!("exported_{name}"), name]).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scrapers {
    names: Vec<String>,
    shown_by: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Events {
    pub senders: Pattern,
    pub placeholders: Vec<String>,
    pub label_holders: Vec<String>,
    pub subjects: Vec<Pattern>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        Regex::new(&pattern).map(Self)
    }
}

/// A label's name, or a severity, without the letter case and punctuation in which its spellings differ.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
struct Name(String);

impl Name {
    fn of(name: &str) -> Self {
        Self(name.to_lowercase().replace(['.', '_', '-', '/', ' '], ""))
    }
}

impl From<String> for Name {
    fn from(name: String) -> Self {
        Self::of(&name)
    }
}

/// A value, and where it was found, in words for `countersign intake explain`.
#[derive(Clone, Debug)]
pub struct Found<T = String> {
    pub value: T,
    pub reason: String,
}

impl Found {
    pub fn unassigned() -> Self {
        Self { value: "unassigned".into(), reason: "nothing names a service".into() }
    }
}

pub struct Place {
    pub scope: Labels,
    /// As [`AlertKey::spellings`].
    pub spellings: Labels,
}

impl Place {
    pub fn key(self, service: &str, alert: &str) -> AlertKey {
        AlertKey { spellings: self.spellings, ..AlertKey::new(service, alert, self.scope) }
    }
}

pub struct Grade {
    /// As its source spelled it.
    pub word: String,
    pub rank: Severity,
    pub reason: String,
}

impl Grade {
    /// For an alert with no severity, or with one that is not known.
    pub fn usual(word: &str) -> Self {
        let reason = match word {
            "" => "the default".into(),
            word => format!("the default, since {word:?} is not a known severity"),
        };
        Self { word: text::clip(word, MAX_NAME), rank: Severity::Warning, reason }
    }
}

/// The built-in table, with a team's own mapping in front of it.
pub struct Spellings {
    service: Vec<Rule>,
    scope: [(&'static str, Vec<Rule>); 3],
    severity: Vec<Rule>,
    ranks: BTreeMap<Name, Severity>,
    scrapers: Vec<String>,
}

impl Spellings {
    pub fn new(intake: &Intake) -> Self {
        let plain = |labels: &[String]| Rule {
            labels: labels.iter().map(|label| Name::of(label)).collect(),
            ..Rule::default()
        };
        let teams = |setting: String, labels: &[String]| Rule { setting: Some(setting), ..plain(labels) };
        let rules = |part: &str, own: &[String], usual: &[Rule]| {
            [&[teams(format!("intake.labels.{part}"), own)], usual].concat()
        };
        let own = &intake.labels;
        let replacement = intake.service_labels.as_ref().map(|labels| [teams("intake.service_labels".into(), labels)]);
        // The team's words come last, so that they replace the table's.
        let words = TABLE.severities.words().chain(intake.severities.words());
        let scrapers = intake.exporters.as_ref().unwrap_or(&TABLE.scrapers.names);
        Self {
            service: rules(
                "service",
                &own.service,
                replacement.as_ref().map_or(&TABLE.service[..], |rules| &rules[..]),
            ),
            scope: [
                ("cluster", rules("cluster", &own.cluster, &TABLE.cluster)),
                ("namespace", rules("namespace", &own.namespace, &TABLE.namespace)),
                ("env", rules("env", &own.env, &[plain(&TABLE.env.labels)])),
            ],
            severity: rules("severity", &own.severity, &TABLE.severity),
            ranks: words.map(|(word, rank)| (Name::of(word), rank)).collect(),
            scrapers: scrapers.iter().map(|name| hyphenated(name)).collect(),
        }
    }

    pub fn read<'a>(&'a self, labels: &'a Labels) -> Reading<'a> {
        // In reverse, the lower-case spelling is met first and is kept, if an alert has two.
        let mut by_name = BTreeMap::new();
        for name in labels.0.keys().rev() {
            if let Some(value) = labels.get(name) {
                by_name.entry(Name::of(name)).or_insert(Label { name, value });
            }
        }
        let exported =
            by_name.iter().filter_map(|(name, label)| Some((Name(name.0.strip_prefix("exported")?.into()), *label)));
        Reading { spellings: self, exported: exported.collect(), by_name }
    }

    /// `None` if the word is not known. `field` says where it stood.
    pub fn grade(&self, word: &str, field: &str) -> Option<Grade> {
        let rank = *self.ranks.get(&Name::of(word))?;
        Some(Grade { word: text::clip(word, MAX_NAME), rank, reason: format!("{field} is {word:?}") })
    }

    fn is_scraper(&self, value: &str) -> bool {
        // The Prometheus operator names a job `namespace/name`, and Helm puts a release name in front.
        let name = hyphenated(value.rsplit('/').next().unwrap_or(value));
        self.scrapers.iter().any(|known| match name.strip_suffix(known.as_str()) {
            Some("") => true,
            // A service may well end in a word as common as `node`.
            Some(release) => release.ends_with('-') && known != "node",
            None => false,
        })
    }
}

fn hyphenated(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

#[derive(Clone, Copy)]
struct Label<'a> {
    name: &'a str,
    value: &'a str,
}

/// One alert's labels, ready to be asked.
pub struct Reading<'a> {
    spellings: &'a Spellings,
    by_name: BTreeMap<Name, Label<'a>>,
    /// Each `exported_NAME`, by its `NAME`.
    exported: BTreeMap<Name, Label<'a>>,
}

impl<'a> Reading<'a> {
    pub fn service(&self) -> Option<Found> {
        self.first_service(self.spellings.service.iter())
    }

    /// Only from a label whose purpose is to name one.
    pub fn named_service(&self) -> Option<Found> {
        self.first_service(self.spellings.service.iter().filter(|rule| !rule.is_weak))
    }

    pub fn place(&self) -> Place {
        let mut place = Place { scope: Labels::default(), spellings: Labels::default() };
        for (part, rules) in &self.spellings.scope {
            let Some(label) = rules.iter().find_map(|rule| self.matching(rule).next()) else { continue };
            place.scope.0.insert((*part).into(), text::clip(label.value, MAX_NAME));
            if label.name != *part {
                place.spellings.0.insert((*part).into(), text::clip(label.name, MAX_NAME));
            }
        }
        place
    }

    /// From the first label that holds a known severity.
    pub fn known_grade(&self) -> Option<Grade> {
        self.severities().find_map(|label| self.spellings.grade(label.value, &format!("the label {}", label.name)))
    }

    pub fn grade(&self) -> Grade {
        self.known_grade().unwrap_or_else(|| Grade::usual(self.severities().next().map_or("", |label| label.value)))
    }

    fn severities(&self) -> impl Iterator<Item = Label<'a>> {
        self.spellings.severity.iter().flat_map(|rule| self.matching(rule))
    }

    fn first_service(&self, rules: impl Iterator<Item = &'a Rule>) -> Option<Found> {
        let applying = self.spellings.service.iter().filter(|rule| rule.tool.is_some());
        let tools: Vec<_> = applying
            .filter(|rule| self.matching(rule).next().is_some())
            .filter_map(|rule| rule.tool.as_ref())
            .collect();
        let is_relayed = TABLE.scrapers.shown_by.iter().any(|name| self.by_name.contains_key(name));
        let relay = self.by_name.get(&Name::of("job")).filter(|_| is_relayed).map(|job| job.value);

        for rule in rules {
            for label in self.matching(rule) {
                let value = rule.strip.as_ref().map_or(label.value.into(), |strip| strip.0.replace(label.value, ""));
                let is_exported = label.name.starts_with("exported_");
                let is_tool = tools.iter().any(|tool| tool.0.is_match(&value)) || self.spellings.is_scraper(&value);
                let is_relay = !is_exported && relay == Some(&*value);
                // What Flux reports on is the subject even if it is a tool: Flux installs scrapers, and itself.
                if value.is_empty() || (rule.tool.is_none() && (is_tool || is_relay)) {
                    continue;
                }
                let setting = rule.setting.as_ref().map(|setting| format!(", by {setting}")).unwrap_or_default();
                let cut = if value == label.value { String::new() } else { format!(", cut from {:?}", label.value) };
                return Some(Found { reason: format!("the label {}{cut}{setting}", label.name), value: value.into() });
            }
        }
        None
    }

    /// The labels that a rule reads. Prometheus renames a label to `exported_NAME` where the scraped target has a `NAME`
    /// of its own, so the exported one names the subject. A team's own rule means just the label that it names.
    fn matching(&self, rule: &'a Rule) -> impl Iterator<Item = Label<'a>> {
        let holds = |(name, pattern): (&Name, &Pattern)| {
            self.by_name.get(name).is_some_and(|label| pattern.0.is_match(label.value))
        };
        let applies = rule.when.is_empty() || rule.when.iter().any(holds);
        rule.labels.iter().filter(move |_| applies).filter_map(|name| {
            let exported = self.exported.get(name).filter(|_| rule.setting.is_none());
            exported.or(self.by_name.get(name)).copied()
        })
    }
}
