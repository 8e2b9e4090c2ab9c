//! A collection with its settings resolved: where its files are, and how to read them.

use std::sync::Arc;

use super::load::{Intake, Terms};
use crate::{
    connector::{self, Entry, File, FileSystem},
    data::{Error, Field, Result},
    extract,
    format::{self, Options, Reader},
    model::{Setting, Settings, feeds, schedule},
};

pub const PATH: Setting =
    Setting::new("path", "Path", "a folder, one file or a glob, from the system's root")
        .required()
        .checked(|path| connector::clean(path).map(drop));

pub const PATTERN: Setting = Setting::new(
    "pattern",
    "File pattern",
    "only files with such a name, as in *.csv or orders_*.{csv,xlsx}",
)
.checked(|text| format::glob(text).map(drop));

pub const TOLERANCE: Setting = Setting::new(
    "tolerance",
    "Tolerance",
    "a file with over 100 rejects fails past this share; 10% unless set",
)
.checked(|text| share(text).map(drop));

const ARCHIVE: Setting = Setting::new(
    "archive",
    "Archive folder",
    "files are moved here once they are loaded; from the system's root",
)
.checked(|text| archive(text).map(drop));

pub const PROCESSING: [Setting; 3] = [PATTERN, TOLERANCE, ARCHIVE];

pub fn collection_settings() -> Vec<Setting> {
    [
        &[PATH, schedule::SCHEDULE, schedule::ZONE, schedule::EXPECT_EVERY],
        format::SETTINGS,
        &PROCESSING,
        &feeds::SETTINGS,
    ]
    .concat()
}

fn archive(text: &str) -> Result<String, String> {
    Some(connector::clean(text)?)
        .filter(|folder| !folder.is_empty())
        .ok_or_else(|| "name a folder below the system's root".into())
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What no single setting shows to be wrong.
pub fn check_settings(settings: &Settings) -> Result<(), String> {
    match (settings.parsed(PATH.key, connector::clean)?, settings.parsed(ARCHIVE.key, archive)?) {
        (Some(path), Some(archive)) if is_within(&path, &archive) => {
            Err("`path` lies within `archive`, where nothing is read; archive to another folder".into())
        }
        _ => Ok(()),
    }
}

pub(super) fn tolerance(settings: &Settings) -> Result<f64, String> {
    Ok(settings.parsed(TOLERANCE.key, share)?.unwrap_or(0.1))
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text
        .strip_suffix('%')
        .and_then(|number| number.trim().parse().ok())
        .filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "write a share from 0% to 100%".into())
}

pub struct Inlet {
    pub name: String,
    /// What the collection was first called, from which `rowId()` is made.
    pub first_name: String,
    pub system: Arc<dyn FileSystem>,
    path: String,
    pattern: Option<globset::GlobMatcher>,
    pub(super) archive: Option<String>,
    pub(super) options: Options,
    pub tolerance: f64,
    /// Whether only the newest file counts.
    pub(super) keeps_newest: bool,
    pub holds_documents: bool,
    /// For a run of documents: its extractor, and the system and folder that its records go to as files.
    pub documents: Option<Arc<extract::Reader>>,
    pub storage: Option<(Arc<dyn FileSystem>, String)>,
}

impl Intake for Inlet {
    fn terms(&self) -> Terms<'_> {
        Terms {
            name: &self.name,
            first_name: &self.first_name,
            options: &self.options,
            tolerance: self.tolerance,
        }
    }
}

impl Inlet {
    /// `settings` have no `env:` left in them.
    pub fn new(
        name: &str,
        first_name: &str,
        system: Arc<dyn FileSystem>,
        settings: &Settings,
    ) -> Result<Self> {
        let invalid = |why| Error::definition(format!("collection `{name}`: {why}"));
        check_settings(settings).map_err(invalid)?;
        Ok(Self {
            name: name.into(),
            first_name: first_name.into(),
            keeps_newest: settings.get(feeds::SNAPSHOT.key) == Some("newest"),
            system,
            holds_documents: false,
            documents: None,
            storage: None,
            path: settings.parsed(PATH.key, connector::clean).map_err(invalid)?.unwrap_or_default(),
            pattern: settings.parsed(PATTERN.key, format::glob).map_err(invalid)?,
            archive: settings.parsed(ARCHIVE.key, archive).map_err(invalid)?,
            options: Options::from_settings(settings).map_err(invalid)?,
            tolerance: tolerance(settings).map_err(invalid)?,
        })
    }

    /// Oldest first.
    pub fn files(&self) -> Result<Vec<File>> {
        let mut files = connector::list(
            &*self.system,
            &self.path,
            self.archive.as_ref().is_some_and(|archive| matches!(self.system.entry(archive), Ok(Some(_)))),
        )
        .map_err(|error| error.within(format!("cannot list the files of `{}`", self.name)))?;
        let is_named = |path: &str| {
            self.pattern.as_ref().is_none_or(|glob| {
                glob.is_match(path.rsplit('/').next().unwrap_or(path))
                    || glob.is_match(self.below_folder(path))
            })
        };
        files.retain(|file| {
            is_named(&file.path)
                && !(self.holds_documents && super::external::is_own(&file.path))
                && !self.archive.as_ref().is_some_and(|archive| is_within(&file.path, archive))
        });
        files.drain(..if self.keeps_newest { files.len().saturating_sub(1) } else { 0 });
        Ok(files)
    }

    /// Files to look at, which are those in the archive if no others are there.
    pub fn files_or_archived(&self) -> Result<Vec<File>> {
        match (self.files()?, &self.archive) {
            (files, Some(archive)) if files.is_empty() => Ok(connector::list(&*self.system, archive, true)?),
            (files, _) => Ok(files),
        }
    }

    /// Fails if a file is no longer as it was listed. A bucket's reads are pinned to the version.
    pub(super) fn check_unchanged(&self, file: &File) -> Result<()> {
        if self.system.is_local()
            && !matches!(self.system.entry(&file.path)?, Some(Entry::File(now)) if now.version == file.version)
        {
            return Err(
                Error::input("the file changed while it was read").hint("run again once it is complete")
            );
        }
        Ok(())
    }

    /// A file's path without the folders that the collection's own path spells out.
    pub(super) fn below_folder<'a>(&self, mut path: &'a str) -> &'a str {
        for folder in self.path.split('/') {
            let Some(rest) = path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')) else { break };
            path = rest;
        }
        path
    }

    pub(super) fn read<T>(
        &self,
        file: &File,
        known: &[Field],
        read: impl FnMut(Reader) -> Result<T>,
    ) -> Result<T> {
        let outcome = format::with_reader(&|| self.system.open(file), &file.path, &self.options, known, read);
        outcome.map_err(|error| error.within(format!("cannot read {}", file.path)))
    }
}
