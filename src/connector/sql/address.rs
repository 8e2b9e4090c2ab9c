//! Where a database server is, how to be let in, and how far to trust the way there.

use std::{future::Future, net::IpAddr, time::Duration};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    connector::http,
    data::{Error, Kind, Result},
    model::{Setting, Settings},
    parallel::Cancel,
};

/// A peer that has vanished is probed after this long.
pub const KEEPALIVE: Duration = Duration::from_secs(15);
const SIGN_IN_WITHIN: Duration = Duration::from_secs(10);

pub const AUTHENTICATION: &[Setting] = &[
    Setting::new("user", "User", "Unless it is in the URL").also(&["username"]),
    Setting::new("password", "Password", "Unless it is in the URL").secret(),
    Setting::new("tls", "TLS", "whether the connection is encrypted").among(&[
        ("auto", "Encrypted and verified, unless the server is on this machine or the URL disables it"),
        ("verify", "Encrypted, and the server's certificate has to match its name"),
        ("unverified", "Encrypted, with whoever answers"),
        ("off", "Not encrypted"),
    ]),
    Setting::new("ca-file", "CA certificate", "A PEM file, for a server with a private authority")
        .local_path(),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tls {
    Off,
    Unverified,
    /// The certificate has to come from a trusted authority, whatever name is in it.
    Authority,
    Verified,
}

#[derive(Debug)]
pub struct Address {
    /// A name, a number, or the path of a socket.
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub tls: Tls,
    pub ca_file: Option<String>,
    /// What the server is told besides, such as a search path.
    pub options: Option<String>,
}

fn decoded(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|text| !text.is_empty())
}

/// The messages quote nothing, since any part of a mistyped URL could be a password.
pub fn parse(text: &str, schemes: &[&str]) -> Result<Url, String> {
    let text = text.trim();
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).ok().filter(|url| {
        schemes.contains(&url.scheme().split('+').next().unwrap_or_default())
            && url.fragment().is_none()
            && !url[url::Position::BeforePath..url::Position::AfterPath].contains('@')
    });
    url.ok_or_else(|| {
        format!(
            "write {}://user:password@host/database; a password with / ? or # in it goes in `password`",
            schemes[0]
        )
    })
}

impl Address {
    pub fn of(settings: &Settings, schemes: &[&str], usual_port: u16) -> Result<Self> {
        let url = parse(settings.get("url").unwrap_or_default(), schemes).map_err(Error::definition)?;
        let parameter = |names: &[&str]| {
            let mut pairs = url.query_pairs();
            pairs
                .find(|(key, _)| names.contains(&key.to_lowercase().as_str()))
                .map(|(_, value)| value.into_owned())
        };
        let given = |key: &str| settings.get(key).map(String::from);
        let host = parameter(&["host", "socket"])
            .or_else(|| decoded(url.host_str()?.trim_matches(['[', ']'])))
            .unwrap_or_else(|| "localhost".into());
        let is_local = host.starts_with('/')
            || host == "localhost"
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let mode = parameter(&["sslmode", "ssl-mode"]).unwrap_or_default().to_lowercase().replace('_', "-");
        let ca_file = given("ca-file")
            .or_else(|| parameter(&["sslrootcert", "ssl-ca"]).filter(|path| path != "system"));
        // Hosts hand out URLs with `require`, which elsewhere encrypts to whoever answers.
        let tls = match (settings.get("tls").unwrap_or("auto"), mode.as_str()) {
            ("off", _) | ("auto", "disable" | "disabled") => Tls::Off,
            ("unverified", _) => Tls::Unverified,
            // With a public authority and no check of the name, any site could pose as the server.
            ("auto", "verify-ca") if ca_file.is_some() => Tls::Authority,
            ("auto", "require" | "required") if is_local => Tls::Unverified,
            ("auto", "" | "allow" | "prefer" | "preferred") if is_local => Tls::Off,
            _ => Tls::Verified,
        };
        Ok(Self {
            port: url.port().or_else(|| parameter(&["port"])?.parse().ok()).unwrap_or(usual_port),
            database: decoded(url.path().trim_start_matches('/')).or_else(|| parameter(&["dbname"])),
            user: given("user").or_else(|| decoded(url.username())).or_else(|| parameter(&["user"])),
            password: given("password")
                .or_else(|| decoded(url.password()?))
                .or_else(|| parameter(&["password"])),
            ca_file,
            options: parameter(&["options"]),
            host,
            tls,
        })
    }

