//! Loads a file, a folder or a glob into an entity, through a branch that is inferred for it.

use std::path::{Path, PathBuf};

use super::{
    Applied, Caution, Workspace, branch,
    edit::{absolute, within},
};
use crate::{
    connector,
    data::{Error, Kind, Result},
    engine::{self, PATH, Request},
    model::{Collection, Pipeline, Settings, System, names},
    parallel::Cancel,
    store::{Progress, Run},
};

#[derive(Clone, Debug, Default)]
pub struct Import {
    pub file: PathBuf,
    pub entity: String,
    pub id: Option<String>,
    /// For the collection.
    pub settings: Settings,
    pub dry_run: bool,
}

impl Workspace {
    /// Saves a branch from a file to an entity, or brings the one that it has up to date. Gives its collection.
    pub fn infer_branch(&self, import: &Import, cancel: &Cancel) -> Result<(Applied, String)> {
        names::check_node(&import.entity)
            .map_err(|why| Error::new(Kind::Usage, format!("--entity: {why}")))?;
        let path = absolute(&import.file)?;
        let refuse =
            |why: &str| Error::input(format!("cannot import {}", import.file.display())).caused_by(why);
        match std::fs::metadata(&path) {
            Err(_) if is_glob(&path) => {}
            Err(cause) => return Err(refuse(&cause.to_string())),
            Ok(metadata) if metadata.is_dir() => {}
            Ok(metadata) if !metadata.is_file() => return Err(refuse("it is not a file or a folder")),
            Ok(metadata) if metadata.len() == 0 => return Err(refuse("the file is empty")),
            Ok(_) => {}
        }
        let mut pipeline = self.pipeline_or_empty()?;
        let name = self.place(&mut pipeline, &path, import);
        let collection = &pipeline.collections[&name];
        let inlet = self.inlet_of(&pipeline, &name, &name, collection)?;
        let known = collection
            .source
            .as_ref()
            .and_then(|source| pipeline.schemas.get(source))
            .map_or(&[][..], |source| &source.fields);
        let files = Some(inlet.files()?)
            .filter(|files| !files.is_empty())
            .ok_or_else(|| refuse("no file is there"))?;
        let inferred = engine::infer(&inlet, &files, known, usize::MAX, cancel)?;

        let mut applied = self.change(Caution { force: false, dry_run: import.dry_run }, |pipeline| {
            let name = self.place(pipeline, &path, import);
            branch::grow(pipeline, &name, import, &inferred).map(|()| Vec::new())
        })?;
        applied.unfinished.clear();
        applied.warnings.extend(inferred.undecided.iter().map(|(field, _)| {
            format!("`{field}` stays text, because its dates could have the day or the month first; to settle it, give it a type and a `format`")
        }));
        applied.warnings.extend(inferred.unmarked.iter().map(|field| {
            format!("`{field}` stays text, because its numbers could have thousands or decimals; to settle it, give it a type and a `format`")
        }));
        let guessed_header = inferred
            .detected
            .iter()
            .find(|(key, line)| *key == "header" && line != "1" && import.settings.get(key).is_none());
        applied.warnings.extend(guessed_header.map(|(_, line)| match line.as_str() {
            "false" => "the first row looks like data, so the file is read with no header; --header 1 overrides that".into(),
            line => format!("line {line} is read as the header, and what is above it as a title; --header overrides that"),
        }));
        let guessed_sheet =
            inferred.detected.iter().find(|(key, _)| *key == "sheet" && import.settings.get(key).is_none());
        applied.warnings.extend(guessed_sheet.map(|(_, name)| {
            format!("of the workbook's sheets only `{name}` is read; --sheet picks another")
        }));
        let is_xml = inferred.detected.contains(&("format", "xml".into()));
        let guessed_records = inferred.detected.iter().find(|(key, path)| {
            *key == "record-path" && (path.contains('.') || is_xml) && import.settings.get(key).is_none()
        });
        applied.warnings.extend(
            guessed_records
                .map(|(_, path)| format!("the records are read at `{path}`; --record-path overrides that")),
        );
        Ok((applied, name))
    }

    /// Infers the branch, and runs it.
    pub fn import(
        &self,
        import: &Import,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Applied, Run)> {
        let (applied, name) = self.infer_branch(import, cancel)?;
        // With a new mapping or new settings, the same file has something new to give.
        let reprocess = !applied.changes.is_empty();
        let request = Request { reprocess, retry: true, dry_run: import.dry_run, ..Request::default() };
        let run = engine::run(
            &self.store,
            &applied.catalog,
            &self.inlet(&applied.catalog, &name)?,
            &request,
            cancel,
            show,
        )?;
        Ok((applied, run))
    }

    /// The collection of just this path, with a system for its folder. Either is added if need be.
    fn place(&self, pipeline: &mut Pipeline, path: &Path, import: &Import) -> String {
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let folder =
            path.ancestors().skip(1).find(|folder| !is_glob(folder) || folder.is_dir()).unwrap_or(path);
        let file =
            text(path.strip_prefix(folder).ok().map(Path::as_os_str)).replace(std::path::MAIN_SEPARATOR, "/");
        let file = if file.is_empty() { ".".into() } else { file };
        let file = if file.starts_with(Settings::FROM_ENVIRONMENT) { format!("./{file}") } else { file };
        let mut system = System { kind: "folder".into(), ..System::default() };
        system.settings.set("root", &within(&self.folder, folder).to_string_lossy());
        // A link that the user names is meant.
        system.settings.set(connector::LINKS.key, if path.is_symlink() { "anywhere" } else { "" });
        let same_folder = pipeline
            .systems
            .iter()
            .find(|(_, each)| each.kind == system.kind && each.settings == system.settings);
        let system_name = same_folder.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            names::unused(&names::for_node(&text(folder.file_name()), "Files"), |name| {
                pipeline.systems.contains_key(name)
            })
        });
        pipeline.systems.entry(system_name.clone()).or_insert(system);
        // Sharing a collection with another entity would run that one's branch again too.
        let leads_here = |each: &Collection| {
            each.source
                .as_deref()
                .is_none_or(|source| pipeline.downstream(source).contains(import.entity.as_str()))
        };
        let same_file = pipeline
            .collections_of(&system_name)
            .find(|(_, each)| each.settings.get(PATH.key) == Some(&file) && leads_here(each));
        let name = same_file.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            names::unused(&names::for_node(&text(path.file_stem()), &import.entity), |name| {
                pipeline.collections.contains_key(name)
            })
        });
        let collection = pipeline
            .collections
            .entry(name.clone())
            .or_insert(Collection { system: system_name, ..Collection::default() });
        collection.settings.set(PATH.key, &file);
        collection.settings.0.extend(import.settings.0.clone());
        name
    }
}

fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(connector::WILDCARDS)
}
