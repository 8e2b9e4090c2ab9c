//! Many texts in one buffer, and the sort that puts ids in order.

/// Texts laid end to end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Texts {
    all: String,
    /// Where each text starts, and then where the last one ends.
    bounds: Vec<usize>,
}

impl Default for Texts {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl Texts {
    pub fn with_capacity(texts: usize, bytes: usize) -> Self {
        let mut bounds = Vec::with_capacity(texts + 1);
        bounds.push(0);
        Self { all: String::with_capacity(bytes), bounds }
    }

    /// None unless the lengths cut all of `all` into whole characters.
    pub fn from_lengths(all: String, lengths: &[i64]) -> Option<Self> {
        let mut bounds = Vec::with_capacity(lengths.len() + 1);
        let mut end = 0_usize;
        bounds.push(end);
        for &length in lengths {
            end = end.checked_add(usize::try_from(length).ok()?)?;
            all.is_char_boundary(end).then(|| bounds.push(end))?;
        }
        (end == all.len()).then_some(Self { all, bounds })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &str {
        &self.all[self.bounds[index]..self.bounds[index + 1]]
    }

    /// Unlike `get`, it reads none of the text, and so never waits for memory.
    #[inline(always)]
    pub fn bytes(&self, index: usize) -> &[u8] {
        &self.all.as_bytes()[self.bounds[index]..self.bounds[index + 1]]
    }

    /// A text's length, and all the bytes from its start on. Reading a fixed number of those takes no branch.
    #[inline(always)]
    pub fn onward(&self, index: usize) -> (usize, &[u8]) {
        (self.bounds[index + 1] - self.bounds[index], &self.all.as_bytes()[self.bounds[index]..])
    }

    pub fn repeat(text: &str, times: usize) -> Self {
        Self { all: text.repeat(times), bounds: (0..=times).map(|nth| nth * text.len()).collect() }
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.all.push_str(text);
        self.bounds.push(self.all.len());
    }

    /// Adds the text that `write` appends.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        write(&mut self.all);
        self.bounds.push(self.all.len());
    }

    pub fn extend(&mut self, more: &Self) {
        let start = self.all.len();
        self.all.push_str(&more.all);
        self.bounds.extend(more.bounds[1..].iter().map(|end| start + end));
    }

    pub fn resize(&mut self, len: usize) {
        self.bounds.resize(len + 1, self.all.len());
        self.all.truncate(self.bounds[len]);
    }

    pub fn joined(&self) -> &str {
        &self.all
    }

    pub fn lengths(&self) -> impl Iterator<Item = i64> {
        self.bounds.windows(2).map(|pair| (pair[1] - pair[0]) as i64)
    }

    /// In sorted texts, how many come before the first that fails `before`.
    pub fn partition_point(&self, before: impl Fn(&str) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if before(self.get(middle)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// Texts in byte order, as their positions. Equal texts keep the order they came in.
pub struct Sorted {
    pub order: Vec<u32>,
    /// For each place in `order`, whether its text equals the one before.
    repeats: Vec<bool>,
}

impl Sorted {
    /// The positions of each distinct text.
    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let repeats = self.repeats.get(start + 1..)?.iter().take_while(|&&same| same).count();
            let group = &self.order[start..=start + repeats];
            start += group.len();
            Some(group)
        })
    }
}

/// Bytes of text in one sort key. The other five hold how much text is left, and the position.
const KEY_BYTES: usize = 11;

/// Sorts integers cut from the texts, a few bytes at a time, so that no comparison follows a
/// pointer and a prefix that all texts share costs one pass.
pub fn sort_texts(texts: &[impl AsRef<[u8]>]) -> Sorted {
    let mut keys: Vec<u128> = (0..texts.len() as u128).collect();
    let mut repeats = vec![false; texts.len()];
    let mut unsorted = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = unsorted.pop() {
        let mut start = range.start;
        let keys = &mut keys[range];
        let rest = |key: &u128| &texts[*key as u32 as usize].as_ref()[depth..];
        // What all of them start with would only take room in the keys.
        let mut shared = if keys.len() > 64 { rest(&keys[0]) } else { &[] };
        for other in keys.iter().map(rest) {
            if shared.is_empty() {
                break;
            }
            if !other.starts_with(shared) {
                shared = &shared[..shared.iter().zip(other).take_while(|(one, other)| one == other).count()];
            }
        }
        let depth = depth + shared.len();
        for key in keys.iter_mut() {
            let position = *key as u32;
            *key = sort_key(&texts[position as usize].as_ref()[depth..]) | u128::from(position);
        }
        keys.sort_unstable();
        for tie in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let end = start + tie.len();
            if tie.len() > 1 && usize::from((tie[0] >> 32) as u8) > KEY_BYTES {
                unsorted.push((start..end, depth + KEY_BYTES));
            } else if tie.len() > 1 {
                repeats[start + 1..end].fill(true);
            }
            start = end;
        }
    }
    Sorted { order: keys.into_iter().map(|key| key as u32).collect(), repeats }
}

#[inline]
fn sort_key(rest: &[u8]) -> u128 {
    // Overlapping loads in place of a copy, which the next load would have to wait for.
    let (length, word) = (rest.len().min(KEY_BYTES), |bytes: &[u8; 4], at: usize| {
        u128::from(u32::from_be_bytes(*bytes)) << (96 - 8 * at)
    });
    let head = match (rest.first_chunk::<8>(), rest.first_chunk(), rest[..length].last_chunk()) {
        (Some(first), _, Some(last)) => u128::from(u64::from_be_bytes(*first)) << 64 | word(last, length - 4),
        (_, Some(first), Some(last)) => word(first, 0) | word(last, length - 4),
        _ => rest.iter().zip(0..).fold(0, |head, (byte, at)| head | u128::from(*byte) << (120 - 8 * at)),
    };
    head | (rest.len().min(KEY_BYTES + 1) as u128) << 32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn sorts_like_a_stable_sort(texts in prop::collection::vec("(shared-prefix-)?[a\0é]{0,14}", 0..200)) {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let mut expected: Vec<u32> = (0..texts.len() as u32).collect();
            expected.sort_by_key(|&at| texts[at as usize]);
            let groups: Vec<_> = expected.chunk_by(|&a, &b| texts[a as usize] == texts[b as usize]).collect();
            let sorted = sort_texts(&texts);
            prop_assert_eq!(sorted.groups().collect::<Vec<_>>(), groups);
        }
    }
}
