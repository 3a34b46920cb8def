//! Each command in its usual form.

use authority::{
    incident::{
        command::{Dispatched, Ending, Opening},
        credit::{Rival, Share},
        proposal::{AttestedFix, Execution, Fault, Fix, Param, Proposal, Risk, Step},
        verdict::{AlertSummary, Check, Comparison, Observation, OtherAlerts, Reading, Recovery, Series},
    },
    investigation::{
        board::{Cited, Claim, ClaimType, Confidence, Source},
        triage::Triage,
        update::{Audience, Status, Update},
    },
    memory::{Decision, Ruling},
    *,
};

use super::{FIRING, History, NEIGHBOUR, OPERATOR, UNCHANGED, WINDOW_SECONDS, person};

impl History {
    fn fix() -> Fix {
        let params = [("limit".to_owned(), Param::Integer(16))].into();
        Fix { target: "checkout".into(), version: Some("4.2.0".into()), action: "reduce_concurrency".into(), params }
    }

    pub fn recovery(&mut self) -> Recovery {
        let (title, query) = (self.seal("p99 latency, seconds"), self.seal("checkout_latency_p99_seconds"));
        let check = Check {
            name: "latency".into(),
            title,
            query,
            passes: Comparison::Below,
            threshold: "0.5".parse().unwrap(),
        };
        Recovery {
            settle_seconds: 30,
            window_seconds: WINDOW_SECONDS,
            step_seconds: 30,
            checks: vec![check],
            ..Recovery::default()
        }
    }

