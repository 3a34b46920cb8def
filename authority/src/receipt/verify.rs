//! Checks a bundle: its signature, its place in the log, its files, and then its whole history.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Bundle, Code, Failure, GrantUse, Manifest, Report, Requirement, Start, Statements, Step, Texts, Trust, actions,
    bundle::{DISCLOSURES, EVENTS, INDEX, Index, POLICY_FILE, RECEIPT, START, evidence_path},
    decisions::check_pins,
    failure::parse,
    logged::Logged,
    remarks, replay,
    report::Content,
    story, tenant,
};
use crate::{
    Assurance, Command, Digest, Disclosure, Event, Head, IncidentId, Kind, Rules, Sealed,
    ledger::{canonical, canonical::Label},
};

pub fn verify(bundle: &Bundle, trust: &Trust, require: Requirement) -> Result<Report, Failure> {
    let (manifest, key) = Manifest::open(bundle.file(RECEIPT)?, trust)?;
    let logged = Logged::of(bundle, &manifest, trust)?;
    // A key that is listed twice must be valid by every listing.
    let mut listings = trust.keys.iter().filter(|listed| listed.x == key.x);
    if !listings.all(|key| key.vouches_for(manifest.issued_at, logged.witnessed_at)) {
        return Err(Code::KeyNotValid.because(match key.leaked_at {
            Some(time) => format!("The signing key leaked at {time}, and no quorum saw this receipt before that."),
            None => "The signing key is revoked, or was not valid when the receipt was issued.".into(),
        }));
    }

    let check = Check { bundle, index: check_files(bundle, &manifest)?, manifest: &manifest, trust };
    let content = match manifest.incident {
        Some(incident) => check.incident(incident, require)?,
        None => check.tenant(require)?,
    };
    Ok(Report::new(manifest, key, logged, content, trust))
}

/// A bundle whose files are known to be the signed ones.
struct Check<'a> {
    bundle: &'a Bundle,
    index: Index,
    manifest: &'a Manifest,
    trust: &'a Trust,
}

