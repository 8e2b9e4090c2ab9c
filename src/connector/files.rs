//! What every place that holds files can do, and the files that a path stands for.

use std::path::Path;

use globset::GlobBuilder;

use crate::{
    data::{Error, Result},
    format::Content,
};

pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    Never,
    Yes,
}

/// A place that holds files. Every path is relative to its root, which is the empty path.
pub trait FileSystem: Send + Sync {
    fn entry(&self, path: &str) -> Result<Option<Entry>>;
    /// What is directly in a folder, leaving out the names that [`is_hidden`] picks.
    fn browse(&self, folder: &str) -> Result<Vec<Entry>>;
    /// The files at any depth in a folder, likewise.
    fn walk(&self, folder: &str) -> Result<Vec<File>>;
    /// Returns at once. A system that is far away starts to fetch the file.
    fn open(&self, file: &File) -> Result<Box<dyn Content>>;

    /// Whether it has real folders, and files that can be read while they are written. A bucket has neither.
    fn is_local(&self) -> bool;

    /// Moves a file, unless it has changed since it was listed, and gives it as it is then.
    fn move_file(&self, file: &File, to: &str) -> Result<Option<File>>;

    /// It is no mistake if the file isn't there.
    fn remove(&self, path: &str) -> Result<()>;

    fn create_folder(&self, path: &str) -> Result<()>;
    /// Copies a local file to `path`, whole or not at all.
    fn upload(&self, from: &Path, path: &str, overwrite: Overwrite) -> Result<()>;
    /// Tells a path here from the same one in another system.
    fn place(&self, path: &str) -> String;
}

/// Names that hold no data: hidden files, locks, markers, read-me notes and downloads that aren't finished.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || [
            "~",
            ".tmp",
            ".TMP",
            ".temp",
            ".part",
            ".partial",
            ".filepart",
            ".crdownload",
            "._COPYING_",
            "_$folder$",
        ]
        .iter()
        .any(|end| name.ends_with(end))
        || matches!(
            name,
            "_SUCCESS"
                | "_temporary"
                | "_metadata"
                | "_common_metadata"
                | "Thumbs.db"
                | "desktop.ini"
                | "__MACOSX"
        )
        || ["readme", "readme.md", "readme.txt"].iter().any(|note| name.eq_ignore_ascii_case(note))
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

/// The files that a folder, a file or a glob stands for, oldest first. `may_have_gone` says that
/// it is no mistake if there is nothing at the path.
pub fn list(system: &dyn FileSystem, pattern: &str, may_have_gone: bool) -> Result<Vec<File>> {
    let pattern = clean(pattern).map_err(Error::definition)?;
    let missing = |path: &str| {
        Error::input(format!("there is nothing at `{path}`"))
            .hint("create the folder, or correct the collection's `path`")
    };
    let mut files = match (system.entry(&pattern)?, pattern.find(WILDCARDS)) {
        (Some(Entry::File(file)), _) => vec![file],
        (Some(Entry::Folder(_)), _) => system.walk(&pattern)?,
        // A bucket's folder goes when its last file does.
        (None, None) if may_have_gone || !system.is_local() => Vec::new(),
        (None, None) => return Err(missing(&pattern)),
        (None, Some(wildcard)) => {
            let glob = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build();
            let glob = glob
                .map_err(|cause| {
                    Error::definition("the collection's `path` is not a valid glob").caused_by(cause)
                })?
                .compile_matcher();
            let folder = pattern[..wildcard].rsplit_once('/').map_or("", |(folder, _)| folder);
            if system.is_local() {
                system.entry(folder)?.ok_or_else(|| missing(folder))?;
            }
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
