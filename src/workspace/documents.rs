//! What collections of documents need: their texts, their model, and the file storage.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::{Applied, Caution, Workspace};
use crate::{
    connector::{FileSystem, chat::Chat},
    data::{Error, Result, Type, Value as Cell, words},
    engine::documents,
    extract::{Model, Reader, document::PAGE_END},
    model::{Pipeline, Settings, System},
    parallel::{self, Cancel, Flow},
    query::Table,
    store::{Catalog, Store},
};

const DEFAULT_STORAGE: &str = "files";
const PREVIEWED: usize = 20;

/// A file's path, and its text or why it has none.
pub type SampleDocument = (String, Result<String, String>);

/// A model whose answers are kept, so that the same question is paid for once.
struct Remembering {
    chat: Chat,
    store: Store,
    keeps: bool,
    cancel: Cancel,
    /// Requests, answers that were kept, and tokens read and written.
    counts: [AtomicU64; 4],
}

impl Model for Remembering {
    fn ask(
        &self,
        instructions: &str,
        text: &str,
        schema: &Value,
        fits: &dyn Fn(&Value) -> Result<()>,
    ) -> Result<Value> {
        let count = |more: [u64; 4]| {
            self.counts
                .iter()
                .zip(more)
                .for_each(|(count, more)| _ = count.fetch_add(more, Ordering::Relaxed))
        };
        let (url, body) = self.chat.request(instructions, text, schema);
        let key = xxh3_128(format!("{url} {body}").as_bytes());
        if let Some(answer) = self.store.read()?.answer(key)? {
            count([0, 1, 0, 0]);
            return Ok(answer);
        }
        let reply = self.chat.send(&body, &self.cancel)?;
        count([1, 0, reply.tokens[0], reply.tokens[1]]);
        let answer = reply.answer.and_then(|answer| fits(&answer).map(|()| answer))?;
        self.keeps
            .then(|| self.store.write(|transaction| transaction.put_answer(key, &answer)))
            .transpose()?;
        Ok(answer)
    }

    fn piece_bytes(&self) -> usize {
        self.chat.piece_bytes
    }

    fn concurrency(&self) -> usize {
        self.chat.concurrency
    }

    fn usage(&self) -> Option<String> {
        let [requests, kept, read, written] =
            self.counts.each_ref().map(|count| count.load(Ordering::Relaxed));
        let (asked, read, written) =
            (words::count(requests, "request"), words::count(read, "token"), words::grouped(written));
        (requests + kept > 0).then(|| {
            format!(
                "the model answered {asked}, read {read} and wrote {written}; {} came from the cache",
                words::count(kept, "answer")
            )
        })
    }
}

impl Workspace {
    /// None for a collection that has no extractor. A dry run keeps no answers.
    pub(super) fn extraction(
        &self,
        pipeline: &Pipeline,
        collection: &str,
        dry_run: bool,
        cancel: &Cancel,
    ) -> Result<Option<Arc<Reader>>> {
        let Some((_, extractor)) = pipeline.extractor_of(collection) else { return Ok(None) };
        let open = |name: &String| {
            let chat = Chat::open(&self.settings_of(pipeline.system(name)?)?.1)?;
            let (store, cancel) = (Store::at(&self.folder), cancel.clone());
            Ok::<Arc<dyn Model>, Error>(Arc::new(Remembering {
                chat,
                store,
                keeps: !dry_run,
                cancel,
                counts: Default::default(),
            }))
        };
        let model = extractor.model.as_ref().map(open).transpose()?;
        Ok(Some(Arc::new(Reader::compile(pipeline, extractor, model).map_err(Error::definition)?)))
    }

    /// Where extracted files go.
    pub fn storage(&self, pipeline: &Pipeline) -> Result<Arc<dyn FileSystem>> {
        let Some(name) = &pipeline.storage else {
            let (folder, mut settings) = (self.folder.join(DEFAULT_STORAGE), Settings::default());
            std::fs::create_dir_all(&folder)
                .map_err(|cause| Error::io(format!("cannot create {}", folder.display()), &cause))?;
            settings.set("root", DEFAULT_STORAGE);
            return self.connect(&System { kind: "folder".into(), settings, ..System::default() });
        };
        self.connect(pipeline.system(name)?)
            .map_err(|error| error.within(format!("cannot use the file storage `{name}`")))
    }

    /// The file storage's address, for a person to read.
    pub fn storage_prefix(&self, pipeline: &Pipeline) -> String {
        let Some((name, system)) =
            pipeline.storage.as_ref().and_then(|name| pipeline.systems.get_key_value(name))
        else {
            return format!("{}/", self.folder.join(DEFAULT_STORAGE).display());
        };
        let parts: Vec<_> = ["url", "bucket", "container", "root"]
            .iter()
            .filter_map(|key| system.settings.get(key))
            .collect();
        format!("{} ({} {name})", parts.join("/"), system.kind)
    }

    /// With None it is the workspace's own folder again.
    pub fn set_storage(&self, system: Option<&str>) -> Result<Applied> {
        self.edit(Caution::default(), |pipeline| {
            pipeline.storage = system.map(String::from);
            Ok(Vec::new())
        })
    }

    /// The text of a collection's newest documents, with a row for each page.
    pub fn pages(&self, catalog: &Catalog, collection: &str, cancel: &Cancel) -> Result<Table> {
        let fields = [("document", Type::String), ("page", Type::Int), ("text", Type::String)];
        Ok(Table::of(fields, self.documents(catalog, collection, PREVIEWED, cancel)?, |(path, text), put| {
            match text {
                Ok(text) => (1..)
                    .zip(text.split(PAGE_END))
                    .for_each(|(page, text)| put([Cell::Text(path), Cell::Int(page), Cell::Text(text)])),
                Err(why) => put([Cell::Text(path), Cell::Null, Cell::Text(&format!("✗ {why}"))]),
            }
        }))
    }

    /// A collection's newest documents.
    pub fn documents(
        &self,
        catalog: &Catalog,
        collection: &str,
        most: usize,
        cancel: &Cancel,
    ) -> Result<Vec<SampleDocument>> {
        let (inlet, mut all) = (self.inlet(catalog, collection)?, Vec::new());
        let mut files = inlet.files_or_archived()?;
        let newest = files.split_off(files.len().saturating_sub(most));
        parallel::ordered(
            newest.into_iter().map(Ok),
            |file| {
                cancel
                    .check()
                    .and_then(|()| documents::read(&inlet, &file))
                    .map(|(_, text)| (file.path, text))
            },
            |document| {
                all.push(document);
                Ok(Flow::More)
            },
        )?;
        Ok(all)
    }
}
