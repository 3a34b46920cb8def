//! Which passages hold each word, and how much finding it says.

use std::collections::HashMap;

/// Rarity is reckoned as if this many unrelated documents were there too. Otherwise every word of a team's only
/// document would be in all its documents, and so worth nothing.
const IMAGINED_DOCUMENTS: f32 = 20.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WordId(u32);

#[derive(Clone, Copy)]
pub struct Place {
    pub slot: u32,
    /// `None` in the title.
    pub passage: Option<u32>,
}

#[derive(Default)]
pub struct Word {
    documents: u32,
    /// Those of one document are adjacent.
    places: Vec<Place>,
}

impl Word {
    pub fn by_document(&self) -> impl Iterator<Item = &[Place]> {
        self.places.chunk_by(|a, b| a.slot == b.slot)
    }
}

#[derive(Default)]
pub struct Lexicon {
    ids: HashMap<String, WordId>,
    words: Vec<Word>,
}

impl Lexicon {
    /// A document's places must all be added before the next document's.
    pub fn add(&mut self, stem: String, place: Place) -> WordId {
        let id = *self.ids.entry(stem).or_insert_with(|| {
            self.words.push(Word::default());
            WordId(self.words.len() as u32 - 1)
        });
        let word = &mut self.words[id.0 as usize];
        if word.places.last().is_none_or(|last| last.slot != place.slot) {
            word.documents += 1;
        }
        word.places.push(place);
        id
    }

    pub fn remove(&mut self, id: WordId, slot: u32) {
        let word = &mut self.words[id.0 as usize];
        word.places.retain(|place| place.slot != slot);
        word.documents -= 1;
    }

    pub fn find(&self, stem: &str) -> Option<&Word> {
        self.ids.get(stem).map(|id| self.get(*id))
    }

    pub fn get(&self, id: WordId) -> &Word {
        &self.words[id.0 as usize]
    }
}

/// Inverse document frequency, scaled so that a word which no document has weighs 1 in a corpus of any size.
pub struct Rarity {
    documents: f32,
    unseen: f32,
}

impl Rarity {
    pub fn among(documents: usize) -> Self {
        let documents = documents as f32 + IMAGINED_DOCUMENTS;
        Self { documents, unseen: (documents / 0.5).ln() }
    }

    pub fn of(&self, word: Option<&Word>) -> f32 {
        let holders = word.map_or(0.0, |word| word.documents as f32);
        (self.documents / holders.max(0.5)).ln() / self.unseen
    }
}
