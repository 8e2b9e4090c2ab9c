//! What connectors that speak HTTP share: a runtime, and the step at which a request failed.

use std::{future::Future, time::Duration};

use tokio::runtime;
use url::Url;

use crate::data::{Error, Kind, Result};

pub const CONNECT_WITHIN: Duration = Duration::from_secs(4);

/// Runs a connector's requests. Unlike tokio's own, it can be dropped on any thread.
pub struct Runtime(Option<runtime::Runtime>);

impl Runtime {
    pub fn new() -> Result<Self> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime
            .map(|runtime| Self(Some(runtime)))
            .map_err(|cause| Error::io("cannot start the network's thread", &cause))
    }

    pub fn handle(&self) -> &runtime::Handle {
        self.0.as_ref().expect("it is there until it is dropped").handle()
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle().block_on(work)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(runtime::Runtime::shutdown_background);
    }
}

/// It follows no redirect, which could carry credentials to another host.
pub fn client(timeout: Duration, ca_file: Option<&str>) -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_WITHIN)
        .timeout(timeout);
    let pem = ca_file
        .map(std::fs::read)
        .transpose()
        .map_err(|cause| Error::io("cannot read `ca-file`", &cause))?
        .unwrap_or_default();
    let client = reqwest::Certificate::from_pem_bundle(&pem)
        .and_then(|authorities| builder.tls_certs_merge(authorities).build());
    client.map_err(|cause| Error::input("cannot set up TLS").caused_by(cause))
}

/// The reply's status and body.
pub async fn send(
    request: reqwest::RequestBuilder,
    host: &str,
) -> Result<(reqwest::StatusCode, bytes::Bytes)> {
    let exchange = async {
        let reply = request.send().await?;
        Ok((reply.status(), reply.bytes().await?))
    };
    exchange.await.map_err(|error: reqwest::Error| unreached(host, &error.without_url()))
}

pub fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host());
    url.ok_or_else(|| "write a URL that starts with https://, or http:// for no encryption".into())
}

/// An endpoint is shown and printed, so it has no room for credentials.
pub fn check_endpoint(text: &str) -> Result<(), String> {
    let url = url(text)?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    is_plain.then_some(()).ok_or_else(|| "leave out the user, the password and all after `?`".into())
}

/// The host, with its port if that is not the usual one.
pub fn host(url: &str) -> String {
    Url::parse(url)
        .map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
        .unwrap_or_default()
}

pub fn no_answer(host: &str) -> Error {
    Error::new(Kind::Unavailable, format!("connecting failed: {host} did not answer in time"))
        .hint("check the endpoint, and any firewall or proxy on the way")
}

/// For a request that got no reply. Only the innermost cause is shown, since outer ones can hold the URL.
pub fn unreached(host: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    let chain: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    let says = |words: &[&str]| {
        chain.iter().skip(1).any(|link| words.iter().any(|word| link.to_lowercase().contains(word)))
    };
    let (step, hint) = match () {
        () if says(&["dns error"]) => (
            format!("looking up the name {host} failed"),
            "check the endpoint's spelling, and this machine's DNS",
        ),
        () if says(&["certificate"]) => (
            format!("the TLS certificate of {host} is not trusted"),
            "for a private authority, name its certificate file in SSL_CERT_FILE",
        ),
        () if says(&["ssl routines", "handshake"]) => (
            format!("the TLS handshake with {host} failed"),
            "if the server has no TLS, start the endpoint with http://",
        ),
        () if says(&["timed out", "deadline"]) => return no_answer(host),
        () if says(&["tcp connect"]) => (
            format!("connecting to {host} failed"),
            "check the endpoint's host and port, and that the server is running",
        ),
        () => (
            format!("the connection to {host} broke"),
            "check that the endpoint is this kind of service, and whether it needs https://",
        ),
    };
    Error::new(Kind::Unavailable, step).caused_by(chain.last().map_or("", String::as_str)).hint(hint)
}
