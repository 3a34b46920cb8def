//! Checks many receipts of one tenant against each other, and against checkpoints of its log.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Action, Bundle, Code, Failure, Manifest, Remark, Report, Requirement, Trust, bundle::RECEIPT, logged, verify,
};
use crate::{
    Digest, IncidentId, Timestamp,
    log::{
        Checkpoint, Note,
        tree::{self, Frontier},
    },
};

/// Takes the bundles one at a time, so that it never holds more than one.
pub struct Auditor<'a> {
    trust: &'a Trust,
    require: Requirement,
    must_be_witnessed: bool,
    receipts: BTreeMap<u32, Checked>,
    /// The highest number in the folder, which leaves out a receipt that the auditor kept.
    last: u32,
    findings: Vec<Failure>,
}

struct Checked {
    report: Report,
    leaf: Digest,
    /// The digest of each event, to compare a successor's history with.
    events: Vec<Digest>,
}

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    /// The first and last numbers of the receipts that verified.
    pub numbers: Option<(u32, u32)>,
    pub verified: usize,
    pub findings: Vec<Failure>,
    pub complete: Option<Completeness>,
    /// Pairs of a receipt's number and its successor's.
    pub succeeded: Vec<(u32, u32)>,
    /// These come from the newest receipt of each incident, and from the tenant's receipts.
    pub remarks: Vec<Of<Remark>>,
    pub actions: Vec<Of<Action>>,
}

/// The folder ends where the log did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Completeness {
    pub size: u64,
    /// The latest time at which a quorum had seen no later receipt. With none, it is the server's word.
    pub witnessed_at: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Of<T> {
    pub receipt: u32,
    pub incident: Option<IncidentId>,
    #[serde(flatten)]
    pub item: T,
}

impl<'a> Auditor<'a> {
    pub fn new(trust: &'a Trust, require: Requirement, must_be_witnessed: bool) -> Self {
        Self { trust, require, must_be_witnessed, receipts: BTreeMap::new(), last: 0, findings: Vec::new() }
    }

    /// A bundle of the folder. Findings about it carry this name.
    pub fn add(&mut self, name: &str, bundle: Result<Bundle, Failure>) {
        self.last = self.take(name, bundle, self.must_be_witnessed).unwrap_or(0).max(self.last);
    }

    /// A bundle from an earlier audit. The folder must reach it, and follow from it.
    pub fn add_kept(&mut self, name: &str, bundle: Result<Bundle, Failure>) {
        self.take(name, bundle, false);
    }

    fn take(&mut self, name: &str, bundle: Result<Bundle, Failure>, must_be_witnessed: bool) -> Option<u32> {
        let checked = bundle.and_then(|bundle| self.check(&bundle, must_be_witnessed));
        let checked =
            checked.map_err(|Failure { code, message }| self.find(code, format!("{name}: {message}"))).ok()?;
        let (number, leaf) = (checked.report.manifest.number, checked.leaf);
        // Of two copies, the later is kept: the folder's has its proofs, where a kept one may not.
        if self.receipts.get(&number).is_some_and(|first| first.leaf != leaf) {
            self.find(Code::ReceiptRewritten, format!("There are two different receipts numbered {number}."));
            return None;
        }
        self.receipts.insert(number, checked);
        Some(number)
    }

    fn check(&self, bundle: &Bundle, must_be_witnessed: bool) -> Result<Checked, Failure> {
        let report = verify(bundle, self.trust, self.require)?;
        if self.manifests().next().is_some_and(|first| first.tenant != report.manifest.tenant) {
            return Err(Code::OtherTenant.because("It is another tenant's. Audit one tenant at a time."));
        }
        if must_be_witnessed {
            report.require_witnessed()?;
        }
        let report = Report { story: Vec::new(), ..report };
        Ok(Checked { report, leaf: tree::leaf(bundle.file(RECEIPT)?), events: bundle.event_digests() })
    }

