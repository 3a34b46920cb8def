//! Cleans structures. They repeat most of their strings, as the alerts of a group do, so each is searched only once.

use std::{borrow::Cow, collections::HashSet, mem};

use serde_json::Value;

use super::{Redactor, named};

/// Bounds the memory that a batch of all different strings takes.
const MOST_REMEMBERED: usize = 4_096;

pub struct Batch<'a> {
    redactor: &'a Redactor,
    /// Strings in which nothing was found.
    harmless: HashSet<String>,
}

impl Redactor {
    pub fn batch(&self) -> Batch<'_> {
        Batch { redactor: self, harmless: HashSet::new() }
    }
}

impl Batch<'_> {
    pub fn clean<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        if self.harmless.contains(text) {
            return text.into();
        }
        let (cleaned, holes) = self.redactor.clean_and_count(text);
        if holes == 0 && self.harmless.len() < MOST_REMEMBERED {
            self.harmless.insert(text.into());
        }
        cleaned
    }

    /// Every string in it, at any depth. That includes names, since a map can be keyed by a database's address.
    pub fn clean_json(&mut self, json: &mut Value) {
        match json {
            Value::String(text) => self.clean_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean_json(item)),
            Value::Object(members) => {
                // A list of variables gives each one's name beside its value.
                let variable = members.get("name").and_then(Value::as_str).map(String::from);
                let clean = |(mut name, mut member): (String, Value)| {
                    self.clean_member(variable.as_ref().filter(|_| name == "value").unwrap_or(&name), &mut member);
                    self.clean_in_place(&mut name);
                    (name, member)
                };
                *members = mem::take(members).into_iter().map(clean).collect();
            }
            _ => {}
        }
    }

    fn clean_in_place(&mut self, text: &mut String) {
        if let Cow::Owned(cleaned) = self.clean(text) {
            *text = cleaned;
        }
    }

    /// What is nested under a secret's name, as in `"password": {"old": …}`, is judged by that name too.
    fn clean_member(&mut self, name: &str, member: &mut Value) {
        let redactor = self.redactor;
        match member {
            Value::String(text) if redactor.is_named_secret(name, text) => *member = redactor.hole(named::LABEL).into(),
            Value::Number(number) if redactor.is_named_secret(name, &number.to_string()) => {
                *member = redactor.hole(named::LABEL).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean_member(name, item)),
            Value::Object(members) if redactor.is_named_secret(name, "") => {
                members.values_mut().for_each(|inner| self.clean_member(name, inner));
            }
            _ => self.clean_json(member),
        }
    }
}
