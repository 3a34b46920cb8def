//! An embedding at one byte a dimension: a quarter of the memory of floats, and so quick to scan in full.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    values: Box<[i8]>,
    length: f32,
}

impl Vector {
    /// Keeps the direction only, which is all that a cosine needs.
    #[cfg_attr(not(feature = "embeddings"), allow(dead_code))]
    pub(crate) fn quantise(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self::new(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    fn new(values: Box<[i8]>) -> Self {
        Self { length: (dot(&values, &values) as f32).sqrt(), values }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| value.cast_unsigned()).collect()
    }

    /// `None` for bytes that point nowhere (empty or all zero), which no model produces.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self::new(bytes.iter().map(|byte| byte.cast_signed()).collect())).filter(|vector| vector.length > 0.0)
    }

    /// From 0 (unrelated, opposed, or of different dimensions) to 1.
    pub fn cosine(&self, other: &Self) -> f32 {
        self.cosine_with(&other.values, other.length)
    }

    #[inline]
    fn cosine_with(&self, values: &[i8], length: f32) -> f32 {
        let lengths = self.length * length;
        if self.values.len() != values.len() || lengths == 0.0 {
            return 0.0;
        }
        (dot(&self.values, values) as f32 / lengths).clamp(0.0, 1.0)
    }
}

/// A document's vectors side by side in memory, because a scan spends most of its time waiting for them.
pub struct Vectors {
    values: Vec<i8>,
    /// Where each lies in `values`, and its length. `None` for a passage that has no vector yet.
    spans: Vec<Option<(Range<usize>, f32)>>,
}

impl Vectors {
    pub fn pack(vectors: &[Option<Vector>]) -> Self {
        let mut values = Vec::with_capacity(vectors.iter().flatten().map(|vector| vector.values.len()).sum());
        let mut append = |vector: &Vector| {
            values.extend_from_slice(&vector.values);
            (values.len() - vector.values.len()..values.len(), vector.length)
        };
        let spans = vectors.iter().map(|vector| vector.as_ref().map(&mut append)).collect();
        Self { values, spans }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn cosine(&self, position: usize, query: &Vector) -> Option<f32> {
        let (span, length) = self.spans[position].clone()?;
        Some(query.cosine_with(&self.values[span], length))
    }
}

/// Blocks of a fixed size compile to multiply-add instructions, at twice the speed of one long loop. The sums wrap
/// because an overflow check would undo that, and none can overflow below 131,072 dimensions.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    const BLOCK: usize = 32;
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<BLOCK>(), b.as_chunks::<BLOCK>());
    let mut sum: i32 = a_rest.iter().zip(b_rest).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum();
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let mut block = 0_i32;
        for at in 0..BLOCK {
            block = block.wrapping_add(i32::from(a[at]) * i32::from(b[at]));
        }
        sum = sum.wrapping_add(block);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_bytes_give_back_the_same_vector() {
        let vector = Vector::quantise(&[0.5, -0.25, 0.0]);
        assert_eq!(vector.to_bytes(), [127, 192, 0]);
        assert_eq!(Vector::from_bytes(&[127, 192, 0]), Some(vector));
    }

    #[test]
    fn bytes_that_point_nowhere_are_refused() {
        assert_eq!(Vector::from_bytes(&[]), None);
        assert_eq!(Vector::from_bytes(&[0, 0]), None);
    }

    #[test]
    fn opposed_vectors_and_those_of_another_size_are_unrelated() {
        let east = Vector::quantise(&[1.0, 0.0]);
        assert_eq!(east.cosine(&east), 1.0);
        assert_eq!(east.cosine(&Vector::quantise(&[-1.0, 0.0])), 0.0);
        assert_eq!(east.cosine(&Vector::quantise(&[1.0, 0.0, 0.0])), 0.0);
    }
}
