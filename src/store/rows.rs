//! Several rows in one statement, sent as an array for each column.

use std::error::Error as StdError;

use anyhow::anyhow;
use bytes::BytesMut;
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};

use super::pipeline::Params;
use crate::Result;

/// A query for the rows in the parameters, numbered by `ordinality`. Each of `columns` is a name and a type.
///
/// Its limit cuts nothing. It makes Postgres expect a single row, so that it goes by indexes and keeps the plan.
/// Otherwise it would plan afresh for each length of array.
pub fn rows(columns: &[&str]) -> String {
    let (names, arrays): (Vec<_>, Vec<_>) = (columns.iter().zip(1..))
        .map(|(column, number)| {
            let (name, kind) = column.split_once(' ').expect("a column has a type");
            (name, format!("${number}::{kind}[]"))
        })
        .unzip();
    let (names, arrays) = (names.join(", "), arrays.join(", "));
    format!("select * from unnest({arrays}) with ordinality as given ({names}) limit cardinality($1)")
}

/// The parameters for [`rows`], gathered a row at a time.
#[derive(Default)]
pub struct Columns(Vec<Vec<Encoded>>);

impl Columns {
    pub fn add(&mut self, row: Params<'_>, arrays: &[Type]) -> Result<()> {
        let row = row.iter().zip(arrays).map(|(value, array)| Encoded::new(*value, array));
        let row = row.collect::<Result<Vec<_>>>()?;
        self.0.resize_with(row.len(), Vec::new);
        self.0.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        Ok(())
    }

    pub fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.0.iter().map(|column| column as _).collect()
    }
}

/// A value as it goes on the wire, so that it can outlive what it came from.
#[derive(Debug)]
struct Encoded(Option<BytesMut>);

impl Encoded {
    fn new(value: &(dyn ToSql + Sync), array: &Type) -> Result<Self> {
        let Kind::Array(element) = array.kind() else { return Err(anyhow!("{array} is no array").into()) };
        let mut bytes = BytesMut::new();
        let is_null = value.to_sql_checked(element, &mut bytes).map_err(|error| anyhow!(error))?;
        Ok(Self(matches!(is_null, IsNull::No).then_some(bytes)))
    }
}

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn StdError + Send + Sync>> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
