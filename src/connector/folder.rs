//! A folder on this machine.
//!
//! It uses the standard library, because object_store's local listing silently leaves out names
//! that end in `#` and digits, and has no empty folders.

use std::{
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use walkdir::WalkDir;

use super::{Access, Connector, Entry, File, FileSystem, Overwrite, clean, is_hidden};
use crate::{
    data::{Error, Result},
    format::Content,
    model::Setting,
};

pub const LINKS: Setting = Setting::new("links", "Links", "where a symbolic link may lead").among(&[
    ("within", "Only to somewhere within the root, so that whoever can add a file cannot reach your others"),
    ("anywhere", "To any file that you can read"),
]);

pub const CONNECTOR: Connector = Connector {
    kind: "folder",
    label: "Local folder",
    help: "Files on this machine, or on a share that is mounted on it",
    destination: &[
        Setting {
            required: true,
            local_path: true,
            ..Setting::new("root", "Root folder", "The folder that holds the collections")
        },
        LINKS,
    ],
    authentication: (&[], "A folder needs no credentials. It is read with your own permissions."),
    access: Access::Files(|settings| {
        Ok(Arc::new(Folder {
            root: settings.get("root").unwrap_or_default().into(),
            is_fenced: settings.get(LINKS.key) != Some("anywhere"),
        }))
    }),
};

pub struct Folder {
    pub root: PathBuf,
    /// Whether links have to stay within the root.
    pub is_fenced: bool,
}

fn failed(doing: &str, path: &Path, cause: &io::Error) -> Error {
    let error = Error::io(format!("cannot {doing} {}", path.display()), cause);
    match cause.kind() {
        io::ErrorKind::PermissionDenied => error.hint("give this user access to it"),
        io::ErrorKind::AlreadyExists => error.hint("nothing is written over, so rename one of the two"),
        _ => error,
    }
}

fn entry(path: String, metadata: &Metadata) -> Option<Entry> {
    let modified =
        metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    // A copy that keeps the size and the modification time still changes this one.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        format!("-{:x}.{:x}", metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = "";
    let version = format!("{:x}-{:x}{changed}", metadata.len(), modified.as_nanos());
    match metadata.is_dir() {
        true => Some(Entry::Folder(path)),
        false => metadata.is_file().then_some(Entry::File(File {
            path,
            size: metadata.len(),
            modified: modified.as_micros() as i64,
            version,
        })),
    }
}

impl Folder {
    fn locate(&self, path: &str) -> Result<PathBuf> {
        let located = self.root.join(clean(path).map_err(Error::definition)?);
        let has_link = || located.ancestors().take_while(|each| *each != self.root).any(Path::is_symlink);
        let leaves = || {
            let real = located.ancestors().find_map(|each| each.canonicalize().ok()).unwrap_or_default();
            !self.root.canonicalize().is_ok_and(|root| real.starts_with(root))
        };
        match self.is_fenced && has_link() && leaves() {
            true => Err(Error::input(format!("`{path}` leads out of the system's root, by a link"))
                .hint("if that is meant, set the system's `links` to anywhere")),
            false => Ok(located),
        }
    }

    fn entries(&self, folder: &str, depth: usize) -> Result<Vec<Entry>> {
        let start = self.locate(folder)?;
        let walk = WalkDir::new(&start).min_depth(1).max_depth(depth).follow_links(true).into_iter();
        let mut entries = Vec::new();
        for found in walk.filter_entry(|found| !is_hidden(&found.file_name().to_string_lossy())) {
            let (path, metadata) = match found {
                Ok(found) => (found.path().to_owned(), fs::metadata(found.path())),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => (
                    error.path().unwrap_or(&start).to_owned(),
                    Err(error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into())),
                ),
            };
            let metadata = match metadata {
                // A link that leads nowhere, or a file that has just gone.
                Err(cause) if path != start && cause.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata.map_err(|cause| failed("list", &path, &cause))?,
            };
            let within = path
                .strip_prefix(&self.root)
                .unwrap_or(&path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            entries.extend(entry(within, &metadata));
        }
        Ok(entries)
    }
}

impl FileSystem for Folder {
    fn entry(&self, path: &str) -> Result<Option<Entry>> {
        let located = self.locate(path)?;
        match fs::metadata(&located) {
            Ok(metadata) => Ok(entry(path.into(), &metadata)),
            Err(_) if !self.root.is_dir() => {
                Err(Error::input(format!("there is no folder {}", self.root.display()))
                    .hint("create it, or correct the system's `root`"))
            }
            Err(cause)
                if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) =>
            {
                Ok(None)
            }
            Err(cause) => Err(failed("read", &located, &cause)),
        }
    }

    fn browse(&self, folder: &str) -> Result<Vec<Entry>> {
        self.entries(folder, 1)
    }

    fn walk(&self, folder: &str) -> Result<Vec<File>> {
        Ok(self.entries(folder, usize::MAX)?.into_iter().filter_map(Entry::file).collect())
    }

    fn open(&self, file: &File) -> Result<Box<dyn Content>> {
        let path = self.locate(&file.path)?;
        Ok(Box::new(fs::File::open(&path).map_err(|cause| failed("open", &path, &cause))?))
    }

    fn is_local(&self) -> bool {
        true
    }

    fn move_file(&self, file: &File, to: &str) -> Result<Option<File>> {
        if self.entry(&file.path)?.and_then(Entry::file).is_none_or(|now| now.version != file.version) {
            return Ok(None);
        }
        let (from, located) = (self.locate(&file.path)?, self.locate(to)?);
        let moved = fs::create_dir_all(located.parent().unwrap_or(&self.root))
            .and_then(|()| fs::rename(&from, &located));
        moved.map_err(|cause| failed(&format!("move {} to", from.display()), &located, &cause))?;
        match self.entry(to)?.and_then(Entry::file) {
            Some(now) if (now.size, now.modified) == (file.size, file.modified) => Ok(Some(now)),
            // Another took its place in the instant before the move, and has yet to be loaded.
            _ => fs::rename(&located, &from)
                .map(|()| None)
                .map_err(|cause| failed("move back", &located, &cause)),
        }
    }

    fn remove(&self, path: &str) -> Result<()> {
        let path = self.locate(path)?;
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(failed("remove", &path, &cause)),
            _ => Ok(()),
        }
    }

    fn create_folder(&self, path: &str) -> Result<()> {
        let path = self.locate(path)?;
        fs::create_dir_all(&path).map_err(|cause| failed("create", &path, &cause))
    }

    fn place(&self, path: &str) -> String {
        self.root.join(path).display().to_string()
    }

    fn upload(&self, from: &Path, path: &str, overwrite: Overwrite) -> Result<()> {
        let to = self.locate(path)?;
        let copy = || {
            let folder = to.parent().unwrap_or(&self.root);
            let draft = fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder))?;
            fs::copy(from, &draft)?;
            fs::metadata(&to)
                .into_iter()
                .try_for_each(|earlier| draft.as_file().set_permissions(earlier.permissions()))?;
            draft.as_file().sync_all()?;
            let kept =
                if overwrite == Overwrite::Yes { draft.persist(&to) } else { draft.persist_noclobber(&to) };
            kept.map_err(|refused| refused.error).and_then(|_| fs::File::open(folder)?.sync_all())
        };
        copy().map_err(|cause| failed("write", &to, &cause))
    }
}
