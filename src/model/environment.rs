//! Production, staging or the like: the `env` of an incident's scope.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::alert::Labels;

/// Each row is one environment. The store's query for changes has the same list.
const SPELLINGS: [&[&str]; 3] = [&["prod", "production"], &["dev", "development"], &["stag", "stage", "staging"]];

/// As an alert spelled it. The usual spellings of one environment, such as `prod` and `Production`, are equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment(String);

impl Environment {
    pub fn of(scope: &Labels) -> Option<Self> {
        scope.get("env").map(|name| Self(name.into()))
    }

    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    /// A regular expression for all of its spellings.
    pub fn pattern(&self) -> String {
        let (words, rest) = self.split();
        format!("(?i:({}){})", words.join("|"), regex::escape(rest))
    }

    /// The spellings of its first word, if that is a usual one, and what follows.
    fn split(&self) -> (&'static [&'static str], &str) {
        let (word, rest) =
            self.0.split_at(self.0.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.0.len()));
        let usual = SPELLINGS.into_iter().find(|words| words.iter().any(|usual| usual.eq_ignore_ascii_case(word)));
        usual.map_or((&[], &self.0), |words| (words, rest))
    }
}

impl PartialEq for Environment {
    fn eq(&self, other: &Self) -> bool {
        let ((our_words, ours), (their_words, theirs)) = (self.split(), other.split());
        our_words == their_words
            && ours.chars().flat_map(char::to_lowercase).eq(theirs.chars().flat_map(char::to_lowercase))
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_equal_and_fit_one_pattern() {
        for (ours, theirs, are_equal) in [
            ("prod", "Production", true),
            ("prod-eu", "production-EU", true),
            ("stag", "staging", true),
            ("QA.1", "qa.1", true),
            ("qa.1", "qa-1", false),
            ("prod", "prod-eu", false),
            ("prod", "products", false),
            ("-eu", "prod-eu", false),
            ("dev", "staging", false),
        ] {
            let pattern = regex::Regex::new(&format!("^{}$", Environment::named(ours).pattern())).unwrap();
            let found = (Environment::named(ours) == Environment::named(theirs), pattern.is_match(theirs));
            assert_eq!(found, (are_equal, are_equal), "{ours} and {theirs}");
        }
    }
}