impl Check<'_> {
    fn incident(&self, id: IncidentId, require: Requirement) -> Result<Content, Failure> {
        let &Self { bundle, manifest, trust, .. } = self;
        check_policy(self.file(POLICY_FILE)?, manifest.format.rules().expect("its format was found to be known"))?;
        let mut steps = Vec::new();
        let keep = |step: Step| {
            step.backing().0.signature.iter().try_for_each(|signature| check_pins(signature, trust))?;
            steps.push(step);
            Ok(())
        };
        let incident = replay(manifest.tenant, id, self.lines()?, |event| self.evidence(event), keep)?;
        if incident.state.is_final() == manifest.open {
            return Err(
                Code::Incomplete.because(format!("The ledger stops in {}, unlike its manifest.", incident.state))
            );
        }
        self.check_end(incident.head, steps.len())?;

        let wanted = steps.iter().flat_map(|step| commitments(&(&step.event, &step.command))).collect();
        let texts = open_disclosures(bundle, &wanted)?;
        check_scope(&steps, &texts)?;

        // This comes last, so that nobody is advised to allow clicks on a receipt that is also forged.
        let mut statements = Statements::default();
        for step in &steps {
            if let (decision, true) = step.backing() {
                statements.add(decision, trust, require).map_err(|failure| failure.at_event(step.event.seq))?;
            }
        }
        Ok(Content {
            state: Some(incident.state),
            redacted: steps.iter().flat_map(own_commitments).any(|sealed| !texts.contains_key(&sealed)),
            statements,
            grant_uses: grant_uses(&steps),
            remarks: remarks::all(&steps),
            story: story::tell(&steps, &texts, trust),
            actions: actions(steps.iter().map(|step| (&step.event, &step.command)), &texts),
            bounds: None,
        })
    }

    fn tenant(&self, require: Requirement) -> Result<Content, Failure> {
        let &Self { bundle, manifest, trust, .. } = self;
        let start: Start = parse(START, self.file(START)?)?;
        if start.head.seq == 0 && start != Start::default() {
            return Err(Code::BrokenChain.because("It has people or tokens before the tenant's first event."));
        }
        let (mut end, mut changes) = (start.clone(), Vec::new());
        for line in self.lines()? {
            let seq = end.head.seq.saturating_add(1);
            let replayed =
                end.replay(manifest.tenant, line, |event| self.evidence(event)).and_then(|(event, change)| {
                    event.signature.iter().try_for_each(|signature| check_pins(signature, trust))?;
                    Ok((event, change))
                });
            changes.push(replayed.map_err(|failure| failure.at_event(seq))?);
        }
        if manifest.open || manifest.supersedes.is_some() {
            return Err(Code::Incomplete.because("A tenant's receipt is never open, and succeeds no other."));
        }
        self.check_end(end.head, changes.len())?;

        let wanted: BTreeSet<_> = changes.iter().flat_map(commitments).collect();
        let texts = open_disclosures(bundle, &wanted)?;
        let mut statements = Statements::default();
        for (event, _) in changes.iter().filter(|(event, _)| event.actor.role.is_human()) {
            // Someone must add the first person, and pair the first device, before there is anything to sign with.
            let is_console = event.assurance == Some(Assurance::Console);
            let require = if is_console { Requirement::Click } else { require.min(Requirement::Console) };
            statements.add(event, trust, require).map_err(|failure| failure.at_event(event.seq))?;
        }
        Ok(Content {
            state: None,
            redacted: wanted.len() > texts.len(),
            statements,
            grant_uses: Vec::new(),
            remarks: changes.iter().filter_map(|(event, change)| remarks::on_change(event, change)).collect(),
            story: tenant::tell(&changes, &texts, trust),
            actions: Vec::new(),
            bounds: Some([start, end].map(|bound| (bound.head.seq, Digest::of(Label::File, &bound)))),
        })
    }

    fn file(&self, path: &str) -> Result<&[u8], Failure> {
        Code::MissingFile.unless(self.index.files.contains_key(path), format!("The index does not list {path}."))?;
        self.bundle.file(path)
    }

    fn lines(&self) -> Result<impl Iterator<Item = &[u8]>, Failure> {
        let ledger = self.file(EVENTS)?.strip_suffix(b"\n");
        let ledger = ledger.ok_or_else(|| Code::Malformed.because("events.ndjson does not end in a line feed."))?;
        Ok(ledger.split(|byte| *byte == b'\n'))
    }

    fn evidence(&self, event: &Event) -> Result<&[u8], Failure> {
        self.file(&evidence_path(event.seq as usize, &event.kind))
    }

    fn check_end(&self, head: Head, count: usize) -> Result<(), Failure> {
        let manifest = self.manifest;
        let whole = (head.seq, head.hash) == (manifest.events, Some(manifest.head))
            && head.at <= manifest.issued_at
            && head.format <= manifest.format;
        Code::Incomplete.unless(whole, "The ledger does not end where the signed manifest says.")?;
        // Every event's evidence is in the index by now, so counting finds anything else.
        Code::SurplusFile
            .unless(self.index.files.len() == count + 2, "The index lists a file that no event accounts for.")
    }
}

/// One for each step that a grant approved.
fn grant_uses(steps: &[Step]) -> Vec<GrantUse> {
    let (mut uses, mut count) = (Vec::new(), 1);
    for Step { event, command, .. } in steps {
        if let Command::Propose(proposal) = command {
            count = proposal.step_count();
        } else if let Command::UseGrant(used) = command {
            let numbers = used.number - (count - 1)..=used.number;
            uses.extend(numbers.map(|number| GrantUse { grant: used.object.grant.id, number, seq: event.seq }));
        }
    }
    uses
}

