//! A bucket, or a container, as a place that holds files.

mod faults;
pub(super) mod kinds;
mod object;

use std::{io::Read, sync::Arc, time::Duration};

use futures::TryStreamExt;
pub use kinds::{AZURE, GCS, S3};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, WriteMultipart, path::Path};

use super::{Entry, File, FileSystem, clean, http, is_hidden, join};
use crate::{
    data::{Error, Result},
    format::Content,
};

/// For one reply, or for the next piece of one.
const ANSWER_WITHIN: Duration = Duration::from_secs(8);
/// For a call that moves data, or that takes many replies.
const FINISH_WITHIN: Duration = Duration::from_secs(900);
const PART_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    runtime: Arc<http::Runtime>,
    root: String,
    host: String,
    /// "bucket `orders`"
    name: String,
}

impl Bucket {
    fn new(store: Arc<dyn ObjectStore>, root: String, host: String, name: String) -> Result<Self> {
        Ok(Self { store, runtime: Arc::new(http::Runtime::new()?), root, host, name })
    }

    /// `parse` takes a key as it is, where `from` would encode it again.
    fn locate(&self, path: &str) -> Result<Path> {
        let path = clean(path).map_err(Error::definition)?;
        Path::parse(join(&self.root, &path))
            .map_err(|cause| Error::definition("the path cannot be an object's key").caused_by(cause))
    }

    fn within(&self, location: &Path) -> String {
        location.as_ref().get(self.root.len()..).unwrap_or_default().trim_start_matches('/').into()
    }

    /// An empty object holds no rows, and is how consoles mark a folder.
    fn file(&self, meta: ObjectMeta) -> Option<File> {
        let modified = meta.last_modified.timestamp_micros();
        // Azure quotes a tag in a header, and not in a listing.
        let version = meta.e_tag.map_or_else(
            || format!("{}-{modified}", meta.size),
            |tag| format!("\"{}\"", tag.trim_matches('"')),
        );
        (meta.size > 0).then(|| File {
            path: self.within(&meta.location),
            size: meta.size,
            modified,
            version,
        })
    }

    async fn answer<T>(
        &self,
        within: Duration,
        doing: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        let reply = tokio::time::timeout(within, request).await.map_err(|_| http::no_answer(&self.host))?;
        reply.map_err(|error| self.explain(doing, &error))
    }

    fn call<T>(
        &self,
        within: Duration,
        doing: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        self.runtime.wait(self.answer(within, doing, request))
    }

    fn head(&self, path: &str) -> Result<Option<File>> {
        let location = self.locate(path)?;
        let head = async {
            match self.store.head(&location).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found.map(|meta| self.file(meta)),
            }
        };
        self.call(ANSWER_WITHIN, "read", head)
    }
}

