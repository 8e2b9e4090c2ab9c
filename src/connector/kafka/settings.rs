//! The settings of Kafka and of Event Hubs, and the client's configuration that follows from them.

use std::sync::Arc;

use rdkafka::ClientConfig;

use super::Cluster;
use crate::{
    connector::{Access, Connector, registry, streams::Broker},
    data::{Error, Result},
    model::{Setting, Settings},
};

const WITH_SASL: &[&str] = &["sasl-ssl", "sasl-plaintext"];
const WITH_TLS: &[&str] = &["sasl-ssl", "ssl"];

const ENDPOINT: Setting =
    Setting::new("endpoint", "Endpoint", "The bootstrap server as host:port; several with commas between")
        .checked(check_endpoint)
        .also(&["bootstrap.servers", "bootstrapServer", "bootstrap", "brokers", "broker", "servers"]);
const CA_FILE: Setting = Setting::new("ca-file", "CA certificate", "A PEM file, for a private authority")
    .local_path()
    .also(&["ssl.ca.location"]);

pub const KAFKA: Connector = Connector {
    kind: "kafka",
    label: "Kafka",
    help: "The topics of an Apache Kafka cluster, or a compatible one",
    destination: &[ENDPOINT.required(), registry::URL],
    authentication: (
        &[
            Setting::new("security", "Security", "how to connect").also(&["security.protocol"]).among(&[
                ("sasl-ssl", "An API key and secret over TLS, with the broker's certificate checked"),
                ("ssl", "TLS alone, perhaps with a client certificate"),
                ("sasl-plaintext", "An API key and secret, with no encryption"),
                ("plaintext", "No sign-in and no encryption"),
            ]),
            Setting::new("mechanism", "Mechanism", "of SASL")
                .only_with("security", WITH_SASL)
                .also(&["sasl.mechanism", "sasl.mechanisms"])
                .among(&[
                    ("plain", "What an API key uses"),
                    ("scram-sha-256", "SCRAM, with the user as the key"),
                    ("scram-sha-512", "SCRAM, with the user as the key"),
                ]),
            Setting::new("api-key", "ApiKey", "The API key, or the user's name")
                .required()
                .secret()
                .only_with("security", WITH_SASL)
                .also(&["sasl.username", "username", "user", "key"]),
            Setting::new("api-secret", "ApiSecret", "The key's secret, or the password")
                .required()
                .secret()
                .only_with("security", WITH_SASL)
                .also(&["sasl.password", "password", "secret"]),
            CA_FILE.only_with("security", WITH_TLS),
            Setting::new("certificate-file", "Client certificate", "A PEM file, if the broker asks for one")
                .local_path()
                .only_with("security", WITH_TLS)
                .also(&["ssl.certificate.location"]),
            Setting::new("key-file", "Client key", "The certificate's private key, as a PEM file")
                .local_path()
                .only_with("security", WITH_TLS)
                .also(&["ssl.key.location"]),
            Setting::new("key-password", "Client key password", "If that key is encrypted")
                .secret()
                .only_with("security", WITH_TLS)
                .also(&["ssl.key.password"]),
            registry::KEY,
            registry::SECRET,
        ],
        "",
    ),
    access: Access::Streams(kafka),
};

pub const EVENT_HUBS: Connector = Connector {
    kind: "event-hubs",
    label: "Azure Event Hubs",
    help: "A namespace of the Standard tier or above, through its Kafka endpoint",
    destination: &[
        Setting { help: "As host:port; unless set, it comes from the connection string", ..ENDPOINT },
        registry::URL,
    ],
    authentication: (
        &[
            Setting::new(
                "connection-string",
                "Connection string",
                "Endpoint=sb://…;SharedAccessKeyName=…;SharedAccessKey=…",
            )
            .required()
            .secret()
            .checked(|text| namespace(text).map(drop))
            .also(&["primaryConnectionString", "sasl.password", "password"]),
            CA_FILE,
            registry::KEY,
            registry::SECRET,
        ],
        "",
    ),
    access: Access::Streams(event_hubs),
};

fn check_endpoint(text: &str) -> Result<(), String> {
    let is_address = |server: &str| {
        server.trim().rsplit_once(':').is_some_and(|(host, port)| {
            port.parse::<u16>().is_ok() && !host.is_empty() && !host.contains([' ', '/', '@'])
        })
    };
    match () {
        () if text.contains(['"', '\'']) => Err("leave out the quotation marks".into()),
        () if text.contains("://") => Err("leave out the scheme, and write host:port".into()),
        () if !text.split(',').all(is_address) => {
            Err("write host:port, such as broker.example.com:9092".into())
        }
        () => Ok(()),
    }
}

/// The Kafka endpoint that a connection string stands for.
fn namespace(connection: &str) -> Result<String, String> {
    let part = |name: &str| {
        connection.split(';').find_map(|part| {
            part.split_once('=')
                .filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))
                .map(|(_, value)| value.trim())
        })
    };
    let host = part("Endpoint")
        .and_then(|url| url.strip_prefix("sb://"))
        .map(|host| host.trim_end_matches('/'))
        .filter(|_| part("SharedAccessKey").is_some());
    let endpoint = host.map(|host| if host.contains(':') { host.into() } else { format!("{host}:9093") });
    endpoint.filter(|endpoint| check_endpoint(endpoint).is_ok()).ok_or_else(|| {
        "it needs Endpoint=sb://… and SharedAccessKey=…; copy it from a shared access policy".into()
    })
}

fn configure(endpoint: &str, security: &str, settings: &Settings) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    // The vendored OpenSSL knows of no certificates unless it is told to look for the system's.
    config
        .set("bootstrap.servers", endpoint)
        .set("security.protocol", security.replace('-', "_"))
        .set("ssl.ca.location", "probe");
    for (key, property) in [
        (CA_FILE.key, "ssl.ca.location"),
        ("certificate-file", "ssl.certificate.location"),
        ("key-file", "ssl.key.location"),
    ] {
        if let Some(path) = settings.get(key) {
            std::fs::File::open(path).map_err(|cause| {
                Error::io(format!("cannot read {path}"), &cause).hint(format!("correct `{key}`"))
            })?;
            config.set(property, path);
        }
    }
    for (key, property) in
        [("key-password", "ssl.key.password"), ("api-key", "sasl.username"), ("api-secret", "sasl.password")]
    {
        settings.get(key).into_iter().for_each(|value| _ = config.set(property, value));
    }
    config.set("sasl.mechanisms", settings.get("mechanism").unwrap_or("plain").to_uppercase());
    // Azure drops a connection that has been idle for four minutes.
    config
        .set("client.id", "braid")
        .set("socket.keepalive.enable", "true")
        .set("connections.max.idle.ms", "180000")
        .set("metadata.max.age.ms", "180000");
    Ok(config)
}

fn kafka(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let endpoint = settings.get(ENDPOINT.key).unwrap_or_default();
    let config = configure(endpoint, settings.get("security").unwrap_or("sasl-ssl"), settings)?;
    Ok(Arc::new(Cluster { config, endpoint: endpoint.into(), is_event_hubs: false }))
}

fn event_hubs(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let connection = settings.get("connection-string").unwrap_or_default();
    let endpoint = settings
        .get(ENDPOINT.key)
        .map_or_else(|| namespace(connection), |given| Ok(given.into()))
        .map_err(Error::definition)?;
    let mut config = configure(&endpoint, "sasl-ssl", settings)?;
    config.set("sasl.username", "$ConnectionString").set("sasl.password", connection);
    Ok(Arc::new(Cluster { config, endpoint, is_event_hubs: true }))
}
