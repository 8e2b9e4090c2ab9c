//! Outside systems. A kind of system is one entry in [`KINDS`], from which the wizard and the
//! pipeline file's checks follow. Nothing here sees the store.

mod folder;

use std::{io::Read, path::Path, sync::Arc};

use globset::GlobBuilder;

use crate::{
    data::{Error, Result, words},
    model::{Setting, Settings},
};

pub const KINDS: &[Connector] = &[folder::CONNECTOR];

pub struct Connector {
    pub kind: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    /// Where the data is.
    pub destination: &'static [Setting],
    /// How to be let in, and what to say when there is nothing to set.
    pub authentication: (&'static [Setting], &'static str),
    pub open: fn(&Settings) -> Result<Arc<dyn FileSystem>>,
}

impl Connector {
    pub fn of(kind: &str) -> Result<&'static Self, String> {
        let kinds = || KINDS.iter().map(|connector| connector.kind);
        let unknown = || {
            format!("{} (the kinds are {})", words::no_such("kind", kind, kinds()), words::some_of(kinds()))
        };
        KINDS.iter().find(|connector| connector.kind == kind).ok_or_else(unknown)
    }

    pub fn settings(&self) -> Vec<Setting> {
        [self.destination, self.authentication.0].concat()
    }
}

/// All the files of this machine.
pub fn this_machine() -> Arc<dyn FileSystem> {
    Arc::new(folder::Folder { root: "/".into() })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// From the system's root, with `/` between its parts.
    pub path: String,
    pub size: u64,
    pub modified: i64,
    /// Changes whenever the content may have.
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Folder(String),
    File(File),
}

impl Entry {
    pub fn file(self) -> Option<File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn path(&self) -> &str {
        let (Self::Folder(path) | Self::File(File { path, .. })) = self;
        path
    }

    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }
}

/// A place that holds files. Every path is relative to its root, which is the empty path.
pub trait FileSystem: Send + Sync {
    fn entry(&self, path: &str) -> Result<Option<Entry>>;
    /// What is directly in a folder, leaving out the names that [`is_hidden`] picks.
    fn browse(&self, folder: &str) -> Result<Vec<Entry>>;
    /// The files at any depth in a folder, likewise.
    fn walk(&self, folder: &str) -> Result<Vec<File>>;
    fn open(&self, file: &File) -> Result<Box<dyn Read + Send>>;
    fn create_folder(&self, path: &str) -> Result<()>;
    /// Copies a local file to `path`, whole or not at all, and never over another.
    fn upload(&self, from: &Path, path: &str) -> Result<()>;
}

/// Names that hold no data: hidden files, locks, markers and downloads that aren't finished.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || ["~", ".tmp", ".part", ".crdownload"].iter().any(|end| name.ends_with(end))
        || matches!(name, "_SUCCESS" | "Thumbs.db" | "desktop.ini" | "__MACOSX")
}

/// A path in its one spelling, provided that it stays within the root.
pub fn clean(path: &str) -> Result<String, String> {
    if path.starts_with('/') || path.split(['/', '\\']).any(|part| part == "..") {
        return Err("a path starts at the system's root and stays within it".into());
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// The files that a folder, a file or a glob stands for, oldest first.
pub fn list(system: &dyn FileSystem, pattern: &str) -> Result<Vec<File>> {
    let pattern = clean(pattern).map_err(Error::definition)?;
    let missing = |path: &str| {
        Error::input(format!("there is nothing at `{path}`"))
            .hint("create the folder, or correct the collection's `path`")
    };
    let mut files = match (system.entry(&pattern)?, pattern.find(['*', '?', '[', '{'])) {
        (Some(Entry::File(file)), _) => vec![file],
        (Some(Entry::Folder(_)), _) => system.walk(&pattern)?,
        (None, None) => return Err(missing(&pattern)),
        (None, Some(wildcard)) => {
            let glob = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build();
            let glob = glob
                .map_err(|cause| {
                    Error::definition("the collection's `path` is not a valid glob").caused_by(cause)
                })?
                .compile_matcher();
            let folder = pattern[..wildcard].rsplit_once('/').map_or("", |(folder, _)| folder);
            system.entry(folder)?.ok_or_else(|| missing(folder))?;
            let candidates = match pattern[wildcard..].contains('/') || pattern.contains("**") {
                true => system.walk(folder)?,
                false => system.browse(folder)?.into_iter().filter_map(Entry::file).collect(),
            };
            candidates.into_iter().filter(|file| glob.is_match(&file.path)).collect()
        }
    };
    files.sort_unstable_by(|a, b| (a.modified, &a.path).cmp(&(b.modified, &b.path)));
    Ok(files)
}
