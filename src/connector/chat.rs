//! A language model behind an endpoint with OpenAI's chat completions.

use std::{
    hash::{BuildHasher, RandomState},
    thread,
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::{Value, json};

use super::{Access, Connector, http};
use crate::{
    data::{Error, Kind, Result, words},
    model::{Setting, Settings},
    parallel::Cancel,
};

const ATTEMPTS: u32 = 5;
/// After a 429 that names no number of seconds. Four such waits outlast a limit for each minute.
const RATE_WAIT: Duration = Duration::from_secs(16);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

fn whole<const LEAST: usize, const MOST: usize>(text: &str) -> Result<(), String> {
    let fits = text.parse().is_ok_and(|number| (LEAST..=MOST).contains(&number));
    fits.then_some(()).ok_or_else(|| format!("write a whole number from {LEAST} to {MOST}"))
}

pub const CONNECTOR: Connector = Connector {
    kind: "openai",
    label: "Language model",
    help: "An OpenAI-compatible endpoint, local or hosted, which extractors can send documents to",
    destination: &[
        Setting::new("endpoint", "Endpoint", "Up to /chat/completions, as in http://localhost:8080/v1")
            .required()
            .checked(http::check_endpoint),
        Setting::new("model", "Model", "Its name at the endpoint").required(),
        Setting::new("concurrency", "Requests at once", "4 unless set").checked(whole::<1, 64>),
        Setting::new("piece-size", "Piece size", "Longer documents are split; 8000 bytes unless set")
            .checked(whole::<100, 10_000_000>),
        Setting::new("timeout", "Time-out", "Seconds for one answer; 120 unless set")
            .checked(whole::<1, 3_600>),
        Setting::new("max-tokens", "Most tokens", "Sent as max_tokens, if it is set")
            .checked(whole::<1, 10_000_000>),
        Setting::new("temperature", "Temperature", "Sent only if it is set").checked(|text| {
            text.parse::<f64>()
                .ok()
                .filter(|it| (0.0..=2.0).contains(it))
                .map(drop)
                .ok_or_else(|| "write a number from 0 to 2".into())
        }),
    ],
    authentication: (&[Setting::new("api-key", "API key", "If the endpoint asks for one").secret()], ""),
    access: Access::Model,
};

pub struct Chat {
    url: String,
    key: Option<String>,
    /// What every request has.
    base: Value,
    pub concurrency: usize,
    pub piece_bytes: usize,
    /// Holds one item for each request that is under way.
    under_way: (Sender<()>, Receiver<()>),
    client: reqwest::Client,
    runtime: http::Runtime,
}

pub struct Reply {
    /// An error of the kind `Input` is about this answer alone.
    pub answer: Result<Value>,
    /// Read, and written.
    pub tokens: [u64; 2],
}

impl Chat {
    pub fn open(settings: &Settings) -> Result<Self> {
        let number = |key, default| settings.get(key).and_then(|text| text.parse().ok()).unwrap_or(default);
        let mut base = json!({ "model": settings.get("model") });
        if settings.get("max-tokens").is_some() {
            base["max_tokens"] = number("max-tokens", 0).into();
        }
        if let Some(temperature) = settings.get("temperature").and_then(|text| text.parse::<f64>().ok()) {
            base["temperature"] = temperature.into();
        }
        let endpoint = settings
            .get("endpoint")
            .unwrap_or_default()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        Ok(Self {
            url: format!("{endpoint}/chat/completions"),
            key: settings.get("api-key").map(String::from),
            base,
            concurrency: number("concurrency", 4),
            piece_bytes: number("piece-size", 8_000),
            under_way: bounded(number("concurrency", 4)),
            client: http::client(Duration::from_secs(number("timeout", 120) as u64), None)?,
            runtime: http::Runtime::new()?,
        })
    }

    /// Where a request goes, and its body. The two decide its answer.
    pub fn request(&self, instructions: &str, text: &str, schema: &Value) -> (&str, String) {
        let mut body = self.base.clone();
        body["messages"] =
            json!([{ "role": "system", "content": instructions }, { "role": "user", "content": text }]);
        body["response_format"] = json!({ "type": "json_schema", "json_schema": { "name": "extraction", "strict": true, "schema": schema } });
        (&self.url, body.to_string())
    }

    pub fn test(&self) -> Result<String> {
        let schema = json!({ "type": "object", "properties": { "ok": { "type": "boolean" } }, "required": ["ok"], "additionalProperties": false });
        let (_, body) = self.request("Answer in JSON, with ok set to true.", "This is a test.", &schema);
        self.attempt(&body, &Cancel::default())
            .map_err(|(error, _)| error)?
            .answer
            .map(|_| "it answered in JSON".into())
    }

    /// Tries again after a rate limit, a fault of the server or a time-out.
    pub fn send(&self, body: &str, cancel: &Cancel) -> Result<Reply> {
        let _ = self.under_way.0.send(());
        let mut attempts = 0;
        let outcome = loop {
            attempts += 1;
            match self.attempt(body, cancel) {
                Err((_, Some(asked))) if attempts < ATTEMPTS && asked <= LONGEST_WAIT => {
                    let jitter = RandomState::new().hash_one(attempts) % 100;
                    let until = std::time::Instant::now()
                        + asked.max(Duration::from_millis((200 + jitter) << (attempts - 1)));
                    while std::time::Instant::now() < until && !cancel.is_cancelled() {
                        thread::sleep(Duration::from_millis(20));
                    }
                }
                outcome => break outcome.map_err(|(error, _)| error),
            }
        };
        let _ = self.under_way.1.recv();
        outcome
    }

    /// An error comes with the least time to wait, if another attempt could go better.
    fn attempt(&self, body: &str, cancel: &Cancel) -> Result<Reply, (Error, Option<Duration>)> {
        let (host, post) = (
            http::host(&self.url),
            self.client.post(&self.url).header("content-type", "application/json").body(body.to_owned()),
        );
        let exchange = async {
            let reply = self.key.iter().fold(post, |post, key| post.bearer_auth(key)).send().await?;
            let wait = reply
                .headers()
                .get("retry-after")
                .and_then(|wait| Duration::try_from_secs_f64(wait.to_str().ok()?.parse().ok()?).ok());
            Ok::<_, reqwest::Error>((reply.status(), wait, reply.bytes().await?))
        };
        let cancelled = async {
            while !cancel.is_cancelled() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let (status, wait, bytes) = self
            .runtime
            .wait(async {
                tokio::select! { biased; () = cancelled => None, outcome = exchange => Some(outcome) }
            })
            .ok_or((Error::cancelled(), None))?
            .map_err(|error| (http::unreached(&host, &error.without_url()), Some(Duration::ZERO)))?;
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let says = |word: &str| {
            [&reply["error"]["type"], &reply["error"]["code"]]
                .iter()
                .any(|each| each.as_str().is_some_and(|each| each.contains(word)))
        };
        let refused = |hint: &str| {
            Error::new(Kind::Unavailable, format!("the model at {host} answered {status}")).hint(hint)
        };
        let answer = match status.as_u16() {
            200..300 => answer(&reply["choices"][0]),
            _ if says("context") || status == 413 => {
                Err(Error::input("the text is too long for the model").hint("lower its `piece-size`"))
            }
            400 if says("content_filter") => {
                Err(Error::input("the model's answer was withheld by a content filter"))
            }
            _ if says("quota") || says("spend") || says("billing") => {
                return Err((refused("the account's credit or quota is used up"), None));
            }
            408 | 429 | 500.. => {
                return Err((
                    refused("try again later, or lower its `concurrency`"),
                    Some(wait.unwrap_or(if status == 429 { RATE_WAIT } else { Duration::ZERO })),
                ));
            }
            401 | 403 => return Err((refused("check its `api-key`"), None)),
            _ => {
                let why = words::quoted(reply["error"]["message"].as_str().unwrap_or_default());
                return Err((
                    refused("check its `endpoint` and `model`, and that it takes a JSON schema")
                        .caused_by(why),
                    None,
                ));
            }
        };
        Ok(Reply {
            answer,
            tokens: ["prompt_tokens", "completion_tokens"]
                .map(|key| reply["usage"][key].as_u64().unwrap_or(0)),
        })
    }
}

fn answer(choice: &Value) -> Result<Value> {
    match (
        choice["finish_reason"].as_str(),
        choice["message"]["refusal"].as_str().filter(|why| !why.is_empty()),
    ) {
        (Some("length"), _) => Err(Error::input("the model's answer was cut off")
            .hint("raise its `max-tokens`, or lower its `piece-size`")),
        (Some("content_filter"), _) => {
            Err(Error::input("the model's answer was withheld by a content filter"))
        }
        (_, Some(why)) => Err(Error::input(format!("the model refused: {}", words::quoted(why)))),
        _ => choice["message"]["content"]
            .as_str()
            .and_then(|text| {
                // A server that ignores the schema lets its model put a fence around the answer.
                serde_json::from_str(text.trim().trim_start_matches("```json").trim_matches('`')).ok()
            })
            .ok_or_else(|| Error::input("the model's answer is not JSON")),
    }
}
