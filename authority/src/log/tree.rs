//! The Merkle tree of RFC 6962. A proof is a list of *spans*, each a run of leaves, and the hash of each. The functions
//! that name those spans serve both to build a proof and to check one.

use std::ops::Range;

use sha2::{Digest as _, Sha256};

use crate::Digest;

pub type Span = Range<u64>;

pub fn leaf(bytes: &[u8]) -> Digest {
    Digest(Sha256::new_with_prefix([0]).chain_update(bytes).finalize().into())
}

fn parent(left: Digest, right: Digest) -> Digest {
    Digest(Sha256::new_with_prefix([1]).chain_update(left.0).chain_update(right.0).finalize().into())
}

/// The left half takes the largest power of two that leaves the right one a leaf.
fn halves(span: &Span) -> (Span, Span) {
    let middle = span.start + (1 << (span.end - span.start - 1).ilog2());
    (span.start..middle, middle..span.end)
}

/// Walks down from the root towards the leaf `index` until `stop` holds. Gives where it stopped, and the other half at
/// each step, lowest first.
fn descend(size: u64, index: u64, stop: impl Fn(&Span) -> bool) -> (Span, Vec<Span>) {
    let (mut span, mut siblings) = (0..size, Vec::new());
    while !stop(&span) {
        let (left, right) = halves(&span);
        let (near, far) = if index < left.end { (left, right) } else { (right, left) };
        siblings.push(far);
        span = near;
    }
    siblings.reverse();
    (span, siblings)
}

/// The spans that prove the leaf `index`, which is less than `size`.
pub fn inclusion(index: u64, size: u64) -> Vec<Span> {
    descend(size, index, |span| span.end - span.start == 1).1
}

/// The spans that prove that a tree of `old` leaves, no more than `size`, begins the tree of `size`.
pub fn consistency(old: u64, size: u64) -> Vec<Span> {
    let Some(last) = old.checked_sub(1) else { return Vec::new() };
    let (ending, siblings) = descend(size, last, |span| span.end == old);
    // Where that span is the whole old tree, whoever checks the proof has its hash already.
    Some(ending).filter(|ending| ending.start > 0).into_iter().chain(siblings).collect()
}

pub fn includes(root: Digest, size: u64, index: u64, leaf: Digest, path: &[Digest]) -> bool {
    let Some(spans) = (index < size).then(|| inclusion(index, size)) else { return false };
    let climb = |below, (span, &hash): (&Span, &Digest)| {
        if span.end <= index { parent(hash, below) } else { parent(below, hash) }
    };
    spans.len() == path.len() && spans.iter().zip(path).fold(leaf, climb) == root
}

/// Whether `proof` shows that the old tree begins the new one. Each is a pair of size and root.
pub fn extends((old, old_root): (u64, Digest), (size, root): (u64, Digest), proof: &[Digest]) -> bool {
    if old > size || consistency(old, size).len() != proof.len() {
        return false;
    }
    if old == 0 {
        return size > 0 || root == Frontier::default().root();
    }
    let mut hashes = consistency(old, size).into_iter().zip(proof.iter().copied()).peekable();
    let ending = hashes.next_if(|(span, _)| span.end == old).map_or(old_root, |(_, hash)| hash);
    let climb = |(earlier, later), (span, hash): (Span, Digest)| {
        if span.start < old { (parent(hash, earlier), parent(hash, later)) } else { (earlier, parent(later, hash)) }
    };
    hashes.fold((ending, ending), climb) == (old_root, root)
}

/// The complete subtrees that make up a span, from left to right. Their hashes never change, so a log stores those.
pub fn subtrees(mut span: Span) -> impl Iterator<Item = Span> {
    std::iter::from_fn(move || {
        let start = span.start;
        span.start += 1 << (span.end - start).checked_ilog2()?;
        Some(start..span.start)
    })
}

/// The hash of a span, from those of its [`subtrees`].
pub fn join(subtrees: impl DoubleEndedIterator<Item = Digest>) -> Digest {
    subtrees.rev().reduce(|right, left| parent(left, right)).unwrap_or_else(|| Digest(Sha256::digest([]).into()))
}

/// All that appending needs of a tree: the hashes of the [`subtrees`] of all its leaves.
#[derive(Clone, Debug, Default)]
pub struct Frontier {
    pub size: u64,
    pub peaks: Vec<Digest>,
}

impl Frontier {
    /// The tree before the leaf `index`, from that leaf's proof in a tree of `size`.
    pub fn before(index: u64, size: u64, path: &[Digest]) -> Self {
        let to_the_left = inclusion(index, size).into_iter().zip(path).filter(|(span, _)| span.end <= index);
        Self { size: index, peaks: to_the_left.rev().map(|(_, hash)| *hash).collect() }
    }

    /// Gives the hashes of the subtrees that this leaf completes: those of 1, 2, 4 and more leaves that end with it.
    pub fn push(&mut self, leaf: Digest) -> Vec<Digest> {
        let (mut top, mut completed) = (leaf, vec![leaf]);
        for left in self.peaks.split_off(self.peaks.len() - self.size.trailing_ones() as usize).into_iter().rev() {
            top = parent(left, top);
            completed.push(top);
        }
        self.peaks.push(top);
        self.size += 1;
        completed
    }

    pub fn root(&self) -> Digest {
        join(self.peaks.iter().copied())
    }
}

/// A whole tree in memory.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    frontier: Frontier,
    /// What [`Frontier::push`] gave for each leaf.
    completed: Vec<Vec<Digest>>,
}

impl FromIterator<Digest> for Tree {
    fn from_iter<I: IntoIterator<Item = Digest>>(leaves: I) -> Self {
        let mut frontier = Frontier::default();
        let completed = leaves.into_iter().map(|leaf| frontier.push(leaf)).collect();
        Self { frontier, completed }
    }
}

impl Tree {
    pub fn root(&self) -> Digest {
        self.frontier.root()
    }

    pub fn hashes(&self, spans: Vec<Span>) -> Vec<Digest> {
        let stored = |part: Span| self.completed[part.end as usize - 1][(part.end - part.start).ilog2() as usize];
        spans.into_iter().map(|span| join(Vec::from_iter(subtrees(span).map(stored)).into_iter())).collect()
    }
}
