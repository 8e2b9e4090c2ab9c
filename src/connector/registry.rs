//! A schema registry with Confluent's interface.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde::Deserialize;
use url::Url;

use super::http;
use crate::{
    data::{Error, Kind, Result, limits},
    format::messages::{Registry, SchemaId},
    model::{Setting, Settings},
};

pub const URL: Setting = Setting::new("registry-url", "Schema registry", "Its URL, for Avro messages")
    .checked(http::check_endpoint)
    .also(&["schema.registry.url"]);
pub const KEY: Setting =
    Setting::new("registry-key", "Registry key", "If the schema registry asks for one").secret();
pub const SECRET: Setting = Setting::new("registry-secret", "Registry secret", "That key's secret").secret();

struct Remote {
    url: Url,
    credentials: Option<(String, Option<String>)>,
    client: reqwest::Client,
    runtime: http::Runtime,
}

#[derive(Deserialize)]
struct Registered {
    schema: String,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize, PartialEq, Eq, Hash, Clone)]
struct Reference {
    subject: String,
    version: i64,
}

/// None if the system has no registry.
pub fn open(settings: &Settings) -> Result<Option<Arc<dyn Registry>>> {
    let Some(url) = settings.parsed(URL.key, http::url).map_err(Error::definition)? else { return Ok(None) };
    let credentials =
        settings.get(KEY.key).map(|key| (key.into(), settings.get(SECRET.key).map(String::from)));
    Ok(Some(Arc::new(Remote {
        url,
        credentials,
        client: http::client(Duration::from_secs(8), settings.get("ca-file"))?,
        runtime: http::Runtime::new()?,
    })))
}

impl Remote {
    /// Only "no such schema" is the message's fault. Anything else has to be waited out.
    fn get(&self, path: &[&str]) -> Result<Option<Registered>> {
        let (mut url, host) = (self.url.clone(), http::host(self.url.as_str()));
        url.path_segments_mut().iter_mut().for_each(|segments| _ = segments.pop_if_empty().extend(path));
        let request = self
            .credentials
            .iter()
            .fold(self.client.get(url), |request, (key, secret)| request.basic_auth(key, secret.as_ref()));
        let (status, body) = self
            .runtime
            .wait(http::send(request, &host))
            .map_err(|error| error.within("the schema registry cannot be reached"))?;
        let code = serde_json::from_slice::<serde_json::Value>(&body)
            .ok()
            .and_then(|reply| reply["error_code"].as_u64());
        let failed = |hint| {
            Error::new(Kind::Unavailable, format!("the schema registry at {host} answered {status}"))
                .hint(hint)
        };
        match (status.as_u16(), code) {
            (404, Some(40401..=40403)) => Ok(None),
            (401 | 403, _) => Err(failed("check `registry-key` and `registry-secret`")),
            _ => serde_json::from_slice(&body)
                .map(Some)
                .map_err(|_| failed("check `registry-url`, or try again later")),
        }
    }

    /// Adds a schema's text after those that it refers to. False if any of them is missing.
    fn gather(&self, path: &[&str], seen: &mut HashSet<Reference>, texts: &mut Vec<String>) -> Result<bool> {
        let Some(Registered { schema, references }) =
            self.get(path)?.filter(|_| seen.len() <= limits::NESTING)
        else {
            return Ok(false);
        };
        for reference in references {
            if seen.insert(reference.clone())
                && !self.gather(
                    &["subjects", &reference.subject, "versions", &reference.version.to_string()],
                    seen,
                    texts,
                )?
            {
                return Ok(false);
            }
        }
        texts.push(schema);
        Ok(true)
    }
}

impl Registry for Remote {
    fn schema(&self, id: SchemaId) -> Result<Option<Vec<String>>> {
        let (by, id) = match id {
            SchemaId::Number(number) => ("ids", number.to_string()),
            SchemaId::Guid(guid) => ("guids", guid.to_string()),
        };
        let mut texts = Vec::new();
        Ok(self.gather(&["schemas", by, &id], &mut HashSet::new(), &mut texts)?.then_some(texts))
    }
}
