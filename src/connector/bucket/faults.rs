//! Says which step of a request to an object store failed, and what to try.
//!
//! object_store keeps a reply's status and body only in its message, so that is where they are read.

use object_store::client::HttpError;

use super::Bucket;
use crate::{
    connector::http,
    data::{Error, Kind},
};

pub const DENIED: &str = "permission was refused";

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Bucket {
    /// `doing` is a verb that the bucket's name can follow.
    pub(super) fn explain(&self, doing: &str, error: &object_store::Error) -> Error {
        let (text, host, name) = (error.to_string(), &self.host, &self.name);
        let mut chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        if let Some(unanswered) = chain.find_map(|link| link.downcast_ref::<HttpError>()) {
            return match text.contains("169.254.") || text.contains("metadata.google") {
                true => {
                    Error::new(Kind::Unavailable, "signing in failed: this machine has no cloud identity")
                        .hint("set the cloud's environment variables, or choose another `auth`")
                }
                false => http::unreached(host, unanswered),
            };
        }
        let (status, code) = (
            between(&text, "status code: ", ":").unwrap_or_default(),
            between(&text, "<Code>", "</Code>").unwrap_or_default(),
        );
        let (kind, message, hint) = match (code, status.get(..3).unwrap_or_default()) {
            (_, "412") => {
                (Kind::Input, "the file changed while it was read".into(), "run again once it is complete")
            }
            ("NoSuchKey" | "BlobNotFound", _) => {
                (Kind::Input, "the file has gone".into(), "sync the collection")
            }
            (
                "NoSuchBucket"
                | "ContainerNotFound"
                | "InvalidBucketName"
                | "InvalidResourceName"
                | "OutOfRangeInput",
                _,
            ) => (Kind::Unavailable, format!("{host} has no {name}"), "check its name, or create it"),
            ("RequestTimeTooSkewed", _) => (
                Kind::Unavailable,
                "signing in failed: this machine's clock is wrong".into(),
                "set the clock",
            ),
            ("InvalidAccessKeyId", _) => (
                Kind::Unavailable,
                "signing in failed: the access key is not known".into(),
                "check `access-key-id`",
            ),
            ("SignatureDoesNotMatch", _) => (
                Kind::Unavailable,
                "signing in failed: the secret doesn't go with the access key".into(),
                "check `secret-access-key`",
            ),
            (
                "AuthenticationFailed"
                | "AuthorizationFailure"
                | "ExpiredToken"
                | "InvalidToken"
                | "InvalidTokenId",
                _,
            )
            | (_, "401") => (
                Kind::Unavailable,
                "signing in failed".into(),
                "check the credentials, that they have not expired, and that this machine's address is let in",
            ),
            _ if code == "AuthorizationHeaderMalformed"
                || code == "PermanentRedirect"
                || text.contains("redirect without LOCATION") =>
            {
                (
                    Kind::Unavailable,
                    format!("the {name} is in another region"),
                    "correct the system's `region`",
                )
            }
            (_, "403") => (
                Kind::Input,
                format!("{DENIED} to {doing} the {name}"),
                "grant that to these credentials, or set a `root` that they have it for",
            ),
            (_, status) if status.starts_with('5') || status == "429" => {
                (Kind::Unavailable, format!("{host} is failing or is too busy"), "try again later")
            }
            (_, "") if matches!(error, object_store::Error::InvalidPath { .. }) => {
                return Error::input(format!("the {name} has a key that cannot be listed"))
                    .caused_by(error)
                    .hint("rename that object");
            }
            _ => (
                Kind::Unavailable,
                format!("{host} did not {doing} the {name}"),
                "check that the endpoint is this kind of service, and whether it needs https://",
            ),
        };
        let cause = [status, code].join(" ");
        Error {
            cause: Some(cause.trim().to_owned()).filter(|cause| !cause.is_empty()),
            ..Error::new(kind, message).hint(hint)
        }
    }
}