impl FileSystem for Bucket {
    fn entry(&self, path: &str) -> Result<Option<Entry>> {
        // The listing comes first, because only its refusals say why.
        let first = self.call(ANSWER_WITHIN, "list", self.store.list(Some(&self.locate(path)?)).try_next());
        match first {
            Ok(first) if first.is_some() || path.is_empty() => Ok(Some(Entry::Folder(path.into()))),
            Ok(_) => Ok(self.head(path)?.map(Entry::File)),
            // One object can be open to someone who may not list.
            Err(error) if error.message.starts_with(faults::DENIED) && !path.is_empty() => {
                self.head(path).ok().flatten().map(|file| Some(Entry::File(file))).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    fn browse(&self, folder: &str) -> Result<Vec<Entry>> {
        let found =
            self.call(FINISH_WITHIN, "list", self.store.list_with_delimiter(Some(&self.locate(folder)?)))?;
        let folders = found.common_prefixes.iter().map(|prefix| Entry::Folder(self.within(prefix)));
        let files = found.objects.into_iter().filter_map(|meta| self.file(meta)).map(Entry::File);
        Ok(folders.chain(files).filter(|entry| !is_hidden(entry.name())).collect())
    }

    fn walk(&self, folder: &str) -> Result<Vec<File>> {
        let (mut listing, mut files) = (self.store.list(Some(&self.locate(folder)?)), Vec::new());
        while let Some(meta) = self.call(8 * ANSWER_WITHIN, "list", listing.try_next())? {
            files.extend(
                self.file(meta).filter(|file| {
                    !file.path.get(folder.len()..).unwrap_or_default().split('/').any(is_hidden)
                }),
            );
        }
        Ok(files)
    }

    fn open(&self, file: &File) -> Result<Box<dyn Content>> {
        Ok(Box::new(object::Object::open(self.clone(), self.locate(&file.path)?, file)))
    }

    fn is_local(&self) -> bool {
        false
    }

    fn move_file(&self, file: &File, to: &str) -> Result<Option<File>> {
        let (from, location) = (self.locate(&file.path)?, self.locate(to)?);
        self.call(FINISH_WITHIN, "write to", self.store.copy(&from, &location))?;
        let copy = self.head(to)?.filter(|copy| copy.size == file.size);
        let is_unchanged = self.head(&file.path)?.is_some_and(|now| now.version == file.version);
        // The original goes only once its copy is known to be whole, and of the version that was loaded.
        self.call(
            ANSWER_WITHIN,
            "delete from",
            self.store.delete(if is_unchanged && copy.is_some() { &from } else { &location }),
        )?;
        match copy {
            None if is_unchanged => Err(Error::input(format!("the copy at `{to}` was not whole"))),
            copy => Ok(copy.filter(|_| is_unchanged)),
        }
    }

    fn remove(&self, path: &str) -> Result<()> {
        let location = self.locate(path)?;
        self.head(path)?
            .into_iter()
            .try_for_each(|_| self.call(ANSWER_WITHIN, "delete from", self.store.delete(&location)))
    }

    /// A folder is there only while something is in it.
    fn create_folder(&self, path: &str) -> Result<()> {
        self.call(ANSWER_WITHIN, "write to", self.store.put(&self.locate(&join(path, ".keep"))?, "".into()))
            .map(drop)
    }

    fn place(&self, path: &str) -> String {
        format!("{} {} {:?}", self.host, self.store, self.locate(path).ok())
    }

    fn upload(&self, from: &std::path::Path, path: &str, overwrite: super::Overwrite) -> Result<()> {
        let mode = if overwrite == super::Overwrite::Yes { PutMode::Overwrite } else { PutMode::Create };
        if mode == PutMode::Create && self.head(path)?.is_some() {
            return Err(Error::input(format!("`{path}` is there already"))
                .hint("nothing is written over, so rename one of the two"));
        }
        let unreadable = |cause| Error::io(format!("cannot read {}", from.display()), &cause);
        let (file, location) = (std::fs::File::open(from).map_err(unreadable)?, self.locate(path)?);
        let next_part = || {
            let mut part = Vec::new();
            (&file).take(PART_BYTES).read_to_end(&mut part).map(|_| part).map_err(unreadable)
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART_BYTES {
            return self
                .call(FINISH_WITHIN, "write to", self.store.put_opts(&location, part.into(), mode.into()))
                .map(drop);
        }
        self.runtime.wait(async {
            let upload = self.answer(ANSWER_WITHIN, "write to", self.store.put_multipart(&location)).await?;
            let mut parts = WriteMultipart::new_with_chunk_size(upload, PART_BYTES as usize);
            while !part.is_empty() {
                parts.put(part.into());
                part = match self
                    .answer(FINISH_WITHIN, "write to", parts.wait_for_capacity(3))
                    .await
                    .and_then(|()| next_part())
                {
                    Ok(next) => next,
                    Err(error) => {
                        let _ = self.answer(ANSWER_WITHIN, "write to", parts.abort()).await;
                        return Err(error);
                    }
                };
            }
            self.answer(FINISH_WITHIN, "write to", parts.finish()).await.map(drop)
        })
    }
}
