//! The store against the plainest model of the rules: a list of runs, folded from the start each time.

use std::collections::BTreeMap;

use braid::{
    engine::Request,
    parallel::{Cancel, Flow},
    query::Query,
    workspace::{Caution, Chosen, Workspace},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::scratch::Scratch;

/// `B` and `D` are one feed, and `D` may be a snapshot.
const COLLECTIONS: [&str; 3] = ["A", "B", "D"];
const DUMP: usize = 2;
const KEPT: usize = 3;
const FIELDS: [&str; 2] = ["x", "n"];
const RULES: [&str; 8] = [
    "",
    "persistence = 'replace'",
    "survivorship = 'max'",
    "survivorship = 'min'",
    "survivorship = 'longest'",
    "survivorship = { prefer = ['B'] }",
    "survivorship = { newest = 'x' }",
    "merge-include = ['n']",
];

fn pipeline(rule: &str, has_snapshot: bool) -> String {
    let snapshot = if has_snapshot { "all" } else { "none" };
    format!(
        r#"
system.Files = {{ kind = "folder", root = "." }}
collection.A = {{ system = "Files", path = "A", source = "Row", keep-runs = {KEPT} }}
collection.B = {{ system = "Files", path = "B", source = "Row", keep-runs = {KEPT}, feed = "F" }}
collection.D = {{ system = "Files", path = "D", source = "Row", keep-runs = {KEPT}, feed = "F", snapshot = "{snapshot}" }}
source.Row.fields = {{ key = "string", x = "date", n = "int", gone = "boolean", lines.list.fields = {{ sku = "int", x = "date", n = "int" }} }}
transform.Row-T = {{ from = "Row", to = "T", delete-when = "gone", map = {{ id = "key", x = "x", n = "n" }} }}
transform.Row-L = {{ from = "Row", to = "L", each = "lines", parent = "key", delete-when = "gone", map = {{ id = "item.sku", x = "item.x", n = "item.n" }} }}
[entity.T]
fields = {{ x = "date", n = "int" }}
{rule}
[entity.L]
fields = {{ x = "date", n = "int" }}
{rule}
"#
    )
}

/// For each field nothing, a null or a value.
type Cells = [Option<Option<u8>>; 2];

#[derive(Clone, Debug)]
struct Row {
    id: u8,
    /// None for a delete.
    cells: Option<Cells>,
    /// For each of two products, whether it is among them.
    lines: Option<[Option<Cells>; 2]>,
    is_broken: bool,
}

#[derive(Clone, Debug)]
enum Step {
    /// Writes one of a collection's files, perhaps over an earlier version, and runs the collection.
    Load(usize, u8, Vec<Row>),
    Reprocess(usize, u8),
    /// Corrects the first of a collection's rejects, and replays it.
    Replay(usize),
    /// Undoes or redoes one of the latest runs.
    Turn(usize),
    Configure(usize),
    Compact,
}

/// One file as one run read it, or one row of it as a replay did.
#[derive(Clone)]
struct Load {
    run: u64,
    collection: usize,
    file: u8,
    /// The step at which this version of the file was first read, and that at which this reading was.
    place: usize,
    time: usize,
    /// With their lines.
    rows: Vec<(u64, Row)>,
    is_replay: bool,
    is_snapshot: bool,
}

#[derive(Default)]
struct Model {
    loads: Vec<Load>,
    undone: Vec<u64>,
}

/// A value, with the run, the file and the line that it came from.
type Told = Option<(String, u64, String, u64)>;

fn printed(field: usize, value: u8) -> String {
    if field == 0 { format!("2026-01-{:02}", 1 + value % 28) } else { value.to_string() }
}

impl Model {
    fn standing(&self) -> Vec<&Load> {
        let happened = || self.loads.iter().filter(|load| !self.undone.contains(&load.run));
        let stands = |load: &&Load| {
            let is_read_again = happened()
                .any(|other| !other.is_replay && other.place == load.place && other.time > load.time);
            let is_cut_off =
                load.collection != 0 && happened().any(|dump| dump.is_snapshot && dump.place > load.place);
            let has_its_file =
                happened().any(|file| !file.is_replay && (file.time, file.file) == (load.time, load.file));
            has_its_file && !is_read_again && !is_cut_off
        };
        happened().filter(stands).collect()
    }

    fn records(&self, of_lines: bool, rule: &str) -> BTreeMap<String, [Told; 2]> {
        let mut rows: Vec<_> = self
            .standing()
            .into_iter()
            .flat_map(|load| load.rows.iter().map(move |(line, row)| (load, *line, row)))
            .collect();
        rows.sort_by_key(|(load, line, _)| (load.place, *line));
        let mut by_id = BTreeMap::<String, [Vec<(&Load, u64, Cells)>; 2]>::new();
        for (load, line, row) in rows.into_iter().filter(|(.., row)| !row.is_broken) {
            let lines = row.cells.map_or(Some([None; 2]), |_| row.lines).into_iter().flatten().enumerate();
            let said: Vec<_> = match of_lines {
                true => lines.map(|(sku, cells)| (format!("{}/{sku}", row.id), cells)).collect(),
                false => vec![(row.id.to_string(), row.cells)],
            };
            for (id, cells) in said {
                let feed = &mut by_id.entry(id).or_default()[load.collection.min(1)];
                match cells {
                    Some(cells) => feed.push((load, line, cells)),
                    None => feed.clear(),
                }
            }
        }
        by_id.retain(|_, feeds| feeds.iter().any(|feed| !feed.is_empty()));
        by_id.into_iter().map(|(id, feeds)| (id, [0, 1].map(|field| choose(&feeds, field, rule)))).collect()
    }
}

fn choose(feeds: &[Vec<(&Load, u64, Cells)>; 2], field: usize, rule: &str) -> Told {
    let held = |feed: usize, field: usize| {
        feeds[feed]
            .iter()
            .rfind(|(.., cells)| cells[field].is_some())
            .filter(|(.., cells)| cells[field] != Some(None))
    };
    let number = |field: usize, cells: &Cells| {
        cells[field]
            .flatten()
            .map_or(0, |value| if field == 0 { 1 + i64::from(value % 28) } else { value.into() })
    };
    let merit = |feed: usize, cells: &Cells| match rule {
        _ if rule.contains("max") => number(field, cells),
        _ if rule.contains("min") => -number(field, cells),
        _ if rule.contains("longest") && field == 1 => number(field, cells).to_string().len() as i64,
        _ if rule.contains("prefer") => feed as i64,
        _ if rule.contains("newest") => held(feed, 0).map_or(0, |(.., cells)| number(0, cells)),
        _ => 0,
    };
    let (load, line, cells) = match rule {
        _ if rule.contains("replace") => {
            feeds.iter().filter_map(|feed| feed.last()).max_by_key(|(load, ..)| load.time)
        }
        _ if rule.contains("include") && field == 0 => {
            feeds.iter().filter_map(|feed| feed.first()).min_by_key(|(load, ..)| load.place)
        }
        _ => (0..2)
            .filter_map(|feed| Some((feed, held(feed, field)?)))
            .max_by_key(|(feed, (load, _, cells))| (merit(*feed, cells), load.time))
            .map(|(_, held)| held),
    }?;
    Some((
        printed(field, cells[field]??),
        load.run,
        format!("{}/{}.jsonl", COLLECTIONS[load.collection], load.file),
        *line,
    ))
}

fn as_json(row: &Row) -> String {
    let object = |cells: &Cells| -> serde_json::Map<_, _> {
        (0..2)
            .filter_map(|field| {
                Some((FIELDS[field].to_owned(), json!(cells[field]?.map(|value| printed(field, value)))))
            })
            .collect()
    };
    let mut all = row.cells.as_ref().map_or([("gone".into(), true.into())].into_iter().collect(), object);
    let line = |(sku, cells): (usize, &Option<Cells>)| {
        Some(Value::Object(object(cells.as_ref()?).into_iter().chain([("sku".into(), sku.into())]).collect()))
    };
    all.extend(row.lines.map(|lines| ("lines".into(), lines.iter().enumerate().filter_map(line).collect())));
    all.insert("key".into(), row.id.into());
    format!("{}{}\n", Value::Object(all), if row.is_broken { "," } else { "" })
}

fn any_step() -> impl Strategy<Value = Step> {
    let cells =
        || prop::array::uniform2(prop::option::weighted(0.5, prop::option::weighted(0.8, any::<u8>())));
    let lines = prop::option::weighted(0.7, prop::array::uniform2(prop::option::weighted(0.8, cells())));
    let row = (0..3_u8, prop::option::weighted(0.93, cells()), lines, prop::bool::weighted(0.04))
        .prop_map(|(id, cells, lines, is_broken)| Row { id, cells, lines, is_broken });
    let rows = prop::collection::vec(row, 2..40)
        .prop_flat_map(|rows| prop_oneof![3 => Just(rows[..2].to_vec()), 1 => Just(rows)]);
    prop_oneof![
        14 => (prop_oneof![3 => 0..2_usize, 1 => Just(DUMP)], 0..3_u8, rows).prop_map(|(collection, file, rows)| Step::Load(collection, file, rows)),
        3 => (0..3_usize, 0..3_u8).prop_map(|(collection, file)| Step::Reprocess(collection, file)),
        4 => (0..3_usize).prop_map(Step::Replay),
        7 => (0..7_usize).prop_map(Step::Turn),
        3 => (0..RULES.len()).prop_map(Step::Configure),
        3 => Just(Step::Compact),
    ]
}

/// Takes a step in both. A snapshot has just one file.
fn take(
    step: Step,
    time: usize,
    has_snapshot: bool,
    scratch: &Scratch,
    workspace: &Workspace,
    model: &mut Model,
) {
    let cancel = Cancel::default();
    match step {
        Step::Load(collection, file, mut rows) => {
            let is_snapshot = has_snapshot && collection == DUMP;
            let file = if is_snapshot { 0 } else { file };
            // No two versions are the same, and the first row shows that the file is JSON Lines.
            rows[0].is_broken = false;
            let text = rows.iter().map(as_json).collect::<String>() + " ".repeat(time).as_str();
            scratch.write(&format!("{}/{file}.jsonl", COLLECTIONS[collection]), text);
            let run = workspace
                .run(
                    COLLECTIONS[collection],
                    &Request { force: true, ..Request::default() },
                    &cancel,
                    &|_| {},
                )
                .unwrap();
            assert_eq!(run.files, 1, "{:?}", run.remarks());
            model.loads.push(Load {
                run: run.number,
                collection,
                file,
                place: time,
                time,
                rows: (1..).zip(rows).collect(),
                is_replay: false,
                is_snapshot,
            });
        }
        Step::Reprocess(collection, file) => {
            let Some(last) = model
                .loads
                .iter()
                .rfind(|load| (load.collection, load.file, load.is_replay) == (collection, file, false))
            else {
                return;
            };
            let files = if last.is_snapshot { Vec::new() } else { vec![format!("{file}.jsonl")] };
            let run = workspace
                .run(
                    COLLECTIONS[collection],
                    &Request { files, reprocess: true, force: true, ..Request::default() },
                    &cancel,
                    &|_| {},
                )
                .unwrap();
            model.loads.push(Load { run: run.number, time, ..last.clone() });
        }
        Step::Replay(collection) => {
            let (name, mut waiting) = (COLLECTIONS[collection], Vec::new());
            workspace
                .rejects(Some(name), &Chosen::default(), |reject| Ok((waiting.push(reject), Flow::More).1))
                .unwrap();
            let standing = || model.standing().into_iter().filter(|load| load.collection == collection);
            let broken = standing().flat_map(|load| &load.rows).filter(|(_, row)| row.is_broken).count();
            assert_eq!(
                waiting.len(),
                broken - standing().filter(|load| load.is_replay).count(),
                "at step {time}"
            );
            let Some(first) = waiting.first() else { return };
            let load = standing().find(|load| load.run == first.run).unwrap().clone();
            let row = Row { is_broken: false, ..load.rows[first.reject.line as usize - 1].1.clone() };
            workspace.correct(name, &first.key(), &as_json(&row)).unwrap();
            let run =
                workspace.replay(name, &Chosen(vec![first.key()]), &Request::default(), &cancel).unwrap();
            model.loads.push(Load {
                run: run.number,
                rows: vec![(first.reject.line, row)],
                is_replay: true,
                is_snapshot: false,
                ..load
            });
        }
        Step::Turn(back) => {
            let Some(load) = model.loads.iter().rev().nth(back) else { return };
            let later = || {
                model.loads.iter().filter(|other| other.collection == load.collection && other.run > load.run)
            };
            let is_read_again = !load.is_replay
                && later().any(|other| {
                    other.place == load.place && !other.is_replay && !model.undone.contains(&other.run)
                });
            let (run, undo) = (load.run, !model.undone.contains(&load.run));
            match workspace.turn(run, undo, false) {
                Err(error) if load.is_replay && !undo && error.message.contains("have since been") => {}
                turned => {
                    assert_eq!(
                        turned.is_ok(),
                        later().count() < KEPT && !is_read_again,
                        "at step {time}: {turned:?}"
                    );
                    turned.iter().for_each(|_| {
                        if undo { model.undone.push(run) } else { model.undone.retain(|other| *other != run) }
                    });
                }
            }
        }
        Step::Compact => drop(workspace.compact(&cancel).unwrap()),
        Step::Configure(_) => {}
    }
}

/// The records by a query, with the origins that `why` gives.
fn stored(workspace: &Workspace, entity: &str) -> BTreeMap<String, [Told; 2]> {
    let table = workspace.query(entity, &Query::default()).unwrap().collect(&Cancel::default()).unwrap();
    let record = |row| {
        let id = table.columns[0].get(row).to_string();
        let why = workspace.why(entity, &id, None).unwrap();
        let told = |field: usize| {
            let (value, chosen) = (table.columns[field + 1].get(row), why.fields[field].chosen());
            assert_eq!(
                chosen.and_then(|claim| Some(claim.value.clone()?.0)),
                (!value.is_null()).then(|| value.to_string())
            );
            let source = &chosen.filter(|_| !value.is_null())?.source;
            Some((value.to_string(), source.run, source.file.clone()?, source.line?))
        };
        (id.clone(), [0, 1].map(told))
    };
    (0..table.rows).map(record).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn the_store_agrees_with_a_list_of_runs_on_every_value_and_its_origin(has_snapshot: bool, steps in prop::collection::vec(any_step(), 50..70)) {
        let (scratch, mut model, mut rule) = (Scratch::with(&pipeline("", has_snapshot)), Model::default(), "");
        for (time, step) in steps.into_iter().enumerate() {
            let workspace = Workspace::at(scratch.path()).unwrap();
            if let Step::Configure(chosen) = step {
                rule = RULES[chosen % (RULES.len() - usize::from(has_snapshot))];
                scratch.write("p.toml", pipeline(rule, has_snapshot));
                workspace.apply(&scratch.path().join("p.toml"), false, None, Caution::default()).unwrap();
            }
            take(step, time, has_snapshot, &scratch, &workspace, &mut model);
            for (entity, of_lines) in [("T", false), ("L", true)] {
                prop_assert_eq!(stored(&workspace, entity), model.records(of_lines, rule), "{} after step {}, with `{}`", entity, time, rule);
            }
        }
    }
}
