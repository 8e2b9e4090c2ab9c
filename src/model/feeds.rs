//! Collections that act as one source, and those that deliver everything each time.

use super::{Collection, Pipeline, Setting};

pub const FEED: Setting = Setting::new(
    "feed",
    "Feed",
    "collections that name the same one count as one source, in order of arrival",
)
.checked(super::names::check_node);
pub const SNAPSHOT: Setting = Setting::new("snapshot", "Snapshot", "whether each delivery is everything")
    .among(&[
        ("none", "Each file adds to what came before"),
        ("all", "The files that are there are everything, and records that they lack are withdrawn"),
        ("newest", "The newest file is everything, and records that it lacks are withdrawn"),
    ]);
pub const KEEP_RUNS: Setting =
    Setting::new("keep-runs", "Runs to keep", "how many of the latest can be undone; 10 unless set")
        .checked(|text| keep_runs(text).map(drop));

fn keep_runs(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|runs| (1..=10_000).contains(runs))
        .ok_or_else(|| "write a number from 1 to 10,000".into())
}

/// These say what stored data means, so they cannot depend on the environment.
pub const SETTINGS: [Setting; 3] = [SNAPSHOT, FEED, KEEP_RUNS];

impl Collection {
    pub fn snapshot(&self) -> Option<&str> {
        let whole_table = (self.is_table() && !self.has_cursor() && !self.is_virtual()).then_some("all");
        self.settings.get(SNAPSHOT.key).filter(|kind| *kind != "none").or(whole_table)
    }

    pub fn keep_runs(&self) -> usize {
        self.settings.get(KEEP_RUNS.key).and_then(|text| keep_runs(text).ok()).unwrap_or(10)
    }
}

impl Pipeline {
    /// A collection that names none is a feed by itself.
    pub fn feed_of<'a>(&'a self, collection: &'a str) -> &'a str {
        self.collections.get(collection).and_then(|each| each.settings.get(FEED.key)).unwrap_or(collection)
    }

    /// The collections of a feed, which can be named by any of them too.
    pub fn feed<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a String, &'a Collection)> {
        self.collections.iter().filter(move |(each, _)| self.feed_of(each) == self.feed_of(name))
    }

    /// The collections whose rows reach a schema.
    pub fn feeding<'a>(&'a self, schema: &'a str) -> impl Iterator<Item = (&'a String, &'a Collection)> {
        let reaches = move |source: &String| self.downstream(source).contains(schema);
        let extracts =
            move |name: &str| self.extractor_of(name).is_some_and(|(_, extractor)| extractor.stores(schema));
        self.collections
            .iter()
            .filter(move |(name, each)| each.source.as_ref().is_some_and(reaches) || extracts(name))
    }
}
