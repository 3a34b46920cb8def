//! Why a receipt did not verify.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Refusal, ledger::canonical, words};

words! {
    /// Stable: scripts depend on these.
    pub enum Code {
        BadArchive = "E_BAD_ARCHIVE",
        TooLarge = "E_TOO_LARGE",
        MissingFile = "E_MISSING_FILE",
        Malformed = "E_MALFORMED",
        UnsupportedAlgorithm = "E_UNSUPPORTED_ALGORITHM",
        UntrustedKey = "E_UNTRUSTED_KEY",
        BadSignature = "E_BAD_SIGNATURE",
        UnsupportedFormat = "E_UNSUPPORTED_FORMAT",
        KeyNotValid = "E_KEY_NOT_VALID",
        FileMismatch = "E_FILE_MISMATCH",
        SurplusFile = "E_SURPLUS_FILE",
        LaxPolicy = "E_LAX_POLICY",
        UnsupportedEvent = "E_UNSUPPORTED_EVENT",
        BrokenChain = "E_BROKEN_CHAIN",
        BindingMismatch = "E_BINDING_MISMATCH",
        RoleForbidden = "E_ROLE_FORBIDDEN",
        IllegalTransition = "E_ILLEGAL_TRANSITION",
        BadAssertion = "E_BAD_ASSERTION",
        BadTiming = "E_BAD_TIMING",
        VerdictMismatch = "E_VERDICT_MISMATCH",
        SeparationOfDuties = "E_SEPARATION_OF_DUTIES",
        OutsideGrant = "E_OUTSIDE_GRANT",
        WrongTools = "E_WRONG_TOOLS",
        NotPinned = "E_NOT_PINNED",
        PasskeyRequired = "E_PASSKEY_REQUIRED",
        PairedDeviceRequired = "E_PAIRED_DEVICE_REQUIRED",
        Incomplete = "E_INCOMPLETE",
        BadDisclosure = "E_BAD_DISCLOSURE",
        BadProof = "E_BAD_PROOF",
        UnknownLog = "E_UNKNOWN_LOG",
        NotWitnessed = "E_NOT_WITNESSED",

        // Only an audit of several receipts finds these.
        ReceiptMissing = "E_RECEIPT_MISSING",
        ReceiptRewritten = "E_RECEIPT_REWRITTEN",
        GrantOverdrawn = "E_GRANT_OVERDRAWN",
        OtherTenant = "E_OTHER_TENANT",
        LogForked = "E_LOG_FORKED",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

impl Failure {
    pub(super) fn at_event(self, seq: u32) -> Self {
        self.code.because(format!("Event {seq}: {}", self.message))
    }
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into() }
    }

    /// What an auditor should do next.
    pub fn advice(self) -> &'static str {
        match self {
            Self::BadArchive | Self::TooLarge | Self::MissingFile | Self::SurplusFile | Self::BadDisclosure => {
                "If this is an export of several receipts, unpack it and run countersign audit verify on the folder. \
                 Otherwise download the receipt again, and check it without unpacking or changing it."
            }
            Self::UnsupportedFormat | Self::UnsupportedEvent => "Get the verifier of a newer release.",
            Self::UntrustedKey | Self::NotPinned | Self::UnknownLog => {
                "Your trust file may be older than the receipt. Ask for a new one, and confirm each difference with the \
                 person whom it concerns before you use it."
            }
            Self::KeyNotValid => "Ask when and why the key was retired or revoked. Until then, do not rely on this.",
            Self::PasskeyRequired | Self::PairedDeviceRequired => {
                "The history is otherwise sound. Ask the person whether they made that decision."
            }
            Self::NotWitnessed => {
                "Download it again from the Receipts page, which adds the proofs. If that page shows a witness as down, \
                 wait until it is back."
            }
            Self::ReceiptMissing | Self::OtherTenant => {
                "Ask for a new export of the whole period, with no filter. If that fails too, keep both and report it."
            }
            _ => {
                "Do not rely on this. Keep the files as evidence, and report it to someone who does not run the server."
            }
        }
    }

    /// Fails with this code unless `holds`.
    pub fn unless(self, holds: bool, message: impl Into<String>) -> Result<(), Failure> {
        if holds { Ok(()) } else { Err(self.because(message)) }
    }
}

pub(super) fn parse<T: Serialize + DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, Failure> {
    canonical::parse(bytes).map_err(|error| Code::Malformed.because(format!("In {what}: {error}.")))
}

/// A refusal tells a caller what to do next. An auditor is told what was wrong.
impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        use Refusal::*;
        match refusal {
            Forbidden(..) | NotYours(_) => Code::RoleForbidden.because(refusal.to_string()),
            ForOperator(what) => Code::RoleForbidden.because(format!("Only an operator can {what}.")),
            ToolUnavailable(tool, _) => Code::IllegalTransition.because(format!("{tool} was not on offer.")),
            WrongState(kind, state) => Code::IllegalTransition.because(format!("{kind} cannot follow {state}.")),
            Inconclusive => Code::IllegalTransition.because("An inconclusive attempt was certified."),
            StaleEpoch(_) | WrongLifecycle(_) | Illegal(_) | Overreach(_) | NotResolved | LedgerFull => {
                Code::IllegalTransition.because(refusal.to_string())
            }
            OlderFormat => Code::BrokenChain.because("It is of an older format than the event before it."),
            Mismatch(what) => Code::BindingMismatch.because(format!("It names the wrong {what}.")),
            StaleRevision(_) => Code::BindingMismatch.because("It names the wrong revision."),
            Expired => Code::BadTiming.because("The proposal had expired."),
            Timing(why) => Code::BadTiming.because(why),
            WrongVerdict => Code::VerdictMismatch.because(refusal.to_string()),
            Involved => Code::SeparationOfDuties.because("The reviewer took part in the work under review."),
            ApprovedTwice => Code::SeparationOfDuties.because("One person gave both approvals."),
            OwnProposal => Code::SeparationOfDuties.because("The proposer approved, which the team's policy forbids."),
            OwnOverride => {
                Code::SeparationOfDuties.because("The override was signed off by someone who had a part in it.")
            }
            OutsideGrant(_) => Code::OutsideGrant.because(refusal.to_string()),
            Assertion(_) => Code::BadAssertion.because(refusal.to_string()),
        }
    }
}
