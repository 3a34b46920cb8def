//! The documents that can be searched, held in memory.

mod lexicon;
mod scoring;
mod search;

use std::{borrow::Borrow, collections::HashMap, hash::Hash};

use self::lexicon::{Lexicon, Place, WordId};
use self::scoring::Scoring;
pub use self::search::Hit;
use crate::{Concordance, Passage, Vector, document::file_stem, markdown, vector::Vectors, words::stems};

/// Every document counts towards how rare a word is, admitted to a search or not. Keep one index for each tenant,
/// so that no tenant's scores depend on another's documents.
pub struct Index<K> {
    scoring: Scoring,
    lexicon: Lexicon,
    concordance: Concordance<K>,
    slots: HashMap<K, u32>,
    entries: Vec<Option<Entry<K>>>,
    vacant: Vec<u32>,
}

/// What a document is called.
#[derive(Default)]
pub struct Title<'a> {
    pub text: &'a str,
    pub file_name: &'a str,
    /// Of `text` alone. A terse alert is often closer to a title than to any passage.
    pub vector: Option<Vector>,
}

struct Entry<K> {
    key: K,
    title: Vec<WordId>,
    /// Each of its words once, to take them out of the lexicon again.
    words: Vec<WordId>,
    /// One for each passage, and then the title's.
    vectors: Vectors,
}

impl<K> Entry<K> {
    fn passages(&self) -> usize {
        self.vectors.len() - 1
    }
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self {
            scoring: Scoring::default(),
            lexicon: Lexicon::default(),
            concordance: Concordance::default(),
            slots: HashMap::new(),
            entries: Vec::new(),
            vacant: Vec::new(),
        }
    }
}

impl<K> Index<K> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn concordance(&self) -> &Concordance<K> {
        &self.concordance
    }

    /// The number of documents.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }
}

impl<K: Clone + Ord + Hash> Index<K> {
    /// Replaces what the key held.  A passage without a vector is matched by its words.
    pub fn insert<P: Borrow<Passage>>(
        &mut self,
        key: K,
        Title { text: title, file_name: name, vector: title_vector }: Title,
        passages: impl IntoIterator<Item = (P, Option<Vector>)>,
    ) {
        self.remove(&key);
        let passages: Vec<_> = passages.into_iter().collect();
        self.concordance.insert(key.clone(), title, name, passages.iter().map(|(passage, _)| &*passage.borrow().text));
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        let title_stems = stems(title);
        let title: Vec<_> =
            title_stems.keys().map(|stem| self.lexicon.add(stem.clone(), Place { slot, passage: None })).collect();
        let stem = file_stem(name);
        let (mut words, mut vectors) = (title.clone(), Vec::new());
        for (position, (passage, vector)) in (0..).zip(passages) {
            let place = Place { slot, passage: Some(position) };
            let own = stems(&format!("{stem} {}", markdown::plain(&passage.borrow().text))).into_keys();
            words.extend(own.filter(|stem| !title_stems.contains_key(stem)).map(|stem| self.lexicon.add(stem, place)));
            vectors.push(vector);
        }
        vectors.push(title_vector);
        words.sort_unstable();
        words.dedup();
        words.shrink_to_fit();
        self.slots.insert(key.clone(), slot);
        self.entries[slot as usize] = Some(Entry { key, title, words, vectors: Vectors::pack(&vectors) });
    }

    pub fn remove(&mut self, key: &K) {
        let Some(slot) = self.slots.remove(key) else { return };
        self.concordance.remove(key);
        for word in self.entries[slot as usize].take().into_iter().flat_map(|entry| entry.words) {
            self.lexicon.remove(word, slot);
        }
        self.vacant.push(slot);
    }
}
