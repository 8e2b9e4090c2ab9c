//! A URL that is told when a collection needs attention, and when it no longer does.

use std::time::Duration;

use serde_json::json;

use super::{Access, Connector, http};
use crate::{
    data::{Error, Result},
    model::{Setting, Settings},
};

const FORMATS: &[(&str, &str)] = &[
    ("slack", "A message as Slack, Mattermost and Google Chat take it"),
    ("json", "An object with the collection, what has begun and what has ended"),
];

pub const CONNECTOR: Connector = Connector {
    kind: "webhook",
    label: "Alert webhook",
    help: "Is told when any collection needs attention, and when it recovers",
    destination: &[Setting::new("format", "Format", "what is sent").among(FORMATS)],
    authentication: (
        &[Setting::new("url", "URL", "The webhook's address, which is a secret")
            .required()
            .secret()
            .checked(|text| http::url(text).map(drop))],
        "",
    ),
    access: Access::Alerts,
};

/// Sends `text`, and with the `json` format its `details` too.
pub fn send(settings: &Settings, text: &str, mut details: serde_json::Value) -> Result<()> {
    let url = settings.get("url").unwrap_or_default();
    let body = match settings.get("format") {
        Some("json") => {
            details["text"] = text.into();
            details
        }
        // Within angle brackets, a file's name could call on a whole channel.
        _ => {
            json!({ "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false })
        }
    };
    let post = http::client(Duration::from_secs(8), None)?
        .post(url)
        .header("content-type", "application/json")
        .body(body.to_string());
    match http::Runtime::new()?.wait(http::send(post, &http::host(url)))?.0 {
        status if status.is_success() => Ok(()),
        status => Err(Error::input(format!("{} answered {status}", http::host(url)))
            .hint("check the webhook's `url` and `format`")),
    }
}
