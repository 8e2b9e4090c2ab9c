//! A collection with its settings resolved: where its files are, and how to read them.

use std::sync::Arc;

use crate::{
    connector::{self, File, FileSystem},
    data::{Error, Field, Result},
    format::{self, Options, Reader},
    model::{Setting, Settings},
};

pub const PATH: Setting = Setting {
    required: true,
    check: |path| connector::clean(path).map(drop),
    ..Setting::new("path", "Path", "a folder, one file or a glob, from the system's root")
};
const TOLERANCE: Setting = Setting {
    check: |text| tolerance(text).map(drop),
    ..Setting::new(
        "tolerance",
        "Tolerance",
        "a file with over 100 rejects fails past this share; 10% unless set",
    )
};

pub fn collection_settings() -> Vec<Setting> {
    [&[PATH], format::SETTINGS, &[TOLERANCE]].concat()
}

fn tolerance(text: &str) -> Result<f64, String> {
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
    pub(super) options: Options,
    pub(super) tolerance: f64,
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
        Ok(Self {
            name: name.into(),
            first_name: first_name.into(),
            system,
            path: settings.get(PATH.key).unwrap_or_default().into(),
            options: Options::from_settings(settings).map_err(invalid)?,
            tolerance: settings.get(TOLERANCE.key).map_or(Ok(0.1), tolerance).map_err(invalid)?,
        })
    }

    /// Oldest first.
    pub fn files(&self) -> Result<Vec<File>> {
        connector::list(&*self.system, &self.path)
            .map_err(|error| error.within(format!("cannot list the files of `{}`", self.name)))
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
