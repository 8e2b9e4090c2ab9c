//! Secrets in definitions: sealed when they are saved, opened when they are used, and never printed.

use std::collections::HashMap;

use super::change::node_origins;
use crate::{
    connector::Connector,
    data::{Error, Result},
    model::{Pipeline, Settings},
    store::Keyring,
};

/// The secrets that are given as values, and not as `env:NAME`.
fn secrets<'a>(
    kind: &str,
    settings: &'a mut Settings,
) -> impl Iterator<Item = (&'a String, &'a mut String)> + use<'a> {
    let declared = Connector::of(kind).map(Connector::settings).unwrap_or_default();
    let is_secret = move |key: &str| declared.iter().any(|setting| setting.secret && setting.key == key);
    settings
        .0
        .iter_mut()
        .filter(move |(key, value)| is_secret(key) && !value.starts_with(Settings::FROM_ENVIRONMENT))
}

/// Has `change` see each secret of `new`, with what `old` has sealed in its place.
fn beside_stored(
    old: &Pipeline,
    new: &mut Pipeline,
    mut change: impl FnMut(&mut String, Option<&str>) -> Result<()>,
) -> Result<()> {
    let (origins, mut old): (HashMap<_, _>, _) = (node_origins(old, new).into_iter().collect(), old.clone());
    let stored: HashMap<_, _> =
        old.connections_mut().into_iter().map(|(node, kind, settings)| ((node, kind), settings)).collect();
    for (node, kind, settings) in new.connections_mut() {
        let before = origins[&node].clone().and_then(|origin| stored.get(&(origin, kind.clone())));
        for (key, value) in secrets(&kind, settings) {
            let stored = before
                .and_then(|before| before.get(key))
                .filter(|stored| stored.starts_with(Settings::SEALED));
            change(value, stored)
                .map_err(|error| error.within(format!("cannot keep the `{key}` of `{}`", node.name)))?;
        }
    }
    Ok(())
}

/// Puts the stored secrets where a pipeline file only refers to them.
pub fn restore(old: &Pipeline, new: &mut Pipeline) -> Result<()> {
    beside_stored(old, new, |value, stored| {
        if value == Settings::STORED {
            *value = stored
                .ok_or_else(|| {
                    Error::definition("this workspace has none stored")
                        .hint("give the secret itself, or env:NAME")
                })?
                .into();
        }
        Ok(())
    })
}

/// Encrypts the secrets of `new`. One that hasn't changed stays as it is in `old`.
pub fn seal(old: &Pipeline, new: &mut Pipeline, dry_run: bool) -> Result<()> {
    restore(old, new)?;
    beside_stored(old, new, |value, stored| {
        if Some(value.as_str()) != stored {
            let keyring = Keyring::for_sealing(!dry_run)?;
            *value = stored
                .filter(|stored| keyring.open(stored).as_ref() == Some(value))
                .map_or_else(|| keyring.seal(value), String::from);
        }
        Ok(())
    })
}

pub fn open(kind: &str, settings: &mut Settings) -> Result<()> {
    for (key, value) in secrets(kind, settings).filter(|(_, value)| value.starts_with(Settings::SEALED)) {
        let locked = || {
            Error::definition(format!("`{key}` was stored under a key that this user doesn't have"))
                .hint("set BRAID_KEY to that key, or enter the secret again")
        };
        *value = Keyring::existing()?.and_then(|keyring| keyring.open(value)).ok_or_else(locked)?;
    }
    Ok(())
}

pub fn hide(pipeline: &mut Pipeline) {
    for (_, kind, settings) in pipeline.connections_mut() {
        secrets(&kind, settings).for_each(|(_, value)| *value = Settings::STORED.into());
    }
}
