//! A stream's collection with its settings resolved: what to read, and how to unpack it.

use std::sync::Arc;

use crate::{
    connector::streams::{Broker, Subscription},
    data::{Error, Field, Result, messages::Messages},
    format::{
        self,
        infer::Inferred,
        messages::{self, Registry, Unpacker},
    },
    model::{STREAM, Setting, Settings, feeds, schedule},
};

pub const STREAM_NAME: Setting =
    Setting::new(STREAM, "Stream", "the topic, event hub or data stream").required();
pub const PARTITION: Setting =
    Setting::new("partition", "Partition", "the one to read; all of them unless set");
pub const GROUP: Setting = Setting::new(
    "group",
    "Consumer group",
    "is shown the position, so that lag tools work; braid-COLLECTION unless set",
);
/// The most that a preview reads, and what inference goes by.
pub const MOST_PREVIEWED: usize = 1_000;

pub fn parsing_settings() -> Vec<Setting> {
    messages::SETTINGS
        .iter()
        .chain(format::SETTINGS.iter().filter(|setting| messages::SHARED.contains(&setting.key)))
        .copied()
        .collect()
}

pub fn settings() -> Vec<Setting> {
    [
        vec![STREAM_NAME, PARTITION, GROUP, schedule::EXPECT_EVERY, feeds::FEED, feeds::KEEP_RUNS],
        parsing_settings(),
    ]
    .concat()
}

pub struct Tap {
    pub name: String,
    /// What the collection was first called, from which `rowId()` is made.
    pub first_name: String,
    pub broker: Arc<dyn Broker>,
    pub subscription: Subscription,
    pub unpacker: Unpacker,
}

impl Tap {
    /// `settings` have no `env:` left in them.
    pub fn new(
        [name, first_name]: [&str; 2],
        broker: Arc<dyn Broker>,
        registry: Option<Arc<dyn Registry>>,
        settings: &Settings,
    ) -> Result<Self> {
        let subscription = Subscription {
            stream: settings.get(STREAM).unwrap_or_default().into(),
            partition: settings.get(PARTITION.key).map(String::from),
            group: settings.get(GROUP.key).map_or_else(|| format!("braid-{first_name}"), String::from),
        };
        let unpacker = Unpacker::new(settings, registry)
            .map_err(|why| Error::definition(format!("collection `{name}`: {why}")))?;
        Ok(Self { name: name.into(), first_name: first_name.into(), broker, subscription, unpacker })
    }

    pub fn preview(&self, count: usize) -> Result<Messages> {
        let mut messages = self.broker.preview(&self.subscription, count.min(MOST_PREVIEWED))?;
        self.unpacker.unframe_keys(&mut messages).map(|()| messages)
    }

    pub fn infer(&self, known: &[Field]) -> Result<Inferred> {
        self.unpacker.infer(&self.preview(MOST_PREVIEWED)?, known)
    }
}
