//! Finds the step at which a connection to a cluster fails, and says what to change.

use std::{
    net::{TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use rdkafka::{
    consumer::Consumer,
    error::{KafkaError, RDKafkaErrorCode as Code},
    metadata::Metadata,
};

use super::{Cluster, client::Client};
use crate::data::{Error, Kind, Result};

const ANSWER_WITHIN: Duration = Duration::from_secs(6);
const REACH_WITHIN: Duration = Duration::from_secs(2);

fn unavailable(message: String, cause: &str, hint: &str) -> Error {
    Error {
        cause: Some(cause.to_owned()).filter(|cause| !cause.is_empty()),
        ..Error::new(Kind::Unavailable, message).hint(hint)
    }
}

/// The name look-up and the TCP connection, on a thread of their own since a look-up has no time limit.
fn reach(server: &str) -> Result<()> {
    let (server, (sender, outcome)) = (server.trim().to_owned(), crossbeam_channel::bounded(2));
    let unnamed = unavailable(
        format!("looking up the name {server} failed"),
        "",
        "check the endpoint's spelling, and this machine's DNS",
    );
    let unknown = unnamed.clone();
    std::thread::spawn(move || {
        let connect = |addresses: Vec<_>| {
            let failures = addresses
                .iter()
                .map(|address| {
                    TcpStream::connect_timeout(address, REACH_WITHIN / addresses.len() as u32).err()
                })
                .collect::<Option<Vec<_>>>();
            let cause = failures.and_then(|failures| failures.first().map(ToString::to_string));
            cause.map_or(Ok(()), |cause| {
                Err(unavailable(
                    format!("connecting to {server} failed"),
                    &cause,
                    "check the endpoint's host and port, that the broker is running, and any firewall",
                ))
            })
        };
        sender.send(
            server
                .to_socket_addrs()
                .map_err(|cause| unknown.caused_by(cause))
                .and_then(|addresses| connect(addresses.collect())),
        )
    });
    outcome.recv_timeout(REACH_WITHIN + Duration::from_secs(1)).unwrap_or(Err(unnamed))
}

impl Cluster {
    /// Of one topic, or of all. A failure that waiting would not mend is reported at once.
    pub(super) fn metadata(&self, client: &Client, topic: Option<&str>) -> Result<Metadata> {
        let (started, mut patience) = (Instant::now(), Duration::from_millis(250));
        loop {
            if let Ok(metadata) = client.fetch_metadata(topic, patience) {
                return Ok(metadata);
            }
            client.listen();
            // One server of several may be down, so the others get their turn.
            let has_failed = client
                .reports()
                .failure
                .as_ref()
                .is_some_and(|(code, _)| *code == Code::Authentication || !self.endpoint.contains(','));
            if has_failed || started.elapsed() >= ANSWER_WITHIN {
                return Err(self.diagnose(client));
            }
            patience = (2 * patience).min(ANSWER_WITHIN.saturating_sub(started.elapsed()));
        }
    }

    pub(super) fn diagnose(&self, client: &Client) -> Error {
        let (code, reason) =
            client.reports().failure.clone().unwrap_or((Code::OperationTimedOut, String::new()));
        // The client's reasons start with the broker, as in `sasl_ssl://host:9092/bootstrap: …`.
        let (broker, cause) = reason.split_once(": ").unwrap_or_default();
        let server = broker
            .rsplit("://")
            .next()
            .and_then(|rest| rest.split('/').next())
            .filter(|server| server.contains(':'))
            .or(self.endpoint.split(',').next())
            .unwrap_or_default();
        let (cause, security) = (
            cause
                .split(" (after ")
                .flat_map(|part| part.split(", verify that ssl.ca"))
                .flat_map(|part| part.split(": broker certificate could not"))
                .next()
                .unwrap_or(cause),
            self.config.get("security.protocol").unwrap_or_default(),
        );
        let says = |words: &[&str]| words.iter().any(|word| cause.to_lowercase().contains(word));
        let (step, hint) = match code {
            Code::Authentication if cause.trim_end().ends_with("mechanisms:") => {
                ("signing in failed".into(), "that port has no signing in; change `security` or the port")
            }
            Code::Authentication if says(&["mechanism"]) && !says(&["invalid credentials"]) => {
                ("signing in failed".into(), "choose a `mechanism` that the broker offers")
            }
            Code::Authentication if self.is_event_hubs => {
                ("signing in failed".into(), "copy the connection string again, whole")
            }
            Code::Authentication => {
                ("signing in failed".into(), "check the API key and its secret, and that the key is active")
            }
            _ if says(&["certificate verify", "self-signed", "self signed"]) => (
                format!("the TLS certificate of {server} is not trusted, or is for another name"),
                "for a private authority, give its CA certificate as `ca-file`; and use the name that the certificate has",
            ),
            _ if says(&["certificate required", "bad certificate", "unknown ca"]) => (
                format!("TLS failed: {server} wants a client certificate that it trusts"),
                "set `certificate-file` and `key-file`",
            ),
            _ => match reach(server) {
                Err(error) if !self.endpoint.contains(server) => return error.hint(
                    "the cluster gave this address for one of its brokers; correct its advertised listeners",
                ),
                Err(error) => return error,
                Ok(())
                    if security.ends_with("ssl")
                        && (code == Code::SSL
                            || says(&["handshake", "state connect", "ssl connection closed"])) =>
                {
                    (
                        format!("the TLS handshake with {server} failed"),
                        "if that port has no TLS, change `security` or the port",
                    )
                }
                Ok(()) => (
                    format!("{server} took the connection, and did not answer as Kafka does"),
                    "check that `security` suits that port, which may want TLS or signing in, and that the port is a broker's",
                ),
            },
        };
        unavailable(step, cause, hint)
    }

    pub(super) fn refused(&self, doing: &str) -> Error {
        let hint = match self.is_event_hubs {
            true => {
                "the namespace may be of the Basic tier, which has no Kafka endpoint, or the connection string may have a slip or lack Listen"
            }
            false => "grant the API key Describe and Read on the topic",
        };
        Error::input(format!("permission was refused to {doing}")).hint(hint)
    }

    /// For a request that failed after the connection had worked.
    pub(super) fn explain(&self, client: &Client, topic: &str, error: &KafkaError) -> Error {
        match error.rdkafka_error_code() {
            Some(Code::TopicAuthorizationFailed) => self.refused(&format!("read the topic `{topic}`")),
            _ if client.reports().failure.is_some() => self.diagnose(client),
            _ => unavailable(
                format!("the topic `{topic}` cannot be read just now"),
                &error.to_string(),
                "try again",
            ),
        }
    }
}
