//! The rules that turn one id's contributions into its record. Nothing here reads or writes.

use std::cmp::Ordering;

use crate::data::Value;

/// What a contribution gave for a field. None if it gave nothing.
pub type Cell<'a> = Option<Value<'a>>;

/// Where one load stands among the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub feed: u64,
    pub collection: u64,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Of the values that the feeds hold, the one from the run that wrote last.
    Latest,
    /// These too choose among the values that the feeds hold, and settle a tie like `Latest`.
    Prefer(Vec<u64>),
    /// By the field in this place.
    Newest(usize),
    Longest,
    Max,
    Min,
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

/// What each feed holds for a field: all of that feed's contributions, and the one that gave its value.
/// A null withdraws its own feed's value, and never another's.
pub fn held<'a, 'v, T>(
    arranged: &'a [Contribution<T>],
    cell: impl Fn(&T) -> Cell<'v>,
) -> impl Iterator<Item = (&'a [Contribution<T>], &'a Contribution<T>)> {
    arranged.chunk_by(|a, b| a.load.feed == b.load.feed).filter_map(move |feed| {
        let (last, value) = feed.iter().rev().find_map(|each| Some((each, cell(&each.at)?)))?;
        (!value.is_null()).then_some((feed, last))
    })
}

/// The contribution that a field takes its value from. `date` is the field that [`Rule::Newest`] goes by.
pub fn choose<'a, 'v, T>(
    arranged: &'a [Contribution<T>],
    rule: &Rule,
    cell: impl Fn(&T) -> Cell<'v>,
    date: impl Fn(&T) -> Cell<'v>,
) -> Option<&'a Contribution<T>> {
    let feeds = arranged.chunk_by(|a, b| a.load.feed == b.load.feed);
    let value = |each: &Contribution<T>| cell(&each.at).unwrap_or(Value::Null);
    let dated = |feed| held(feed, &date).find_map(|(_, each)| date(&each.at)?.as_instant());
    let length = |each| match value(each) {
        Value::Text(text) => text.chars().count(),
        Value::List(list) => list.iter().len(),
        other => other.to_string().chars().count(),
    };
    let compare = |&(feed, a): &(_, &'a Contribution<T>), &(other, b): &(_, &'a Contribution<T>)| {
        let by_rule = match rule {
            Rule::Prefer(feeds) => {
                let rank = |each: &Contribution<T>| {
                    feeds.iter().position(|feed| *feed == each.load.feed).unwrap_or(usize::MAX)
                };
                rank(b).cmp(&rank(a))
            }
            Rule::Newest(_) => dated(feed).cmp(&dated(other)),
            Rule::Longest => length(a).cmp(&length(b)),
            Rule::Max => value(a).compare(value(b)).unwrap_or(Ordering::Equal),
            Rule::Min => value(b).compare(value(a)).unwrap_or(Ordering::Equal),
            Rule::Latest | Rule::First | Rule::Last => Ordering::Equal,
        };
        by_rule.then(a.load.time.cmp(&b.load.time))
    };
    match rule {
        Rule::First => feeds.filter_map(<[_]>::first).min_by_key(|each| each.load.place),
        Rule::Last => feeds.filter_map(<[_]>::last).max_by_key(|each| each.load.time),
        _ => held(arranged, &cell).max_by(compare).map(|(_, chosen)| chosen),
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