    pub fn server(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn place(&self) -> String {
        format!("{}/{}", self.server(), self.database.as_deref().or(self.user.as_deref()).unwrap_or_default())
    }

    pub fn authorities(&self) -> Result<Option<Vec<u8>>> {
        self.ca_file
            .as_ref()
            .map(std::fs::read)
            .transpose()
            .map_err(|cause| Error::io("cannot read `ca-file`", &cause))
    }

    /// For a connection that the server itself turned down.
    pub fn turned_down(&self, why: &str) -> Error {
        Error::input(format!("signing in to {} failed", self.server()))
            .caused_by(why)
            .hint("check the user, the password and the database's name")
    }

    /// For a connection that got no word from the server.
    pub fn unreached(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let chain: Vec<_> =
            std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
        let (all, server) = (chain.join(" ").to_lowercase(), self.server());
        let (step, hint) = match () {
            () if all.contains("certificate") => (
                format!("the TLS certificate of {server} is not trusted"),
                "for a private authority, name its certificate in `ca-file`",
            ),
            () if all.contains("tls") || all.contains("ssl") => (
                format!("the TLS handshake with {server} failed"),
                "if the server has no TLS and the network is safe, set `tls` to off",
            ),
            () if all.contains("password missing") => return self.turned_down("it asks for a password"),
            () => (
                format!("connecting to {server} failed"),
                "check the host and the port in `url`, and that the server is running",
            ),
        };
        Error::new(Kind::Unavailable, step).caused_by(chain.last().map_or("", String::as_str)).hint(hint)
    }

    pub fn broken(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(Kind::Unavailable, format!("the connection to {} broke", self.server())).caused_by(cause)
    }
}

/// Drives a connection on the thread that uses it, which spares each row a hand-over.
pub struct Driver {
    pub runtime: tokio::runtime::Runtime,
    cancel: Cancel,
}

impl Driver {
    pub fn new(cancel: &Cancel) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::io("cannot use the network", &cause))?;
        Ok(Self { runtime, cancel: cancel.clone() })
    }

    pub fn sign_in<T>(&self, address: &Address, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.wait(async {
            tokio::time::timeout(SIGN_IN_WITHIN, work)
                .await
                .map_err(|_| http::no_answer(&address.server()))?
        })
    }

    /// A query may rightly take hours, so only a cancel or a dead connection ends the wait.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = async {
            while !self.cancel.is_cancelled() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! { outcome = work => outcome, () = cancelled => Err(Error::cancelled()) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_server_is_verified_unless_the_user_says_otherwise() {
        for (url, tls, expected) in [
            ("postgres://db.example/shop", "auto", Tls::Verified),
            ("postgres://db.example/shop?sslmode=require", "auto", Tls::Verified),
            ("postgres://db.example/shop?sslmode=prefer", "auto", Tls::Verified),
            ("postgres://localhost/shop?host=db.example", "auto", Tls::Verified),
            ("postgres://db.example/shop?sslmode=disable", "auto", Tls::Off),
            ("postgres://db.example/shop", "unverified", Tls::Unverified),
            ("jdbc:postgres://[::1]/shop", "auto", Tls::Off),
            ("postgres://127.0.0.1/shop?sslmode=verify-full", "auto", Tls::Verified),
        ] {
            let settings = Settings([("url".into(), url.into()), ("tls".into(), tls.into())].into());
            assert_eq!(Address::of(&settings, &["postgres"], 5432).unwrap().tls, expected, "{url}");
        }
    }
}
