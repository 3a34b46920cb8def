//! The files that an auditor is given for a period: its bundles, a checkpoint that closes them, two lists for
//! spreadsheets, and a statement of what they leave out.

use authority::{TenantId, log::Note};

use super::{Edition, actions, file_name, outcome, proven_bundle};
use crate::{
    Result,
    db::Db,
    model::{sheet, text},
    store::{
        ledger, receipts,
        receipts::{Filter, Listed, log},
    },
};

pub const INDEX: &str = "index.csv";
pub const CHECKPOINT: &str = "checkpoint";
/// How many receipts past its period an export takes in, to reach an action's receipt or a cosigned checkpoint.
const MOST_EXTRA: i32 = 100;

pub struct Export {
    tenant: TenantId,
    edition: Edition,
    /// Newest first.
    pub receipts: Vec<Listed>,
    pub actions: Vec<actions::Listed>,
    closing: Option<Note>,
    /// What it leaves out, a sentence each.
    pub not_covered: Vec<String>,
}

impl Export {
    /// `None` if it would hold more than `most` receipts.
    pub async fn plan(db: &Db, tenant: TenantId, filter: &Filter, edition: Edition, most: i64) -> Result<Option<Self>> {
        let receipts = receipts::list(db, tenant, filter, most.saturating_add(1)).await?;
        if receipts.len() as i64 > most {
            return Ok(None);
        }
        let actions = actions::list(db, tenant, filter, i64::MAX, edition == Edition::Full).await?;
        let mut export = Self { tenant, edition, receipts, actions, closing: None, not_covered: Vec::new() };
        if !filter.is_selective() {
            export.close(db).await?;
        }
        export.not_covered = export.omissions(db, filter).await?;
        Ok(Some(export))
    }

    /// Makes its receipts an unbroken run that ends at a checkpoint.
    async fn close(&mut self, db: &Db) -> Result<()> {
        let needed = || self.actions.iter().filter_map(|listed| listed.place.receipt);
        let Some(first) = self.receipts.last().map(|oldest| oldest.number).or(needed().min()) else { return Ok(()) };
        let end = self.receipts.first().map_or(first, |newest| newest.number);
        let end = needed().filter(|number| *number <= end + MOST_EXTRA).fold(end, i32::max);
        self.closing = log::best_cosigned(db, self.tenant, end, end + MOST_EXTRA).await?.map(log::Cosigned::into_note);
        let last = self.closing.as_ref().map_or(end.into(), |note| note.checkpoint.size as i64);
        let up_to_last = Filter { below: Some(last + 1), ..Filter::default() };
        self.receipts = receipts::list(db, self.tenant, &up_to_last, last - i64::from(first) + 1).await?;
        Ok(())
    }

    async fn omissions(&self, db: &Db, filter: &Filter) -> Result<Vec<String>> {
        let mut sentences = Vec::new();
        if filter.is_selective() {
            sentences.push("This is a selection. Each receipt verifies, but an audit will find others missing.".into());
        }
        let is_here = |number: i32| self.receipts.binary_search_by(|listed| number.cmp(&listed.number)).is_ok();
        for actions::Listed { place, action } in self.actions.iter().filter(|it| !it.place.receipt.is_some_and(is_here))
        {
            let why = place
                .receipt
                .map_or("its receipt has not been signed yet".into(), |it| format!("it is in receipt {it}"));
            sentences
                .push(format!("No receipt here covers {} at {} on {}: {why}.", action.what, action.at, place.incident));
        }
        let unsigned = ledger::tenants_chain(db, self.tenant).await?.last
            - receipts::latest_of_tenant(db, self.tenant).await?.map_or(0, |receipt| receipt.events);
        if unsigned > 0 {
            sentences
                .push(format!("The team's own ledger has {} with no receipt yet.", text::count(unsigned, "change")));
        }
        let is_cosigned = self.closing.as_ref().is_some_and(|note| note.signatures.len() > 1);
        if !is_cosigned && !filter.is_selective() && !self.receipts.is_empty() {
            sentences.push("No witness has cosigned that the log ended here, so that is the server's word.".into());
        }
        sentences.extend(actions::unlisted(db, self.tenant, filter).await?);
        Ok(sentences)
    }

    /// Hands each file to `keep`, one at a time.
    pub async fn write(&self, db: &Db, mut keep: impl FnMut(&str, Vec<u8>) -> Result<()>) -> Result<()> {
        for listed in self.receipts.iter().rev() {
            let bundle = proven_bundle(db, &receipts::get(db, self.tenant, listed.number).await?, self.edition).await?;
            keep(&file_name(listed.number, listed.incident), bundle.to_zip())?;
        }
        if let Some(note) = &self.closing {
            keep(CHECKPOINT, note.to_string().into())?;
        }
        keep("actions.csv", actions::csv(&self.actions))?;
        let lines: String = self.not_covered.iter().map(|sentence| text::one_line(sentence) + "\n").collect();
        keep("not-covered.txt", lines.into())?;
        keep(INDEX, self.index())
    }

    fn index(&self) -> Vec<u8> {
        let headings = [
            "number",
            "file",
            "issued_at",
            "incident",
            "service",
            "title",
            "events",
            "digest",
            "previous",
            "successor",
            "outcome",
        ];
        let row = |listed: &Listed| {
            [
                listed.number.to_string(),
                file_name(listed.number, listed.incident),
                listed.issued_at.to_string(),
                sheet::cell(listed.incident),
                listed.service.clone(),
                sheet::cell(Some(&listed.title).filter(|_| self.edition == Edition::Full)),
                listed.events.to_string(),
                // With a prefix, no spreadsheet takes a digest for a number.
                format!("sha256:{}", listed.digest),
                sheet::cell(listed.previous.map(|digest| format!("sha256:{digest}"))),
                sheet::cell(listed.successor),
                outcome::of(listed),
            ]
        };
        sheet::write(headings, self.receipts.iter().rev().map(row))
    }
}
