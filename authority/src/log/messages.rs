//! The two texts that carry a checkpoint with a list of hashes: c2sp.org/tlog-proof and the request of tlog-witness.

use std::{fmt, str::FromStr};

use super::{
    Note,
    note::{check_text, read_hash, read_number, write_hash},
    tree,
};
use crate::{Digest, Unreadable};

const PROOF: &str = "c2sp.org/tlog-proof@v1\n";
const MOST_HASHES: usize = 63;

/// Shows that a leaf is in a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    pub index: u64,
    pub path: Vec<Digest>,
    pub note: Note,
}

/// Asks a witness to move on from the `old` size that it has seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addition {
    pub old: u64,
    pub consistency: Vec<Digest>,
    pub note: Note,
}

impl Proof {
    pub fn includes(&self, leaf: &[u8]) -> bool {
        let checkpoint = &self.note.checkpoint;
        tree::includes(checkpoint.root, checkpoint.size, self.index, tree::leaf(leaf), &self.path)
    }
}

/// Reads `LABEL NUMBER`, a hash a line, an empty line and a note.
fn read(label: &str, text: &str) -> Option<(u64, Vec<Digest>, Note)> {
    let (head, note) = text.split_once("\n\n")?;
    let mut lines = head.split('\n');
    let number = read_number(lines.next()?.strip_prefix(label)?.strip_prefix(' ')?)?;
    let hashes = lines.map(read_hash).collect::<Option<Vec<_>>>().filter(|hashes| hashes.len() <= MOST_HASHES)?;
    Some((number, hashes, note.parse().ok()?))
}

fn write(f: &mut fmt::Formatter<'_>, hashes: &[Digest], note: &Note) -> fmt::Result {
    hashes.iter().try_for_each(|hash| writeln!(f, "{}", write_hash(*hash)))?;
    write!(f, "\n{note}")
}

impl FromStr for Proof {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        check_text(text)?;
        let rest = text.strip_prefix(PROOF).and_then(|rest| match rest.strip_prefix("extra ") {
            Some(extra) => extra.split_once('\n').map(|(_, rest)| rest),
            None => Some(rest),
        });
        let proof = rest.and_then(|rest| read("index", rest)).map(|(index, path, note)| Self { index, path, note });
        proof.ok_or_else(|| Unreadable("the format c2sp.org/tlog-proof@v1".into()))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{PROOF}index {}", self.index)?;
        write(f, &self.path, &self.note)
    }
}

impl FromStr for Addition {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        check_text(text)?;
        let addition = read("old", text).map(|(old, consistency, note)| Self { old, consistency, note });
        addition.ok_or_else(|| Unreadable("an old size, a consistency proof, an empty line and a checkpoint".into()))
    }
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "old {}", self.old)?;
        write(f, &self.consistency, &self.note)
    }
}
