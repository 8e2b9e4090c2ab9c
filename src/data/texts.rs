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

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.all[self.bounds[index]..self.bounds[index + 1]]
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
pub fn sort_texts(texts: &[&str]) -> Sorted {
    let mut keys: Vec<u128> = (0..texts.len() as u128).collect();
    let mut repeats = vec![false; texts.len()];
    let mut unsorted = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = unsorted.pop() {
        let mut start = range.start;
        let keys = &mut keys[range];
        for key in keys.iter_mut() {
            let position = *key as u32;
            *key = sort_key(&texts[position as usize].as_bytes()[depth..]) | u128::from(position);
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
    let mut key = [0; 16];
    match rest.first_chunk::<KEY_BYTES>() {
        Some(head) => key[..KEY_BYTES].copy_from_slice(head),
        None => key[..rest.len()].copy_from_slice(rest),
    }
    key[KEY_BYTES] = rest.len().min(KEY_BYTES + 1) as u8;
    u128::from_be_bytes(key)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn sorts_like_a_stable_sort(texts in prop::collection::vec("(shared-prefix-)?[a\0é]{0,14}", 0..80)) {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let mut expected: Vec<u32> = (0..texts.len() as u32).collect();
            expected.sort_by_key(|&at| texts[at as usize]);
            let groups: Vec<_> = expected.chunk_by(|&a, &b| texts[a as usize] == texts[b as usize]).collect();
            let sorted = sort_texts(&texts);
            prop_assert_eq!(sorted.groups().collect::<Vec<_>>(), groups);
        }
    }
}
