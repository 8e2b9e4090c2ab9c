//! What `serve` answers over HTTP: Prometheus metrics, and a health check.

use std::fmt::Write;

use tiny_http::{Header, Response, Server};

use crate::{
    data::{Error, Result, positions::Lag},
    store::Concern,
    workspace::{CollectionStatus, Workspace},
};

/// Each sample has its further labels, and its value.
type Samples = Vec<(String, f64)>;
type Metric = (&'static str, &'static str, &'static str, fn(&CollectionStatus) -> Samples);

const METRICS: &[Metric] = &[
    ("rows_total", "counter", "Rows that have been read, by what became of them.", |status| {
        let totals = status.state.totals;
        labelled(
            "outcome",
            [("loaded", totals.loaded), ("filtered", totals.filtered), ("rejected", totals.rejected)],
        )
    }),
    ("attention", "gauge", "1 while the collection needs attention for this reason.", |status| {
        labelled(
            "reason",
            Concern::ALL.map(|concern| (concern.word(), status.concerns.contains_key(&concern).into())),
        )
    }),
    ("files", "gauge", "Files that are not loaded, as of the last listing.", |status| {
        status
            .state
            .synced
            .iter()
            .flat_map(|synced| labelled("state", [("awaiting", synced.awaiting), ("failed", synced.failed)]))
            .collect()
    }),
    (
        "lag",
        "gauge",
        "How far a running stream's partition is behind, in offsets for Kafka and in seconds for Kinesis.",
        |status| {
            let sample = |(partition, Lag::Offsets(lag) | Lag::Seconds(lag)): (&String, &Lag)| {
                (format!(",partition={partition:?}"), *lag as f64)
            };
            status.live().iter().flat_map(|live| &live.lag).map(sample).collect()
        },
    ),
    ("rejects", "gauge", "Rejects that are waiting for a fix.", |status| {
        vec![(String::new(), status.rejects as f64)]
    }),
    ("running", "gauge", "1 while a run is under way.", |status| {
        vec![(String::new(), status.running.is_some().into())]
    }),
    ("last_sync_timestamp_seconds", "gauge", "When its files were last listed.", |status| {
        seconds(status.state.synced.as_ref().map(|synced| synced.time))
    }),
    ("last_arrival_timestamp_seconds", "gauge", "When new data was last loaded.", |status| {
        seconds(status.state.arrived)
    }),
    ("last_run_duration_seconds", "gauge", "How long the last run that loaded data took.", |status| {
        seconds(status.last_load.as_ref().and_then(|run| Some(run.finished? - run.started)))
    }),
];

fn labelled<const N: usize>(label: &str, values: [(&str, u64); N]) -> Samples {
    values.map(|(name, value)| (format!(",{label}=\"{name}\""), value as f64)).into()
}

fn seconds(micros: Option<i64>) -> Samples {
    micros.map(|micros| (String::new(), micros as f64 / 1e6)).into_iter().collect()
}

/// A port alone listens on this machine only.
pub fn listen(address: &str) -> Result<Server> {
    let address = address
        .trim_start_matches(':')
        .parse::<u16>()
        .map_or(address.to_owned(), |port| format!("127.0.0.1:{port}"));
    Server::http(&address)
        .map_err(|cause| Error::input(format!("cannot listen on {address}")).caused_by(cause))
}

pub fn answer(server: &Server, workspace: &Workspace) {
    for request in server.incoming_requests() {
        let (status, body) = match request.url().split('?').next() {
            Some("/metrics") => {
                metrics(workspace).map_or_else(|error| (503, format!("{error}\n")), |text| (200, text))
            }
            // A restart would not help a collection that needs attention, so this is only about the store.
            Some("/health") => {
                workspace.catalog().map_or_else(|error| (503, format!("{error}\n")), |_| (200, "ok\n".into()))
            }
            _ => (404, "there are /metrics and /health\n".into()),
        };
        let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            .expect("the header is ASCII");
        let _ = request.respond(Response::from_data(body).with_status_code(status).with_header(kind));
    }
}

fn metrics(workspace: &Workspace) -> Result<String> {
    let (overview, mut text) = (workspace.overview()?, String::new());
    for (name, kind, help, samples) in METRICS {
        let _ = writeln!(text, "# HELP braid_{name} {help}\n# TYPE braid_{name} {kind}");
        // A collection's name has nothing in it that a label would have to escape.
        for collection in overview.catalog.pipeline.collections.keys() {
            for (labels, value) in samples(&overview.collections[collection]) {
                let _ = writeln!(text, "braid_{name}{{collection=\"{collection}\"{labels}}} {value}");
            }
        }
    }
    Ok(text)
}