    pub fn step(&mut self) -> Step {
        let execution = Execution::Request { request: self.seal(r#"{"method":"POST"}"#), timeout_seconds: 10 };
        Step::new(Self::fix(), Some(Digest([1; 32])), self.seal(r#"{"title":"Reduce concurrency"}"#), execution)
    }

    pub fn proposal(&mut self) -> Proposal {
        Proposal {
            tenant: self.incident.tenant,
            incident: self.incident.id,
            epoch: self.incident.epoch,
            first: self.step(),
            then: vec![],
            risk: Risk::Low,
            approvers: 1,
            rationale: self.seal("The pool is saturated. Größe 𝄞 \u{2028} \"quoted\""),
            objection: None,
            amends: None,
            evidence: vec![],
            memory: None,
            recovery: self.recovery(),
            alerts: FIRING,
            expires_at: self.now.plus_seconds(900),
        }
    }

    pub fn propose(mut self, change: impl FnOnce(&mut Proposal, &mut Self)) -> Self {
        let mut proposal = self.proposal();
        change(&mut proposal, &mut self);
        self.play(Command::Propose(proposal.into()))
    }

    pub fn propose_manual(self) -> Self {
        self.propose(|proposal, history| {
            proposal.first.execution = Execution::Manual { steps: history.seal("Drain the pool.") }
        })
    }

    /// The usual proposal, which may recover up to an hour late.
    pub fn propose_patiently(self) -> Self {
        self.propose(|proposal, _| proposal.recovery.late_seconds = 3_600)
    }

    pub fn ending(&mut self, outcome: Dispatched) -> Ending {
        let detail = self.seal("The target answered.");
        Ending { attempt: self.attempt(), outcome, detail, exit_code: None, output: None }
    }

    pub fn finish(&mut self, outcome: Dispatched) -> Command {
        Command::FinishDispatch(self.ending(outcome))
    }

    /// Sends the step or undo that is next, which ends in this way.
    pub fn send(self, outcome: Dispatched) -> Self {
        let mut sent = self.then(&[Kind::StartDispatch]);
        let finish = sent.finish(outcome);
        sent.play(finish)
    }

    /// An observation whose samples really give `verdict`.
    pub fn observation(&mut self, verdict: Verdict) -> Observation {
        let after = match verdict {
            Verdict::Recovered => "0.21",
            Verdict::NotRecovered => "1.9",
            Verdict::Inconclusive => "NaN",
        };
        let series = Series {
            labels: self.seal(""),
            baseline: vec![Some("2.4".into()); 3],
            window: vec![Some(after.into()); 3],
            other: false,
        };
        let starts = self.incident.attempt.as_ref().and_then(Attempt::starts_on_time);
        Observation {
            id: [self.steps.len() as u8; 10].into(),
            attempt: self.attempt(),
            window_start: starts.map(|starts| *starts.end()).unwrap_or_default(),
            readings: vec![Reading { check: "latency".into(), partial: false, mixed: false, series: vec![series] }],
            alerts: FIRING,
            other_alerts: OtherAlerts::default(),
            shared_with: vec![],
            verdict,
            assess_by: self.now.plus_seconds(600),
        }
    }

    pub fn share(&mut self, kind: Rival) -> Share {
        let (service, incident, summary) = match kind {
            Rival::Fix => ("database", Some(NEIGHBOUR.into()), "fail_over"),
            Rival::Change => ("cart", None, "Deployed 7.1.0"),
            Rival::HeadStart => ("checkout", None, "Latency was already falling"),
        };
        Share { kind, service: service.into(), incident, at: self.steps[0].0.at, summary: self.seal(summary) }
    }

    pub(super) fn late_start(&self) -> Timestamp {
        let starts = self.incident.watched().and_then(Attempt::starts_on_time);
        starts.map(|starts| starts.end().plus_seconds(600)).unwrap_or_default()
    }

    /// The watched fix recovers ten minutes after its time was up.
    pub fn late_observation(&mut self) -> Observation {
        let attempt = self.incident.watched().map_or(self.attempt(), |attempt| attempt.digest);
        Observation { attempt, window_start: self.late_start(), ..self.observation(Verdict::Recovered) }
    }

    pub fn observe(mut self, verdict: Verdict) -> Self {
        let observation = self.observation(verdict);
        self.play(Command::Observe(observation))
    }

    /// A ruling on the newest memory.
    pub fn ruling(&mut self, decision: Decision) -> Command {
        let newest = self.incident.memories.last().map(|memory| (memory.id, memory.digest, memory.revision));
        let (memory, digest, revision) = newest.unwrap_or(([0; 10].into(), Digest([0; 32]), 1));
        Command::Review(Ruling { memory, digest, revision, reason: self.seal("I read the chart."), decision })
    }

    pub fn cite(&mut self, number: u8, source: Source) -> Cited {
        Cited {
            origin: matches!(source, Source::Fetched | Source::Reference).then(|| "logs".into()),
            id: EvidenceId::from([number; 10]).to_string(),
            source,
            content: self.seal("The pool is at its limit."),
        }
    }

    /// A likely cause that is not on the board yet, and that nothing keeps from being settled.
    pub fn claim(&mut self) -> Claim {
        Claim {
            id: [self.incident.board.claims.len() as u8 + 1; 10].into(),
            revision: 1,
            claim_type: ClaimType::Causal,
            confidence: Confidence::Likely,
            statement: self.seal("The deploy shrank the pool."),
            falsifying_test: self.seal("Latency stays high after a rollback."),
            evidence: vec![self.cite(1, Source::Telemetry)],
            against: vec![],
            deciding: vec![],
            third_party: None,
        }
    }

    pub fn hypothesise(mut self, change: impl FnOnce(&mut Claim, &mut Self)) -> Self {
        let mut claim = self.claim();
        change(&mut claim, &mut self);
        self.play(Command::Hypothesise(claim.into()))
    }

    /// The next revision of the newest claim.
    pub fn revision(&self, change: impl FnOnce(&mut Claim)) -> Command {
        let mut claim = self.incident.board.claims.last().unwrap().clone();
        claim.revision += 1;
        change(&mut claim);
        Command::Hypothesise(claim.into())
    }

    pub fn update(&mut self, status: Status) -> Command {
        Command::SendUpdate(Update { audience: Audience::Customers, status, text: self.seal("We are on it.") })
    }

    /// The command of this kind that fits the incident best.
    pub fn command(&mut self, kind: Kind) -> Command {
        let (attempt, reason) = (self.attempt(), self.seal("It is not needed."));
        let measured = self.incident.attempt.as_ref().and_then(|attempt| attempt.measured);
        let observation = measured.map_or([0; 10].into(), |measured| measured.id);
        let memory = [0xc0 + self.incident.memories.len() as u8; 10].into();
        let newest = self.incident.board.claims.last();
        let (claim, revision) = newest.map_or(([0; 10].into(), 1), |claim| (claim.id, claim.revision));
        match kind {
            Kind::Open => Command::Open(Opening {
                service: "checkout".into(),
                alert: self.seal("HighLatency"),
                scope: self.seal("{}"),
                title: self.seal("Checkout is slow"),
                severity: Severity::Critical,
                alerts: FIRING,
                recurrence_of: None,
            }),
            Kind::Claim => Command::Claim,
            Kind::Propose => Command::Propose(self.proposal().into()),
            Kind::Approve => Command::Approve { attempt },
            Kind::UseGrant => Command::UseGrant(self.grant_use(|_| {}).into()),
            Kind::Reject => Command::Reject { attempt, reason },
            Kind::Expire => Command::Expire { attempt },
            Kind::Void => Command::Void { attempt, reason: None },
            Kind::ApproveUndo => Command::ApproveUndo { attempt },
            Kind::StartDispatch => {
                let current = self.incident.attempt.as_ref();
                let request = current.and_then(Attempt::step).and_then(|step| step.execution.request());
                Command::StartDispatch { attempt, position: current.map_or(0, |current| current.position), request }
            }
            Kind::FinishDispatch => self.finish(Dispatched::Done),
            Kind::Attest => Command::Attest { attempt, output: None },
            Kind::ReportDispatch => Command::ReportDispatch(Ending { detail: reason, ..self.ending(Dispatched::Done) }),
            Kind::Note => Command::Note { text: self.seal("The vendor has confirmed it.") },
            Kind::AttestFix => {
                let fault = (self.format > Format::FIRST)
                    .then_some(Fault { began_at: Timestamp::default(), seen_until: self.now });
                let (steps, recovery) = (self.seal("Lowered it from a terminal."), self.recovery());
                Command::AttestFix(AttestedFix {
                    fix: Self::fix(),
                    steps,
                    acted_at: self.now,
                    recovery,
                    fault,
                    output: None,
                })
            }
            Kind::Abandon => Command::Abandon { attempt, reason },
            Kind::Observe => Command::Observe(self.observation(Verdict::Recovered)),
            Kind::ObserveLate => Command::ObserveLate(self.late_observation()),
            Kind::StopWaiting => Command::StopWaiting { attempt },
            Kind::FailToObserve => Command::FailToObserve { attempt, reason },
            Kind::Retry => Command::Retry { attempt },
            Kind::Reschedule => Command::Reschedule { attempt, window_start: self.now.plus_seconds(60) },
            Kind::Assess => Command::Assess {
                observation,
                classification: Verdict::Recovered,
                rationale: self.seal("Latency fell."),
                memory,
            },
            Kind::TimeOut => Command::TimeOut { observation, memory },
            Kind::Close => Command::Close { reason, alerts: FIRING, merged_into: None },
            Kind::SelfResolve => Command::SelfResolve {
                alerts: AlertSummary { firing: 0, stale: 0, resolved: 1, last_resolved_at: Some(self.now) },
            },
            Kind::TakeTools => Command::TakeTools,
            Kind::ReturnTools => Command::ReturnTools,
            Kind::Triage => Command::Triage(Triage {
                severity: Some(Severity::Critical),
                blast_radius: Some(vec!["checkout".into(), "cart".into()]),
                team: Some(self.seal("Payments")),
                ..UNCHANGED
            }),
            Kind::OverruleTriage => Command::OverruleTriage(Triage {
                was: Severity::Critical,
                severity: Some(Severity::Warning),
                ..UNCHANGED
            }),
            Kind::Hypothesise => Command::Hypothesise(self.claim().into()),
            Kind::Dismiss => Command::Dismiss { claim, revision, reason },
            Kind::SettleCause => Command::SettleCause { claim, revision },
            Kind::ReleaseFact => Command::ReleaseFact { fact: self.seal("Some orders are slow.") },
            Kind::SendUpdate => self.update(Status::Investigating),
            Kind::Certify => self.ruling(Decision::Certify {
                versions: Some("4.x".into()),
                expires_at: None,
                tie: None,
                vouches: false,
            }),
            Kind::Quarantine => self.ruling(Decision::Quarantine),
            Kind::RejectMemory => self.ruling(Decision::Reject),
            Kind::Revoke => self.ruling(Decision::Revoke),
            Kind::Supersede => self.ruling(Decision::Supersede { by: [0xee; 10].into() }),
            Kind::ExpireMemory => self.ruling(Decision::Expire),
            Kind::ReopenMemory => self.ruling(Decision::Reopen),
            Kind::Reopen => Command::Reopen,
            Kind::Refire => Command::Refire { alerts: FIRING },
            Kind::Regroup => Command::Regroup { with: Some(NEIGHBOUR.into()) },
            Kind::OverrideTurn => Command::OverrideTurn { attempt, incidents: vec![NEIGHBOUR.into()] },
            Kind::WithdrawApproval => Command::WithdrawApproval { attempt, person: person(OPERATOR) },
            Kind::Replace => Command::Replace { attempt },
            Kind::AdoptPolicy => self.adoption(crate::approvals::of(&[crate::approvals::TWO])),
            Kind::OverridePolicy => Command::OverridePolicy { attempt, reason: self.seal("Nobody else is awake.") },
            Kind::SignOff => {
                Command::SignOff { attempt: self.incident.open_overrides.keys().next().copied().unwrap_or(attempt) }
            }
            Kind::CorrectClock => Command::CorrectClock,
            Kind::HoldDispatch => Command::HoldDispatch { attempt },
        }
    }

    /// From a proposal to the start of its observation.
    pub fn run_a_fix(self) -> Self {
        self.then(&[Kind::Propose, Kind::Approve, Kind::StartDispatch, Kind::FinishDispatch])
    }

    /// The whole story: proposed, approved, run, recovered, assessed and certified.
    pub fn tell_the_story(self) -> Self {
        self.run_a_fix().then(&[Kind::Observe, Kind::Assess, Kind::Certify])
    }
}