/// The incident's scope is sealed, so only a bundle that discloses it can show that a grant was used elsewhere, or
/// that another environment's rules were applied.
fn check_scope(steps: &[Step], texts: &Texts) -> Result<(), Failure> {
    let Some(Step { command: Command::Open(opening), .. }) = steps.first() else { return Ok(()) };
    let Some(disclosed) = texts.get(&opening.scope) else { return Ok(()) };
    let labels = serde_json::from_str::<BTreeMap<String, String>>(disclosed);
    for Step { event, command, .. } in steps {
        if let Command::UseGrant(used) = command
            && let Some(scope) = &used.object.grant.scope
            && !labels.as_ref().is_ok_and(|labels| scope.covers(labels))
        {
            return Err(Code::OutsideGrant
                .because("The grant does not hold in this incident's scope.")
                .at_event(event.seq));
        }
    }
    let env = labels.unwrap_or_default().remove("env").unwrap_or_default();
    let is_another = |named: &str| !named.is_empty() && named != env;
    match steps.iter().find(|step| matches!(&step.command, Command::AdoptPolicy(adoption) if is_another(&adoption.env)))
    {
        Some(step) => Err(Code::BindingMismatch.because("It names another environment.").at_event(step.event.seq)),
        None => Ok(()),
    }
}

fn check_files(bundle: &Bundle, manifest: &Manifest) -> Result<Index, Failure> {
    Code::FileMismatch
        .unless(bundle.index_digest()? == manifest.index, "index.json is not the one that was signed.")?;
    let index: Index = parse(INDEX, bundle.file(INDEX)?)?;
    for (path, digest) in &index.files {
        let intact = Digest::of_bytes(Label::File, bundle.file(path)?) == *digest;
        Code::FileMismatch.unless(intact, format!("{path} was changed after signing."))?;
    }
    for path in bundle.files.keys() {
        let is_unsigned = path == RECEIPT || path == INDEX || path.starts_with(DISCLOSURES) || Bundle::is_proof(path);
        let expected = index.files.contains_key(path) || is_unsigned;
        Code::SurplusFile.unless(expected, format!("{path} is not part of this receipt."))?;
    }
    Ok(index)
}

/// The history is replayed against the built-in table whatever the bundle says. A laxer table
/// still fails, as it shows a server that would have allowed more.
fn check_policy(bytes: &[u8], rules: Rules) -> Result<(), Failure> {
    #[derive(Serialize, Deserialize)]
    struct Table {
        rules: Vec<Row>,
    }
    #[derive(Serialize, Deserialize)]
    struct Row {
        event: String,
        states: Vec<String>,
        roles: Vec<String>,
        statement: String,
        tool: Option<String>,
    }

    for row in parse::<Table>(POLICY_FILE, bytes)?.rules {
        let unknown =
            || Code::UnsupportedEvent.because(format!("The policy has {:?}. Use a newer verifier.", row.event));
        let rule = row.event.parse::<Kind>().ok().and_then(|kind| rules.of(kind)).ok_or_else(unknown)?;
        let strict = row.states.iter().all(|state| state.parse().is_ok_and(|state| rule.states.contains(&state)))
            && row.roles.iter().all(|role| role.parse().is_ok_and(|role| rule.roles.contains(&role)))
            && row.statement == rule.statement.as_str()
            && row.tool.as_deref() == rule.tool.map(|tool| tool.as_str());
        Code::LaxPolicy.unless(strict, format!("The server's rule for {} allows more than it should.", row.event))?;
    }
    Ok(())
}

fn open_disclosures(bundle: &Bundle, wanted: &BTreeSet<Sealed>) -> Result<Texts, Failure> {
    let files = bundle.files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(DISCLOSURES)?, bytes)));
    files
        .map(|(name, bytes)| {
            let sealed = Sealed(Digest::of_bytes(Label::Text, bytes));
            let opens = name == format!("{}.json", sealed.0) && wanted.contains(&sealed);
            // Anyone can add a file here, so only one that was committed to is parsed.
            match opens.then(|| canonical::parse::<Disclosure>(bytes)) {
                Some(Ok(disclosure)) => Ok((sealed, disclosure.value)),
                _ => {
                    Err(Code::BadDisclosure.because(format!("{DISCLOSURES}{name} is not text that was committed to.")))
                }
            }
        })
        .collect()
}

fn commitments(value: &impl Serialize) -> Vec<Sealed> {
    Sealed::all_in(&serde_json::to_value(value).unwrap_or_default())
}

/// A citation's text belongs to another incident, so even a full bundle lacks it.
fn own_commitments(step: &Step) -> Vec<Sealed> {
    let mut command = step.command.clone();
    if let Command::Propose(proposal) = &mut command {
        proposal.memory = None;
    }
    commitments(&(&step.event, command))
}
