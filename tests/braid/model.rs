//! The store against the plainest model of the rules, under random loads and compactions.

use std::collections::BTreeMap;

use braid::{
    engine::Request,
    parallel::Cancel,
    query::Query,
    workspace::{Caution, Workspace},
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::scratch::{Scratch, TWO_FEEDS};

const FEEDS: [&str; 2] = ["A", "B"];
const FIELDS: [&str; 2] = ["x", "n"];
const SETTINGS: [&str; 3] = ["", "entity.T.persistence = 'replace'", "entity.T.merge-include = ['n']"];

/// For each field nothing, a null or a value.
type Cells = [Option<Option<u8>>; 2];
type Row = (u8, Cells);

#[derive(Clone, Debug)]
enum Step {
    /// Writes one of a feed's files, perhaps over an earlier version, and runs the feed.
    Load(usize, u8, Vec<Row>),
    Reprocess(usize, u8),
    Configure(usize),
    Compact,
}

struct Load {
    feed: usize,
    file: u8,
    rows: Vec<Row>,
    /// When it was last read. Its place in the list is when it was first read.
    time: usize,
}

fn records(loads: &[Load], setting: usize) -> Vec<String> {
    let mut by_id = BTreeMap::<u8, Vec<_>>::new();
    for load in loads {
        load.rows.iter().for_each(|(id, cells)| by_id.entry(*id).or_default().push((load, cells)));
    }
    let record = |(id, all): (u8, Vec<(&Load, &Cells)>)| {
        let value = |field: usize| {
            let last_of = |feed, provided: bool| {
                all.iter().rfind(|(load, cells)| load.feed == feed && (!provided || cells[field].is_some()))
            };
            let chosen = match (setting, field) {
                (1, _) => (0..2).filter_map(|feed| last_of(feed, false)).max_by_key(|(load, _)| load.time),
                (2, 0) => all.first(),
                _ => (0..2)
                    .filter_map(|feed| last_of(feed, true))
                    .filter(|(_, cells)| cells[field] != Some(None))
                    .max_by_key(|(load, _)| load.time),
            };
            chosen
                .and_then(|(_, cells)| cells[field].flatten())
                .map(|value| value.to_string())
                .unwrap_or_default()
        };
        format!("{id},{},{}", value(0), value(1))
    };
    by_id.into_iter().map(record).collect()
}

fn as_json((id, cells): &Row) -> String {
    let provided = FIELDS
        .iter()
        .zip(cells)
        .filter_map(|(field, cell)| Some((field.to_string(), serde_json::json!((*cell)?))));
    serde_json::Value::Object(provided.chain([("key".into(), (*id).into())]).collect()).to_string() + "\n"
}

fn any_step() -> impl Strategy<Value = Step> {
    let cell = || prop::option::weighted(0.5, prop::option::weighted(0.8, any::<u8>()));
    let rows = prop::collection::vec((0..4_u8, [cell(), cell()]), 1..40)
        .prop_flat_map(|rows| prop_oneof![3 => Just(rows[..1].to_vec()), 1 => Just(rows)]);
    prop_oneof![
        12 => (0..2_usize, 0..4_u8, rows).prop_map(|(feed, file, rows)| Step::Load(feed, file, rows)),
        3 => (0..2_usize, 0..4_u8).prop_map(|(feed, file)| Step::Reprocess(feed, file)),
        2 => (0..SETTINGS.len()).prop_map(Step::Configure),
        2 => Just(Step::Compact),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 100, ..ProptestConfig::default() })]

    #[test]
    fn the_store_agrees_with_a_list_of_rows(steps in prop::collection::vec(any_step(), 50..70)) {
        let (scratch, cancel) = (Scratch::with(TWO_FEEDS), Cancel::default());
        let (mut loads, mut setting) = (Vec::<Load>::new(), 0);
        for (time, step) in steps.into_iter().enumerate() {
            let workspace = Workspace::at(scratch.path()).unwrap();
            let current = |loads: &[Load], feed, file| loads.iter().rposition(|load| (load.feed, load.file) == (feed, file));
            let run = |feed: usize, request| drop(workspace.run(FEEDS[feed], &request, &cancel, &|_| {}).unwrap());
            match step {
                Step::Load(feed, file, rows) => {
                    scratch.write(&format!("{}/{file}.jsonl", FEEDS[feed]), rows.iter().map(as_json).collect::<String>());
                    run(feed, Request::default());
                    if current(&loads, feed, file).is_none_or(|at| loads[at].rows != rows) {
                        loads.push(Load { feed, file, rows, time });
                    }
                }
                Step::Reprocess(feed, file) => if let Some(at) = current(&loads, feed, file) {
                    run(feed, Request { files: vec![format!("{file}.jsonl")], reprocess: true, ..Request::default() });
                    loads[at].time = time;
                },
                Step::Configure(chosen) => {
                    setting = chosen;
                    scratch.write("p.toml", format!("{TWO_FEEDS}{}", SETTINGS[setting]));
                    workspace.apply(&scratch.path().join("p.toml"), false, Caution::default()).unwrap();
                }
                Step::Compact => drop(workspace.compact(&cancel).unwrap()),
            }
            let table = workspace.query("T", &Query::default()).unwrap().collect(&cancel).unwrap();
            let stored: Vec<_> = (0..table.rows).map(|row| table.columns.iter().map(|column| column.get(row).to_string()).collect::<Vec<_>>().join(",")).collect();
            prop_assert_eq!(stored, records(&loads, setting), "after step {}", time);
        }
    }
}
