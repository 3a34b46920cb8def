//! Ranks the services that may have caused a fault. Each series is compared with the time before (`departure`,
//! `presence`, `findings`). Each service's findings, its log shifts and what its callers saw (`calls`) are added up
//! (`symptoms`), and blame then moves along the call graph (`blame`). `docs/suspects.md` explains the method.

mod blame;
mod calls;
mod departure;
mod findings;
mod grain;
mod graph;
mod names;
mod presence;
mod reason;
mod survey;
mod symptoms;

use blame::Blame;
use graph::Graph;
pub use reason::Reason;
use survey::Survey;
use symptoms::Symptoms;

use crate::metrics::{Point, seconds};

/// What each circumstance multiplies a score by. It decides between services that moved alike, and cannot lift one
/// that barely moved.
const CIRCUMSTANCE: f64 = 1.5;
/// A change is just before an onset when it is at most this long before it.
const CHANGE_LEAD_SECONDS: f64 = 1800.0;
/// Two times that are closer than this many steps may be in either order, since a sample lags what it measures.
const TIMING_STEPS: f64 = 2.0;
/// Past this many suspects, only services that stand out are listed.
const SHORT_LIST: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Service {
    pub name: String,
    pub series: Vec<Series>,
    /// The names of the services that it calls.
    pub calls: Vec<String>,
    /// When it was deployed or changed, in Unix seconds.
    pub changes: Vec<i64>,
    pub log_shifts: Vec<LogShift>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    /// What is measured. Any labels follow the name in braces, as in `rate(jobs_total){queue="mail"}`.
    pub metric: String,
    pub before: Vec<Point>,
    pub during: Vec<Point>,
}

/// A log pattern that is new or has grown.
#[derive(Clone, Copy, Debug)]
pub struct LogShift {
    pub first_at: i64,
    pub lines: u64,
    pub is_new: bool,
    pub is_severe: bool,
}

#[derive(Clone, Debug)]
pub struct Alert {
    pub service: String,
    /// The metric that the alert watches, spelled as in [`Series::metric`] and without labels.
    pub metric: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    /// An index into the services that were ranked.
    pub service: usize,
    /// It orders the suspects of one ranking, and is not a probability.
    pub score: f64,
    /// Strongest first. There are none when only its logs, its callers or its place in the call graph point to it.
    pub shifts: Vec<Shift>,
    pub complaint: Option<Complaint>,
    pub reasons: Vec<Reason>,
}

/// What a caller saw of a suspect that shows less trouble itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Complaint {
    /// An index into the services that were ranked.
    pub caller: usize,
    /// The one of `shifts` that says most against the suspect.
    pub worst: Shift,
    /// All of the caller's.
    pub shifts: Vec<Shift>,
}

/// A series that left its usual range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// An index into the service's series.
    pub series: usize,
    pub kind: ShiftKind,
    pub from: f64,
    pub to: f64,
    pub at: i64,
    /// Whether it has since come back.
    pub is_over: bool,
    /// How much it counts against the service. A clear threefold rise counts about 1, and nothing counts above 2.
    pub strength: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftKind {
    /// It went from the level `from` to the level `to`.
    Moved,
    /// It had no samples until `at`. `from` is zero.
    Began,
    /// It had no samples after `at`. `to` is zero.
    Ended,
}

/// The suspects, best first. There are none when nothing stands out. Points may be in any order, and those that hold no
/// number are ignored.
pub fn rank(services: &[Service], alert: Option<&Alert>) -> Vec<Suspect> {
    let graph = Graph::of(services);
    let survey = Survey::of(services, alert, &graph);
    let symptoms = Symptoms::of(services, &graph, &survey);
    let Some(first_onset) = symptoms.iter().filter_map(|symptoms| symptoms.onset).min() else { return Vec::new() };

    let leeway = TIMING_STEPS * survey.step_seconds;
    let first_mover = first_mover(&symptoms, leeway);
    let mut suspects = Vec::new();
    for (index, blame) in Blame::share(&symptoms, &graph).iter().enumerate() {
        let onset = symptoms[index].onset.unwrap_or(first_onset);
        let is_just_before = |&change: &i64| (-leeway..=CHANGE_LEAD_SECONDS).contains(&seconds(change, onset));
        let circumstances = [
            services[index].changes.iter().any(is_just_before).then_some(Reason::ChangedJustBefore),
            (first_mover == Some(index)).then_some(Reason::MovedFirst),
            symptoms[index].is_unobserved.then_some(Reason::Unobserved),
        ];
        // Being changed is no strike against a service whose symptoms something below it already explains.
        let counts = |reason: &&Reason| !(**reason == Reason::ChangedJustBefore && blame.waits_on.is_some());
        let score = blame.amount * CIRCUMSTANCE.powi(circumstances.iter().flatten().filter(counts).count() as i32);
        let mut reasons = symptoms[index].reasons(services);
        reasons.extend(blame.reasons(services));
        reasons.extend(circumstances.into_iter().flatten());
        reasons.extend((!survey.is_on_path(index)).then_some(Reason::OffThePath));
        let complaint = symptoms[index].complaint.map(|(caller, wrong)| Complaint {
            caller,
            worst: wrong.worst,
            shifts: symptoms[caller].shifts.clone(),
        });
        suspects.push(Suspect { service: index, score, shifts: symptoms[index].shifts.clone(), complaint, reasons });
    }
    suspects.retain(|suspect| suspect.score > 0.0);
    suspects.sort_by(|a, b| b.score.total_cmp(&a.score));
    let is_listed =
        |(place, suspect): &(usize, Suspect)| *place < SHORT_LIST || symptoms[suspect.service].onset.is_some();
    suspects.into_iter().enumerate().filter(is_listed).map(|(_, suspect)| suspect).collect()
}

/// The service that stood out clearly before every other that did.
fn first_mover(symptoms: &[Symptoms], leeway: f64) -> Option<usize> {
    let mut onsets: Vec<_> =
        symptoms.iter().enumerate().filter_map(|(index, symptoms)| Some((symptoms.onset?, index))).collect();
    onsets.sort_unstable();
    let [(first, service), (second, _), ..] = onsets[..] else { return None };
    (seconds(first, second) > leeway).then_some(service)
}
