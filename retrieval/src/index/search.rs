//! Ranks every passage against a query. The scan is exact: no approximation can lose a document.

use super::{
    Entry, Index,
    lexicon::Rarity,
    scoring::{Overlap, Score},
};
use crate::{
    Vector,
    words::{Role, stems},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Hit<K> {
    pub key: K,
    /// The position of the document's best passage, from 0, among those it was inserted with.
    pub passage: usize,
    /// From 0 to 1. It does not depend on how well other documents score.
    pub similarity: f32,
    /// False for a runner-up, which would not have been returned on its own.
    pub clears_floor: bool,
}

/// Where the words of one query were found.
struct Matches {
    rarity: Rarity,
    /// The summed weight of the query's topic words.
    asked: f32,
    /// By slot.
    documents: Vec<Overlap>,
    /// By slot, where the document's run in `passages` starts.
    offsets: Vec<usize>,
    passages: Vec<f32>,
}

impl<K: Clone> Index<K> {
    /// One hit for each document, best first. Empty means that nothing applies.
    ///
    /// `admits` decides before the floor and the limit do: a document that it refuses takes no place, and lets no
    /// runner-up in.
    pub fn search(
        &self,
        query: &str,
        vector: Option<&Vector>,
        admits: impl Fn(&K) -> bool,
        limit: usize,
    ) -> Vec<Hit<K>> {
        let matches = self.match_words(query);
        let mut ranked: Vec<_> = (self.entries.iter().enumerate())
            .filter_map(|(slot, entry)| {
                let entry = entry.as_ref()?;
                let (passage, score) = self.best_passage(slot, entry, &matches, vector)?;
                (score.value >= self.scoring.runner_up * score.floor).then_some((&entry.key, passage, score))
            })
            .collect();
        ranked.sort_by(|(.., a), (.., b)| b.value.total_cmp(&a.value));
        let hits: Vec<_> = (ranked.into_iter().filter(|(key, ..)| admits(key)).take(limit))
            .map(|(key, passage, Score { value, floor })| Hit {
                key: key.clone(),
                passage,
                similarity: value,
                clears_floor: value >= floor,
            })
            .collect();
        if hits.iter().any(|hit| hit.clears_floor) { hits } else { Vec::new() }
    }

    fn match_words(&self, query: &str) -> Matches {
        let (mut offsets, mut passages) = (Vec::with_capacity(self.entries.len()), 0);
        for entry in &self.entries {
            offsets.push(passages);
            passages += entry.as_ref().map_or(0, |entry| entry.vectors.len());
        }
        let mut matches = Matches {
            rarity: Rarity::among(self.len()),
            asked: 0.0,
            documents: vec![Overlap::default(); self.entries.len()],
            offsets,
            passages: vec![0.0; passages],
        };
        for (stem, role) in stems(query) {
            let word = self.lexicon.find(&stem);
            let weight = matches.rarity.of(word);
            if role == Role::Topic {
                matches.asked += weight;
            }
            for places in word.into_iter().flat_map(|word| word.by_document()) {
                let slot = places[0].slot as usize;
                let overlap = &mut matches.documents[slot];
                overlap.anywhere += weight;
                if role == Role::Detail {
                    overlap.details += weight;
                }
                for place in places {
                    match place.passage {
                        Some(position) => matches.passages[matches.offsets[slot] + position as usize] += weight,
                        None => overlap.in_title += weight,
                    }
                }
            }
        }
        matches
    }

    fn best_passage(
        &self,
        slot: usize,
        entry: &Entry<K>,
        matches: &Matches,
        query: Option<&Vector>,
    ) -> Option<(usize, Score)> {
        let overlap = matches.documents[slot];
        // Most titles share no word with the query, and then their weight is not needed.
        let title = if overlap.in_title > 0.0 { entry.title.as_slice() } else { &[] };
        let title = title.iter().map(|id| matches.rarity.of(Some(self.lexicon.get(*id)))).sum();
        let mut best: Option<(usize, Score)> = None;
        for position in 0..entry.vectors.len() {
            let found = matches.passages[matches.offsets[slot] + position];
            let words = self.scoring.words(overlap, found, matches.asked, title);
            let score = self.scoring.join(words, query.and_then(|query| entry.vectors.cosine(position, query)));
            // Of equal passages the first wins, since documents open with their summary.
            if best.is_none_or(|(_, best)| score.value > best.value) {
                best = Some((position, score));
            }
        }
        best
    }
}
