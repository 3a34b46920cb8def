//! A statement whose conditions depend on a filter. Each shape is a statement of its own, so that its plan can use the
//! index that was made for it.

use tokio_postgres::types::ToSql;

#[derive(Default)]
pub(super) struct Query<'a> {
    values: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
    conditions: Vec<String>,
}

impl<'a> Query<'a> {
    /// Gives the placeholder that stands for the value.
    pub fn bind(&mut self, value: impl ToSql + Send + Sync + 'a) -> String {
        self.values.push(Box::new(value));
        format!("${}", self.values.len())
    }

    pub fn require(&mut self, condition: &str) {
        self.conditions.push(format!("({condition})"));
    }

    /// Requires it only if there is a value, for which each `$?` stands.
    pub fn require_with(&mut self, condition: &str, value: Option<impl ToSql + Send + Sync + 'a>) {
        if let Some(value) = value {
            let placeholder = self.bind(value);
            self.require(&condition.replace("$?", &placeholder));
        }
    }

    pub fn conditions(&self) -> String {
        self.conditions.join(" and ")
    }

    pub fn values(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.values.iter().map(|value| &**value as _).collect()
    }
}
