//! Secrets are stored encrypted, under a key that is kept outside the workspace.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    XChaCha20Poly1305, XNonce,
    aead::{Aead, Generate, Key, KeyInit},
};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::{
    data::{Error, Result},
    model::Settings,
};

const VARIABLE: &str = "BRAID_KEY";
/// The key is only hashed, not stretched, so it has to be too long to guess.
const SHORTEST_KEY: usize = 16;

pub struct Keyring(XChaCha20Poly1305);

/// Where the user's key and configuration are.
pub fn user_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .map_err(|cause| Error::input("there is no configuration folder").caused_by(cause))?;
    Ok(folders.config_dir().join("braid"))
}

fn key_file() -> Result<PathBuf> {
    user_folder().map(|folder| folder.join("key")).map_err(|error| error.hint(format!("set {VARIABLE}")))
}

impl Keyring {
    /// The user's key. If there is none yet, one is made, and it is kept unless this is a rehearsal.
    pub fn for_sealing(keep: bool) -> Result<Self> {
        if let Some(keyring) = Self::existing()? {
            return Ok(keyring);
        }
        let (key, path) = (BASE64_STANDARD.encode(Key::<XChaCha20Poly1305>::generate()), key_file()?);
        let save = || {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            // A temporary file is its owner's alone from the start.
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(draft, "{key}").and_then(|()| draft.as_file().sync_all())?;
            draft.persist_noclobber(&path).map(drop).map_err(|refused| refused.error)
        };
        match keep.then(save) {
            None | Some(Ok(())) => Ok(Self::of(&key)),
            // Another process may have made one first.
            Some(Err(cause)) => Self::existing()?.ok_or_else(|| {
                Error::io(format!("cannot write {}", path.display()), &cause)
                    .hint(format!("set {VARIABLE}, or use env:NAME"))
            }),
        }
    }

    pub fn existing() -> Result<Option<Self>> {
        let key = match std::env::var(VARIABLE).ok().filter(|key| !key.is_empty()) {
            Some(key) => key,
            None => match key_file().map(|path| (fs::read_to_string(&path), path))? {
                (Err(cause), _) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                (read, path) => {
                    read.map_err(|cause| Error::io(format!("cannot read {}", path.display()), &cause))?
                }
            },
        };
        match key.trim() {
            key if key.len() < SHORTEST_KEY => {
                Err(Error::input(format!("the key of secrets has fewer than {SHORTEST_KEY} characters"))
                    .hint(format!("set {VARIABLE} to what `openssl rand -base64 32` prints")))
            }
            key => Ok(Some(Self::of(key))),
        }
    }

    fn of(key: &str) -> Self {
        Self(XChaCha20Poly1305::new(&Sha256::digest(key)))
    }

    pub fn seal(&self, secret: &str) -> String {
        let nonce = XNonce::generate();
        let sealed =
            self.0.encrypt(&nonce, secret.as_bytes()).expect("a setting is far below the cipher's limit");
        format!("{}{}", Settings::SEALED, BASE64_STANDARD.encode([&nonce[..], &sealed].concat()))
    }

    /// None if it was sealed under another key.
    pub fn open(&self, sealed: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(sealed.strip_prefix(Settings::SEALED)?).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<24>()?;
        String::from_utf8(self.0.decrypt(&XNonce::from(*nonce), sealed).ok()?).ok()
    }
}
