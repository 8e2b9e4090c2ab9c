//! `serve`, its metrics, and alerts.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
};

use crate::{
    processing::with_settings,
    scratch::{Scratch, Server, eventually},
};

/// A webhook that keeps what it is sent, and refuses while it is told to.
#[derive(Clone, Default)]
struct Webhook(Arc<Mutex<(Vec<String>, bool)>>);

impl Webhook {
    /// Also gives its definition.
    fn start() -> (Self, String) {
        let (server, webhook) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), Self::default());
        let (definition, state) = (
            format!("system.Ops = {{ kind = 'webhook', url = 'http://{}/T0KEN' }}\n", server.server_addr()),
            webhook.0.clone(),
        );
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let (body, mut state): (serde_json::Value, _) =
                    (serde_json::from_reader(request.as_reader()).unwrap(), state.lock().unwrap());
                let (texts, refuses) = &mut *state;
                texts.extend(
                    (!*refuses)
                        .then(|| body["text"].as_str().unwrap().splitn(5, ' ').last().unwrap().to_owned()),
                );
                request.respond(tiny_http::Response::empty(if *refuses { 500 } else { 200 })).unwrap();
            }
        });
        (webhook, definition)
    }

    fn texts(&self) -> Vec<String> {
        self.0.lock().unwrap().0.clone()
    }
}

#[test]
fn two_servers_run_a_schedule_once_and_leave_fresh_files_alone() {
    let scratch = Scratch::with(&with_settings(r#"schedule = "every 1 second""#));
    scratch.write("A/1.csv", "key,x,n\na,b,1\n").write("B/1.csv", "key,x,n\nmanual,b,1\n");
    std::fs::write(scratch.path().join("A/fresh.csv"), "key,x,n\nfresh,b,1\n").unwrap();
    let servers = [Server::start(&scratch, &["--json"]), Server::start(&scratch, &["--json"])];
    eventually("the first file was loaded", || scratch.rows("T", &[]) == "a,b,1");
    scratch.write("A/2.csv", "key,x,n\nc,d,2\n");
    eventually("the second file was loaded", || scratch.rows("T", &[]) == "a,b,1 | c,d,2");

    scratch.ok(&["pause", "A"]);
    scratch.apply(
        &with_settings(r#"schedule = "every 1 second""#)
            .replace(r#"path = "B","#, r#"path = "B", schedule = "* * * * * *","#),
    );
    eventually("the new schedule was picked up", || scratch.rows("T", &[]).contains("manual"));
    let log: Vec<serde_json::Value> =
        servers.map(Server::stop).concat().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut seconds: Vec<_> = log
        .iter()
        .filter(|run| run["collection"] == "A")
        .map(|run| &run["started"].as_str().unwrap()[..19])
        .collect();
    seconds.sort_unstable();
    assert!(seconds.windows(3).all(|three| three[0] != three[2]), "{seconds:?}");
    assert_eq!(
        scratch.expect(0, &["runs", "--json"]).objects().len(),
        3,
        "a run that finds nothing is not kept"
    );
    assert_eq!(scratch.expect(0, &["status", "--json"]).objects()[0]["state"], "paused");
}

#[test]
fn a_webhook_hears_of_each_change_once_even_if_it_was_down() {
    let (webhook, definition) = Webhook::start();
    let scratch = Scratch::with(&[definition, with_settings(r#"tolerance = "10%""#)].concat());
    webhook.0.lock().unwrap().1 = true;
    let refused = scratch.write("A/<!channel>.csv", "key,x,n\n\"").expect(1, &["run", "A"]).err;
    assert!(refused.contains("cannot alert `Ops`") && !refused.contains("T0KEN"), "{refused}");
    webhook.0.lock().unwrap().1 = false;
    assert!(scratch.expect(1, &["status"]).out.contains("`Ops` has not taken the latest alert"));
    scratch.ok(&["run", "A"]);
    scratch.expect(1, &["run", "A", "--retry"]);
    scratch.write("A/2.csv", "key,x,n\n\"").expect(1, &["run", "A"]);
    scratch.write("A/2.csv", "key,x,n\n").ok(&["run", "A"]);
    scratch.write("A/<!channel>.csv", "key,x,n\na,b,private\n").expect(3, &["run", "A"]);
    scratch.write("A/<!channel>.csv", "key,x,n\na,b,1\n").ok(&["run", "A"]);
    scratch.ok(&["run", "A"]);
    let expected = [
        "needs attention: 1 file could not be loaded: `A/&lt;!channel&gt;.csv`",
        "needs attention: 2 files could not be loaded: `A/&lt;!channel&gt;.csv` and 1 more",
        "needs attention: 1 reject waiting for a fix; nothing is failing any more",
        "has recovered: no rejects are waiting",
    ];
    assert_eq!(webhook.texts(), expected);
}

#[test]
fn serve_alerts_when_data_is_late_and_shows_that_in_its_metrics() {
    let (webhook, definition) = Webhook::start();
    let scratch = Scratch::with(&[definition, with_settings(r#"expect-every = "1 second""#)].concat());
    scratch.write("A/1.csv", "key,x,n\na,b,1\n").ok(&["run", "A"]);
    let mut server = Server::start(&scratch, &["--listen", "127.0.0.1:0"]);
    let mut said = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = said.find_map(|line| Some(line.split_once("http://")?.1.replace("/metrics", ""))).unwrap();
    let get = |path: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut reply))
            .unwrap();
        reply
    };
    eventually("it was late", || {
        webhook.texts().last().is_some_and(|text| text.contains("nothing has arrived for"))
    });
    let metrics = get("/metrics");
    assert!(
        metrics.contains("braid_attention{collection=\"A\",reason=\"late\"} 1\n")
            && metrics.contains("braid_rows_total{collection=\"A\",outcome=\"loaded\"} 1\n"),
        "{metrics}"
    );
    assert!(get("/health").ends_with("ok\n"));
    scratch.apply(&with_settings(r#"expect-every = "1 day""#));
    eventually("it recovered", || {
        webhook.texts().last().is_some_and(|text| text == "has recovered: it is no longer late")
    });
    server.stop();
}
