//! Signed calls to Kinesis, and what its refusals mean.

use std::{sync::Arc, time::Duration};

use object_store::{
    StaticCredentialProvider,
    aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential, AwsCredentialProvider},
    client::HttpRequest,
};
use serde::de::DeserializeOwned;

use crate::{
    connector::http,
    data::{Error, Kind, Result},
    model::Settings,
};

/// How many times a throttled call is made. The waits add up to more than the five seconds
/// for which a full reply throttles its shard.
const TRIES: u32 = 6;
pub const EXPIRED: &str = "ExpiredIteratorException";

pub struct Api {
    endpoint: String,
    region: String,
    credentials: AwsCredentialProvider,
    client: reqwest::Client,
    pub runtime: http::Runtime,
}

impl Api {
    pub fn new(settings: &Settings) -> Result<Self> {
        let get = |key| settings.get(key).unwrap_or_default().to_owned();
        let credentials: AwsCredentialProvider = match settings.get("auth") {
            // Only the S3 builder knows all the places that AWS keeps credentials in.
            Some("ambient") => {
                let store =
                    AmazonS3Builder::from_env().with_region(get("region")).with_bucket_name("none").build();
                store
                    .map_err(|_| Error::definition("the AWS environment variables are not complete"))?
                    .credentials()
                    .clone()
            }
            _ => Arc::new(StaticCredentialProvider::new(AwsCredential {
                key_id: get("access-key-id"),
                secret_key: get("secret-access-key"),
                token: settings.get("session-token").map(String::from),
            })),
        };
        let (region, domain) = (
            get("region"),
            if get("region").starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" },
        );
        let endpoint =
            settings.get("endpoint").map_or(format!("https://kinesis.{region}.{domain}"), String::from);
        Ok(Self {
            endpoint,
            region,
            credentials,
            client: http::client(Duration::from_secs(60), None)?,
            runtime: http::Runtime::new()?,
        })
    }

    /// For a small call that a person may be waiting for.
    pub fn ask<T: DeserializeOwned>(&self, operation: &str, body: serde_json::Value) -> Result<T> {
        let limited =
            async { tokio::time::timeout(Duration::from_secs(8), self.call(operation, body)).await };
        self.runtime.wait(limited).map_err(|_| http::no_answer(&http::host(&self.endpoint)))?
    }

    /// A refusal has its exception's name as its cause.
    pub async fn call<T: DeserializeOwned>(&self, operation: &str, body: serde_json::Value) -> Result<T> {
        let host = http::host(&self.endpoint);
        let mut tried = 0;
        loop {
            tried += 1;
            let (status, reply) = http::send(self.signed(operation, body.to_string()).await?, &host).await?;
            let strange = || {
                Error::new(Kind::Unavailable, format!("{host} did not answer as Kinesis does ({status})"))
                    .hint("check the endpoint")
            };
            if status.is_success() {
                return serde_json::from_slice(&reply).map_err(|_| strange());
            }
            let refusal: serde_json::Value = serde_json::from_slice(&reply).unwrap_or_default();
            let exception =
                refusal["__type"].as_str().unwrap_or_default().rsplit('#').next().unwrap_or_default();
            let is_passing = status.is_server_error()
                || ["Throttling", "LimitExceeded", "ThroughputExceeded"]
                    .iter()
                    .any(|word| exception.contains(word));
            let (kind, message, hint) = match exception {
                _ if is_passing && tried < TRIES => {
                    // The clock's last digits keep readers from trying again in step.
                    tokio::time::sleep(Duration::from_millis(
                        (100 << tried) + crate::data::time::now().unsigned_abs() % 100,
                    ))
                    .await;
                    continue;
                }
                _ if is_passing => {
                    (Kind::Unavailable, format!("{host} is failing or is too busy"), "try again later")
                }
                "" => return Err(strange()),
                "UnrecognizedClientException"
                | "InvalidSignatureException"
                | "ExpiredTokenException"
                | "IncompleteSignatureException"
                | "InvalidClientTokenId" => (
                    Kind::Unavailable,
                    "signing in failed".into(),
                    "check the access key, its secret, the region and this machine's clock",
                ),
                "ResourceNotFoundException" => (
                    Kind::Input,
                    format!("the region {} has no such stream or shard", self.region),
                    "check the stream's name, and `region`",
                ),
                _ if exception.contains("AccessDenied") => (
                    Kind::Input,
                    format!("permission was refused for {operation}"),
                    "grant that to these credentials",
                ),
                _ => (
                    Kind::Input,
                    format!(
                        "Kinesis refused {operation}: {}",
                        refusal["message"].as_str().unwrap_or_default()
                    ),
                    "check the position, and the stream",
                ),
            };
            return Err(Error::new(kind, message).caused_by(exception).hint(hint));
        }
    }

    async fn signed(&self, operation: &str, body: String) -> Result<reqwest::RequestBuilder> {
        let unsigned = |cause: &dyn std::fmt::Display| {
            Error::new(Kind::Unavailable, "signing in failed")
                .caused_by(cause)
                .hint("check `auth` and the credentials")
        };
        let credential = self.credentials.get_credential().await.map_err(|cause| unsigned(&cause))?;
        let mut request = HttpRequest::new(body.clone().into());
        (*request.method_mut(), *request.uri_mut()) =
            (reqwest::Method::POST, self.endpoint.parse().map_err(|cause| unsigned(&cause))?);
        for (name, value) in [
            ("content-type", "application/x-amz-json-1.1".into()),
            ("x-amz-target", format!("Kinesis_20131202.{operation}")),
        ] {
            request.headers_mut().insert(name, value.parse().expect("an operation's name is ASCII"));
        }
        AwsAuthorizer::new(&credential, "kinesis", &self.region)
            .try_authorize(&mut request, None)
            .map_err(|cause| unsigned(&cause))?;
        Ok(self.client.post(&self.endpoint).headers(request.headers().clone()).body(body))
    }
}
