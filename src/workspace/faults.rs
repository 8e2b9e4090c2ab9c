//! Has the disk fail at each write of each kind of work, and checks what is left.

use std::{fs, path::Path};

use super::{Caution, Workspace};
use crate::{
    data::Result,
    engine::Request,
    parallel::Cancel,
    query::Query,
    store::{
        RunState,
        failing::{Disk, Fault},
    },
};

const PIPELINE: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.A = { system = "Files", path = "A", source = "Row" }
collection.B = { system = "Files", path = "B", source = "Row" }
source.Row.fields = { key = "string", x = "string", n = "int" }
entity.T.fields = { x = "string", n = "int" }
transform.Row-T = { from = "Row", to = "T", map = { id = "key", x = "x", n = "n" } }
"#;

type Work = fn(&Workspace) -> Result<()>;

fn load(workspace: &Workspace, collection: &str) -> Result<()> {
    let request = Request { retry: true, ..Request::default() };
    let run = workspace.run(collection, &request, &Cancel::default(), &|_| {})?;
    (run.state == RunState::Completed)
        .then_some(())
        .ok_or_else(|| crate::data::Error::input("the run failed"))
}

const WORK: [(&str, Work); 4] = [
    ("a load", |workspace| load(workspace, "B")),
    ("a compaction", |workspace| workspace.compact(&Cancel::default()).map(drop)),
    ("an undo", |workspace| match workspace.past_run(2)?.is_undone {
        true => Ok(()),
        false => workspace.turn(2, true, false).map(drop),
    }),
    ("an apply", |workspace| {
        workspace
            .apply(&workspace.folder().join("next.toml"), true, None, Caution { force: true, dry_run: false })
            .map(drop)
    }),
];

/// Two runs of `A` have been acknowledged, and `B` has a file to load.
fn prepare(folder: &Path) {
    let file = |path: &str, from: u64| {
        let rows = (from..from + 3_000).map(|row| {
            format!(
                "k{row},{:x},{}\n",
                row.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ from,
                if row % 1_000 == 0 { "bad".into() } else { from.to_string() }
            )
        });
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), format!("key,x,n\n{}", rows.collect::<String>())).unwrap();
    };
    fs::write(folder.join("pipeline.toml"), PIPELINE).unwrap();
    fs::write(
        folder.join("next.toml"),
        PIPELINE.replace("T.fields = { x = \"string\", ", "T.fields = { ").replace("x = \"x\", ", ""),
    )
    .unwrap();
    let workspace = Workspace::at(folder).unwrap();
    workspace.apply(&folder.join("pipeline.toml"), false, None, Caution::default()).unwrap();
    for (path, from) in [("A/1.csv", 0), ("A/2.csv", 2_000)] {
        file(path, from);
        load(&workspace, "A").unwrap();
    }
    file("B/1.csv", 4_000);
}

/// The records, and how many rejects are waiting.
fn contents(folder: &Path) -> (Vec<String>, u64) {
    let workspace = Workspace::at(folder).unwrap();
    let records = workspace.query("T", &Query::default()).unwrap().collect(&Cancel::default()).unwrap();
    let cells =
        records.columns.iter().flat_map(|column| (0..records.rows).map(|row| column.get(row).to_string()));
    (cells.collect(), workspace.overview().unwrap().collections.values().map(|status| status.rejects).sum())
}

/// Fails at every `stride`th operation.
fn try_faults(stride: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join(".braid/store.redb"));
    prepare(folder);
    let (image, before) = (fs::read(&file).unwrap(), contents(folder));
    for (name, work) in WORK {
        let attempt = |fault, at| {
            fs::write(&file, &image).unwrap();
            let (mut workspace, disk) = (Workspace::at(folder).unwrap(), Disk::new(&file, fault, at));
            workspace.store.disk = Some(disk.clone());
            let is_acknowledged = work(&workspace).is_ok();
            drop(workspace);
            let mut disk = disk.lock().unwrap();
            disk.restart(&file);
            (is_acknowledged, disk.operations)
        };
        let ((is_done, operations), after) = (attempt(Fault::IoError, u64::MAX - 1), contents(folder));
        assert!(is_done && (after != before) == (name != "a compaction"), "{name}");
        let mut refused = 0;
        for (nth, fault) in
            [Fault::IoError, Fault::FullDisk, Fault::PowerCut, Fault::Reordering].into_iter().enumerate()
        {
            for at in (nth as u64 % stride as u64..operations).step_by(stride) {
                let ((is_acknowledged, _), case) =
                    (attempt(fault, at), format!("{fault:?} at operation {at} of {name}"));
                let left = contents(folder);
                assert!(
                    left == after || (left == before && !is_acknowledged),
                    "{case} left something half done"
                );
                let workspace = Workspace::at(folder).unwrap();
                assert_eq!(workspace.check_store(&Cancel::default()).unwrap().faults, [""; 0], "{case}");
                work(&workspace).unwrap_or_else(|error| panic!("after {case}: {error}"));
                assert!(contents(folder) == after, "after {case}, doing it again gave other records");
                refused += u64::from(!is_acknowledged);
            }
        }
        assert!(refused > 0, "no fault reached {name}");
        println!("{name}: {operations} operations, and {refused} faults that failed it");
    }
}

#[test]
fn some_faults_of_the_disk_lose_nothing() {
    try_faults(23);
}

#[test]
#[ignore = "takes minutes"]
fn a_fault_at_any_write_loses_nothing() {
    try_faults(1);
}