    /// `closing` is the checkpoint that came with the folder, and `own` one that the auditor got from elsewhere.
    pub fn finish(mut self, closing: Option<&str>, own: Option<&str>) -> Audit {
        if let Some(&kept) = self.receipts.keys().next_back().filter(|number| **number > self.last) {
            let last = self.last;
            self.find(
                Code::ReceiptMissing,
                format!("The folder ends at receipt {last}, before receipt {kept}, which you kept."),
            );
        }
        let (succeeded, forks) = self.successions();
        let found = [self.gaps(), forks, self.breaks_in_the_tenants_chain(), self.overdrawn_grants()].concat();
        self.findings.extend(found);
        let complete = self.compare_with_log(closing, own).unwrap_or_else(|failure| {
            self.findings.push(failure);
            None
        });

        let numbers = self.receipts.keys().next().copied().zip(self.receipts.keys().next_back().copied());
        let mut audit =
            Audit { numbers, verified: self.receipts.len(), findings: self.findings, complete, ..Audit::default() };
        for (receipt, Checked { report, .. }) in self.receipts.into_iter().filter(|(it, _)| !succeeded.contains_key(it))
        {
            let incident = report.manifest.incident;
            audit.remarks.extend(report.remarks.into_iter().map(|item| Of { receipt, incident, item }));
            audit.actions.extend(report.actions.into_iter().map(|item| Of { receipt, incident, item }));
        }
        audit.actions.sort_by_key(|action| action.item.at);
        Audit { succeeded: succeeded.into_iter().collect(), ..audit }
    }

