//! The rules that turn one id's contributions into its record. Nothing here reads or writes.

use crate::data::State;

/// Where one load stands among the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub feed: u64,
    /// When this version of its file was first published, which orders it within its feed.
    pub place: i64,
    /// When it was published, which orders it between feeds.
    pub time: i64,
}

/// One row's say about one id. `at` finds its values.
#[derive(Clone, Copy, Debug)]
pub struct Contribution<T> {
    pub load: Standing,
    pub row: u64,
    pub at: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Of the values that the feeds hold, the one from the run that wrote last.
    Latest,
    /// Whatever the record's first contribution gave.
    First,
    /// Whatever its last contribution gave.
    Last,
}

/// Puts contributions feed by feed, each in its order of arrival, as the other functions need them.
pub fn arrange<T>(contributions: &mut [Contribution<T>]) {
    contributions.sort_by_key(|each| (each.load.feed, each.load.place, each.row));
}

/// Takes each feed's last delete, and all that came before it, out of `all[from..]`, which is arranged.
pub fn apply_deletes<T: Copy>(all: &mut Vec<Contribution<T>>, from: usize, is_delete: impl Fn(&T) -> bool) {
    if all[from..].iter().any(|each| is_delete(&each.at)) {
        let arranged = all.split_off(from);
        all.extend(
            arranged
                .chunk_by(|a, b| a.load.feed == b.load.feed)
                .flat_map(|feed| feed.rsplit(|each| is_delete(&each.at)).next().unwrap_or_default()),
        );
    }
}

/// The contribution that a field takes its value from. `state` says what each gave for the field.
pub fn choose<T>(
    arranged: &[Contribution<T>],
    rule: Rule,
    state: impl Fn(&T) -> State,
) -> Option<&Contribution<T>> {
    let feeds = arranged.chunk_by(|a, b| a.load.feed == b.load.feed);
    match rule {
        Rule::First => feeds.filter_map(<[_]>::first).min_by_key(|each| each.load.place),
        Rule::Last => feeds.filter_map(<[_]>::last).max_by_key(|each| each.load.time),
        // A null withdraws its own feed's value, and never another's.
        Rule::Latest => feeds
            .filter_map(|feed| feed.iter().rfind(|each| state(&each.at).is_provided()))
            .filter(|each| state(&each.at).has_value())
            .max_by_key(|each| each.load.time),
    }
}

/// Of contributions from one feed, in order, the positions of those that some rule could choose.
/// `provides` says whether one gave anything for a field.
pub fn needed<T>(
    feed: &[Contribution<T>],
    fields: usize,
    provides: impl Fn(&T, usize) -> bool,
    is_delete: impl Fn(&T) -> bool,
) -> Vec<usize> {
    let delete = feed.iter().rposition(|each| is_delete(&each.at));
    let after = delete.map_or(0, |at| at + 1)..feed.len();
    let providers = (0..fields).filter_map(|field| after.clone().rfind(|&at| provides(&feed[at].at, field)));
    let ends = [
        delete,
        after.clone().next(),
        after.clone().next_back(),
        after.clone().max_by_key(|&at| feed[at].load.time),
    ];
    let mut needed: Vec<_> = providers.chain(ends.into_iter().flatten()).collect();
    needed.sort_unstable();
    needed.dedup();
    needed
}
