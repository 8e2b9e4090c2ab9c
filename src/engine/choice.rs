//! Which of a collection's files a run takes.

use std::collections::{BTreeSet, HashSet};

use super::{FileState, FileStatus, Inlet, PATH, Request};
use crate::{
    connector::{self, Entry},
    data::{Error, Result, time, words},
    store::Run,
};

/// A scheduled run leaves a local file alone until it has been unchanged for this long.
const SETTLED: i64 = 60 * time::SECOND;

/// The paths of the files that were asked for.
fn named<'a>(statuses: &'a [FileStatus], request: &Request) -> Result<HashSet<&'a str>> {
    let mut named = HashSet::new();
    let present =
        statuses.iter().filter(|status| !request.files.is_empty() && status.state != FileState::Gone);
    let present: BTreeSet<&str> = present.map(|status| status.file.path.as_str()).collect();
    for asked in &request.files {
        let cleaned = connector::clean(asked).unwrap_or_else(|_| asked.clone());
        // A name alone will do, and so will a path from somewhere above the system's root.
        let ends =
            |long: &str, short: &str| long.strip_suffix(short).is_some_and(|before| before.ends_with('/'));
        let matches: Vec<&str> = match present.get(cleaned.as_str()) {
            Some(path) => vec![path],
            None => {
                present.iter().copied().filter(|path| ends(path, &cleaned) || ends(&cleaned, path)).collect()
            }
        };
        match matches.as_slice() {
            [path] => named.insert(*path),
            [] => {
                return Err(Error::input(words::no_such("file", asked, present.iter().copied()))
                    .hint(format!("it has to be within the collection's `{}`", PATH.key)));
            }
            several => return Err(Error::input(format!("`{asked}` could be {}", words::some_of(several)))),
        };
    }
    Ok(named)
}

/// Looks at archived files as they are now, which only a run that reads them again needs.
pub fn find_archived(inlet: &Inlet, statuses: &mut [FileStatus]) -> Result<()> {
    for status in statuses.iter_mut().filter(|status| status.state == FileState::Archived) {
        match inlet.system.entry(&status.file.path)?.and_then(Entry::file) {
            Some(now) => (status.file.size, status.file.version) = (now.size, now.version),
            None => status.state = FileState::Gone,
        }
    }
    // They came before the files that are still to be loaded.
    statuses.sort_by_key(|status| status.state != FileState::Archived);
    Ok(())
}

pub fn is_unsettled(inlet: &Inlet, status: &FileStatus, request: &Request, now: i64) -> bool {
    request.scheduled
        && status.state.is_pending()
        && inlet.system.is_local()
        && (now - status.file.modified).abs() < SETTLED
}

pub fn would_fail_again(status: &FileStatus, revision: u64) -> bool {
    status.state == FileState::Failed
        && status.entry.failure.as_ref().is_some_and(|failure| failure.revision == Some(revision))
}

/// The files to read, in order. What is passed over goes into the run's notes.
pub fn choose<'a>(
    inlet: &Inlet,
    statuses: &'a [FileStatus],
    request: &Request,
    mapping: u64,
    run: &mut Run,
) -> Result<Vec<&'a FileStatus>> {
    let named = named(statuses, request)?;
    let considered =
        statuses.iter().filter(|status| named.is_empty() || named.contains(status.file.path.as_str()));
    let (chosen, left): (Vec<_>, Vec<_>) = considered.partition(|status| match status.state {
        FileState::New | FileState::Changed => !is_unsettled(inlet, status, request, run.started),
        FileState::Failed => {
            request.retry || request.reprocess || !named.is_empty() || !would_fail_again(status, run.revision)
        }
        _ if status.is_undone() => !named.is_empty(),
        FileState::Loaded | FileState::Archived => request.reprocess,
        FileState::Gone => false,
    });
    let paths =
        |state| left.iter().filter(move |status| status.state == state).map(|status| &status.file.path);
    if request.reprocess && paths(FileState::Gone).next().is_some() {
        run.notes
            .push(format!("rows stay from files that are gone: {}", words::some_of(paths(FileState::Gone))));
    }
    let undone = || left.iter().filter(|status| status.is_undone()).map(|status| &status.file.path);
    if undone().next().is_some() && (request.reprocess || chosen.is_empty()) {
        run.notes.push(format!("undone, and left unless chosen with --file: {}", words::some_of(undone())));
    }
    if paths(FileState::Failed).next().is_some() {
        run.warnings.push(format!(
            "left until changed or retried, after failing earlier: {}",
            words::some_of(paths(FileState::Failed))
        ));
    }
    match (
        left.iter().filter(|status| status.is_stale(mapping)).count(),
        left.iter().filter(|status| status.state.is_pending()).count(),
    ) {
        (0, 0) if chosen.is_empty() && left.iter().all(|status| status.state == FileState::Gone) => {
            run.notes.push("there are no files".into())
        }
        (0, 0) if chosen.is_empty() => run.notes.push("no file is new or changed".into()),
        (0, 0) => {}
        (0, fresh) => run.notes.push(format!(
            "{} changed in the last minute, and will be taken later",
            words::count(fresh, "file")
        )),
        (stale, _) => run.notes.push(format!(
            "the mapping has changed since {} loaded; reprocess to apply it",
            words::count(stale, "file")
        )),
    }
    Ok(chosen)
}