    fn find(&mut self, code: Code, message: String) {
        self.findings.push(code.because(message));
    }

    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.receipts.values().map(|checked| &checked.report.manifest)
    }

    fn gaps(&self) -> Vec<Failure> {
        let fault = |(before, next): (&Manifest, &Manifest)| match next.number - before.number {
            1 if next.previous == Some(before.digest()) => None,
            1 => Some(Code::ReceiptRewritten.because(format!(
                "Receipt {} follows another receipt {} than the one here.",
                next.number, before.number
            ))),
            _ => Some(Code::ReceiptMissing.because(missing(before.number.into(), (next.number - 1).into()))),
        };
        self.manifests().zip(self.manifests().skip(1)).filter_map(fault).collect()
    }

    /// Each receipt's successor, and those that change their incident's history.
    fn successions(&self) -> (BTreeMap<u32, u32>, Vec<Failure>) {
        let (mut latest_of, mut succeeded, mut found) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (position, (&number, later)) in self.receipts.iter().enumerate() {
            let Some(incident) = later.report.manifest.incident else { continue };
            let Some((its_position, earlier)) = latest_of.insert(incident, (position, later)) else { continue };
            let before = &earlier.report.manifest;
            succeeded.insert(before.number, number);
            // Where receipts between the two are missing, it may rightly name one of those.
            let has_gap = position - its_position < (number - before.number) as usize;
            let names_it = later.report.manifest.supersedes.is_some_and(|named| has_gap || named == before.digest());
            if !names_it || !later.events.starts_with(&earlier.events) {
                found.push(Code::ReceiptRewritten.because(format!(
                    "Receipt {number} tells another history of its incident than receipt {}.",
                    before.number
                )));
            }
        }
        (succeeded, found)
    }

    fn breaks_in_the_tenants_chain(&self) -> Vec<Failure> {
        // Before receipt 1, the chain stood at its beginning.
        let mut ended = self.receipts.contains_key(&1).then_some(None);
        let mut found = Vec::new();
        for (&number, checked) in &self.receipts {
            if number > 1 && !self.receipts.contains_key(&(number - 1)) {
                ended = None;
            }
            let Some([start, end]) = checked.report.bounds else { continue };
            if ended.replace(Some(end)).is_some_and(|ended| ended.map_or(start.0 > 0, |ended| ended != start)) {
                found.push(Code::ReceiptRewritten.because(format!(
                    "Receipt {number} does not take up the tenant's own ledger where the receipts before it left off."
                )));
            }
        }
        found
    }

    /// A successor repeats its incident's uses, so a use is known by the event that spent it.
    fn overdrawn_grants(&self) -> Vec<Failure> {
        let mut spent = BTreeMap::<_, BTreeSet<_>>::new();
        for Checked { report, .. } in self.receipts.values() {
            for (incident, used) in report.grant_uses.iter().filter_map(|used| Some((report.manifest.incident?, used)))
            {
                spent.entry((used.grant, used.number)).or_default().insert(format!("event {} of {incident}", used.seq));
            }
        }
        let overdrawn = spent.into_iter().filter(|(_, places)| places.len() > 1).map(|((grant, number), places)| {
            let places = Vec::from_iter(places).join(", ");
            Code::GrantOverdrawn.because(format!("Use {number} of grant {grant} was spent more than once: {places}."))
        });
        overdrawn.collect()
    }

    fn compare_with_log(&self, closing: Option<&str>, own: Option<&str>) -> Result<Option<Completeness>, Failure> {
        let Some(tenant) = self.manifests().next().map(|first| first.tenant) else { return Ok(None) };
        let read = |text: &str| {
            let note: Note =
                text.parse().map_err(|fault| Code::BadProof.because(format!("In a checkpoint: {fault}.")))?;
            let latest = BTreeMap::from_iter(BTreeSet::from_iter(logged::cosignatures(&note, tenant, self.trust)?));
            let time = logged::of_quorum(latest.into_values().collect(), self.trust, |a, b| b.cmp(a));
            Ok::<_, Failure>((note.checkpoint, time))
        };
        let (closing, own) = (closing.map(read).transpose()?, own.map(read).transpose()?);
        let given = || closing.iter().chain(&own);
        let proven = || self.receipts.values().flat_map(|it| &it.report.proofs).map(|proof| &proof.note.checkpoint);

        // With no checkpoint of its own, a folder must reach the largest that any of its proofs has.
        let implied = proven().filter(|_| closing.is_none());
        let (last, size) = (self.last.into(), given().map(|(it, _)| it).chain(implied).map(|it| it.size).max());
        if let Some(size) = size.filter(|size| *size > last) {
            return Err(Code::ReceiptMissing.because(format!("{} The log has {size}.", missing(last, size))));
        }
        let roots = self.roots();
        let disagrees = |it: &&Checkpoint| roots.get(&it.size).is_some_and(|root| *root != it.root);
        if let Some(Checkpoint { size, .. }) = given().map(|(it, _)| it).chain(proven()).find(disagrees) {
            return Err(Code::LogForked.because(format!(
                "The server signed a log of {size} receipts that is not made of these. It has told two histories."
            )));
        }
        if let Some((Checkpoint { size, .. }, _)) = own.as_ref().filter(|(own, _)| !roots.contains_key(&own.size)) {
            return Err(Code::ReceiptMissing
                .because(format!("The folder cannot be followed back to your checkpoint, at receipt {size}.")));
        }

        let at_the_end = given().filter(|(it, _)| it.size == last && roots.contains_key(&last));
        let complete =
            at_the_end.map(|(_, time)| *time).max().map(|witnessed_at| Completeness { size: last, witnessed_at });
        if self.must_be_witnessed && complete.is_none_or(|complete| complete.witnessed_at.is_none()) {
            return Err(
                Code::NotWitnessed.because(format!("No quorum has cosigned that the log ended at receipt {last}."))
            );
        }
        Ok(complete)
    }

    /// The root of the log at each size that these receipts determine. The first proof supplies all that came earlier.
    fn roots(&self) -> BTreeMap<u64, Digest> {
        let frontier_before = |(&number, checked): (&u32, &Checked)| match checked.report.proofs.first() {
            Some(proof) => Some(Frontier::before(proof.index, proof.note.checkpoint.size, &proof.path)),
            None => (number == 1).then(Frontier::default),
        };
        let Some(mut frontier) = self.receipts.iter().find_map(frontier_before) else { return BTreeMap::new() };
        let mut roots = BTreeMap::from([(frontier.size, frontier.root())]);
        while let Some(next) = u32::try_from(frontier.size + 1).ok().and_then(|number| self.receipts.get(&number)) {
            frontier.push(next.leaf);
            roots.insert(frontier.size, frontier.root());
        }
        roots
    }
}

/// Says that the receipts after `had`, up to `last`, are missing.
fn missing(had: u64, last: u64) -> String {
    match had + 1 {
        first if first == last => format!("Receipt {first} is missing."),
        first => format!("Receipts {first} to {last} are missing."),
    }
}
