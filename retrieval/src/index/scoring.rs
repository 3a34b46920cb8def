//! How the evidence for a passage becomes one number, and how large that must be. Every tuned constant is here.

/// The same values serve every corpus.
#[derive(Clone, Copy, Debug)]
pub struct Scoring {
    /// The share of the score that the embeddings decide. Words decide the rest.
    pub meaning: f32,
    /// The share of the words' part that goes to the query naming the document's title.
    pub title: f32,
    /// Rare words that every query is taken to have missed, so that a match on two words is not a perfect one.
    pub doubt: f32,
    /// Unless one document scores this, nothing applies.
    pub floor: f32,
    /// The same, for a passage that is scored by words alone.
    pub words_floor: f32,
    /// With this share of the floor, the best document is a close call, which `lead` or `coverage` can win.
    pub close_call: f32,
    /// How many times the second best's score a close call must have, to be the only document on the subject.
    pub lead: f32,
    /// How much of the query a close call must hold, some of it in its title, to be what a short sentence asks for.
    pub coverage: f32,
    /// Once a document applies the query is on known ground, and others that share a word with it need only this share
    /// of the floor.
    pub runner_up: f32,
}

impl Default for Scoring {
    fn default() -> Self {
        Self {
            meaning: 0.45,
            title: 0.2,
            doubt: 1.5,
            floor: 0.37,
            words_floor: 0.33,
            close_call: 0.65,
            lead: 1.8,
            coverage: 0.65,
            runner_up: 0.3,
        }
    }
}

/// The summed weights of the query's words that a document has.
#[derive(Clone, Copy, Default)]
pub struct Overlap {
    pub anywhere: f32,
    pub in_title: f32,
    /// The part of `anywhere` that comes from details.
    pub details: f32,
}

#[derive(Clone, Copy)]
pub struct Score {
    pub value: f32,
    pub floor: f32,
}

impl Scoring {
    /// `in_passage` leaves out the title's words. `asked` and `title` weigh the query's topic and the whole title.
    #[inline]
    pub(super) fn words(&self, overlap: Overlap, in_passage: f32, asked: f32, title: f32) -> f32 {
        // A long document has most words somewhere, so a word counts in full only in the passage or the title.
        let found = (overlap.anywhere + overlap.in_title + in_passage) / 2.0;
        let of_query = found / (asked + overlap.details + self.doubt);
        let of_title = if title > 0.0 { overlap.in_title / title } else { 0.0 };
        (1.0 - self.title) * of_query + self.title * of_title
    }

    #[inline]
    pub(super) fn blend(&self, words: f32, cosine: f32) -> f32 {
        self.meaning * cosine + (1.0 - self.meaning) * words
    }

    #[inline]
    pub(super) fn join(&self, words: f32, cosine: Option<f32>) -> Score {
        let Some(cosine) = cosine else {
            return Score { value: words, floor: self.words_floor };
        };
        let joined = self.blend(words, cosine);
        // A close paraphrase needs no shared words to be returned, but ranks below whatever has both. Squaring keeps
        // merely related text out.
        let is_paraphrase = cosine * cosine >= self.floor;
        Score { value: if is_paraphrase { joined.max(self.floor) } else { joined }, floor: self.floor }
    }
}
