//! How every list is cut into pages.

use crate::{Code, Result, web::Fields};

const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 200;

/// A larger limit than is served is no error: `next` leads to the rest.
pub fn limit(query: &Fields) -> Result<usize> {
    match query.optional("limit")?.unwrap_or(DEFAULT_LIMIT) {
        0 => Err(Code::Invalid.because(format!("limit must be 1 to {MAX_LIMIT}."))),
        limit => Ok(limit.min(MAX_LIMIT)),
    }
}

/// For a list whose cursor counts the rows before.
pub fn offset(query: &Fields) -> Result<usize> {
    Ok(query.optional::<u32>("cursor")?.unwrap_or(0) as usize)
}

/// Takes rows that were read with one more than `limit`. Drops that one, and gives the cursor for the rest if there is any.
pub fn cut<Row, Cursor>(rows: &mut Vec<Row>, limit: usize, cursor: impl Fn(&Row) -> Cursor) -> Option<Cursor> {
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    rows.last().filter(|_| has_more).map(cursor)
}
