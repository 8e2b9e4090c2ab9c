//! A copy of the store as it is at one moment, and putting one in the store's place.

use std::{fs, io, ops::Bound::Unbounded, path::Path};

use redb::{StorageBackend, backends::FileBackend};

use super::{
    Store, Verdict,
    database::{builder, folder_for_owner},
};
use crate::{
    data::{Error, Kind, Result},
    parallel::Cancel,
};

const DRAFT: &str = ".braid-draft";

impl Store {
    /// Has `fill` make a store in a temporary folder within `folder`, and checks it.
    fn draft_in(
        folder: &Path,
        cancel: &Cancel,
        fill: impl FnOnce(&Store) -> Result<()>,
    ) -> Result<(tempfile::TempDir, Verdict)> {
        let failed = |cause: io::Error| Error::io(format!("cannot write in {}", folder.display()), &cause);
        let place = tempfile::Builder::new().prefix(DRAFT).tempdir_in(folder).map_err(failed)?;
        let draft = Self::at(place.path());
        folder_for_owner(draft.folder()).map_err(failed)?;
        // A temporary file is its owner's alone from the start.
        tempfile::NamedTempFile::new_in(draft.folder())
            .and_then(|file| Ok(file.persist(draft.path())?))
            .map_err(failed)?;
        fill(&draft)?;
        let verdict = draft.verify(cancel)?.passed()?;
        Ok((place, verdict))
    }

    /// Runs go on meanwhile.
    pub fn back_up(&self, to: &Path, overwrite: bool, cancel: &Cancel) -> Result<Verdict> {
        if to.starts_with(self.folder()) {
            return Err(Error::input("a backup cannot be kept within the store's own folder"));
        }
        if to.exists() && !overwrite {
            return Err(Error::new(Kind::DataLoss, format!("{} already exists", to.display()))
                .hint("add --force to replace it"));
        }
        let (snapshot, folder) = (self.read()?, to.parent().unwrap_or(to));
        let (draft, verdict) =
            Self::draft_in(folder, cancel, |draft| snapshot.copy_to(&draft.path(), cancel))?;
        fs::rename(Self::at(draft.path()).path(), to)
            .and_then(|()| super::database::sync_folder(folder))
            .map_err(|cause| Error::io(format!("cannot write {}", to.display()), &cause))?;
        Ok(verdict)
    }

    /// Keeps other processes out without reading the file, which may be damaged.
    fn lock_file(&self) -> Result<FileBackend> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::new(Kind::Store, "cannot lock the store").caused_by(cause);
        let file = FileBackend::new(
            fs::File::options().read(true).write(true).open(self.path()).map_err(|cause| failed(&cause))?,
        );
        file.try_lock_range(Unbounded, Unbounded)
            .map_err(|cause| failed(&cause))?
            .then_some(file)
            .ok_or_else(Self::in_use)
    }

    /// The store stays as it is unless the whole backup is sound.
    pub fn restore(&self, from: &Path, overwrite: bool, cancel: &Cancel) -> Result<Verdict> {
        if self.exists() && !overwrite {
            return Err(Error::new(Kind::DataLoss, "this workspace already has a store")
                .hint("add --force to replace it, or restore into another folder with -w"));
        }
        let failed = |cause: io::Error| Error::io(format!("cannot restore {}", from.display()), &cause);
        let mut backup = fs::File::open(from).map_err(failed)?;
        self.create_folder().map_err(failed)?;
        // A restore that was killed has left its draft.
        let drafts = fs::read_dir(self.folder())
            .map_err(failed)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT));
        drafts.for_each(|entry| _ = fs::remove_dir_all(entry.path()));
        let fill = |draft: &Store| {
            let mut copy = fs::File::options().write(true).open(draft.path()).map_err(failed)?;
            io::copy(&mut backup, &mut copy).and_then(|_| copy.sync_all()).map_err(failed)?;
            // Only this way of opening takes no page on trust.
            builder().set_check_integrity_on_open(true).open(draft.path())?;
            // The copies in other systems have moved on since.
            draft.write(|transaction| transaction.doubt_copies())
        };
        let (draft, verdict) = Self::draft_in(self.folder(), cancel, fill).map_err(|error| Error {
            hint: None,
            ..error.within(format!("{} is no sound backup", from.display()))
        })?;
        let _alone = self.exists().then(|| self.lock_file()).transpose()?;
        fs::rename(Self::at(draft.path()).path(), self.path())
            .and_then(|()| super::database::sync_folder(self.folder()))
            .map_err(failed)?;
        Ok(verdict)
    }
}
