//! The search box above a page's list, and the links below it.

use crate::{Result, web::Fields};

pub struct Pager<'a> {
    query: &'a Fields,
    pub skip: usize,
    size: usize,
    has_more: bool,
}

impl<'a> Pager<'a> {
    pub fn new(query: &'a Fields, size: usize) -> Result<Self> {
        Ok(Self { query, skip: query.optional::<u32>("skip")?.unwrap_or(0) as usize, size, has_more: false })
    }

    pub fn search(&self) -> &'a str {
        self.query.get("q").unwrap_or_default()
    }

    /// How many rows to read: one more than are shown.
    pub fn limit(&self) -> usize {
        self.size + 1
    }

    /// Takes rows that were read with [`Self::skip`] and [`Self::limit`].
    pub fn cut<Row>(&mut self, mut rows: Vec<Row>) -> Vec<Row> {
        self.has_more = rows.len() > self.size;
        rows.truncate(self.size);
        rows
    }

    /// Takes a whole list, and gives this page of those whose words hold each word of the search.
    pub fn pick<Row>(&mut self, all: impl IntoIterator<Item = Row>, words: impl Fn(&Row) -> String) -> Vec<Row> {
        let wanted = self.search().to_lowercase();
        let matches = |row: &Row| {
            let words = words(row).to_lowercase();
            wanted.split_whitespace().all(|word| words.contains(word))
        };
        self.cut(all.into_iter().filter(matches).skip(self.skip).take(self.limit()).collect())
    }

    pub fn previous(&self) -> Option<String> {
        (self.skip > 0).then(|| self.query.link_with("skip", self.skip.saturating_sub(self.size)))
    }

    pub fn next(&self) -> Option<String> {
        self.has_more.then(|| self.query.link_with("skip", self.skip + self.size))
    }
}
