//! The demo's stream: a broker within this process, on loopback, and orders that keep arriving.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use rdkafka::{
    ClientConfig,
    error::KafkaResult,
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord},
};
use serde_json::json;

use crate::{
    data::{Error, Result, positions::Positions, time},
    model::file,
    store::Switch,
    workspace::{Caution, Workspace},
};

const DEFINITIONS: &str = include_str!("../../../demo/contacts/stream.toml");
const SYSTEM: &str = "Shop";
const COLLECTION: &str = "Orders";
const TOPIC: &str = "orders";
/// It says that the stream has been added, so that one that the user deletes stays away.
const MARKER: &str = "demo-stream";
const PACE: Duration = Duration::from_millis(400);
const CUSTOMERS: [&str; 3] =
    ["Orders@harbour-bakery.example", "info@alpenrad.example", "desk@tidewater.example"];
const ITEMS: [(&str, &str); 4] =
    [("Labels", "4.50"), ("Boxes", "12.00"), ("Tape", "2.25"), ("Pallet", "89.90")];

/// Dropping it pauses the stream and ends the broker.
pub struct Shop {
    workspace: Workspace,
    _open: mpsc::Sender<()>,
}

fn serve(endpoint: &mpsc::Sender<KafkaResult<String>>, open: &mpsc::Receiver<()>) -> KafkaResult<()> {
    let broker = MockCluster::new(1)?;
    broker.create_topic(TOPIC, 2, 1)?;
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", broker.bootstrap_servers()).create()?;
    let _ = endpoint.send(Ok(broker.bootstrap_servers()));
    while open.recv_timeout(PACE) == Err(RecvTimeoutError::Timeout) {
        let number = time::now() / 100_000;
        let chance = xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes()) as usize;
        for nth in 0..1 + chance % 3 {
            let (customer, (item, price)) =
                (CUSTOMERS[(chance >> 8) % CUSTOMERS.len()], ITEMS[((chance >> 16) + nth) % ITEMS.len()]);
            let number = format!("{}-{nth}", number % 10_000_000_000);
            let order = json!({ "number": number, "customer": customer, "item": item, "quantity": 1 + (chance >> 24) % 9, "price": price });
            producer
                .send(BaseRecord::to(TOPIC).key(&number).payload(&order.to_string()))
                .map_err(|(cause, _)| cause)?;
        }
        producer.poll(Duration::ZERO);
    }
    Ok(())
}

impl Shop {
    /// None if the demo no longer has its stream, or another studio is reading it.
    pub fn open(demo: &Workspace) -> Result<Option<Self>> {
        let (workspace, marker) = (Workspace::at(demo.folder())?, demo.store_folder().join(MARKER));
        let given = file::parse(DEFINITIONS).map_err(|why| Error::definition(why.to_string()))?;
        if !marker.exists() {
            workspace
                .change(Caution::default(), |pipeline| super::super::edit::merge(pipeline, &given, false))?;
            std::fs::write(&marker, "")
                .map_err(|cause| Error::io("cannot write to the demo's folder", &cause))?;
        }
        let catalog = workspace.catalog()?;
        let is_own = catalog.pipeline.collections.get(COLLECTION).is_some_and(|own| own.system == SYSTEM)
            && catalog.pipeline.systems[SYSTEM]
                .settings
                .get("endpoint")
                .is_some_and(|at| at.starts_with("127.0.0.1:"));
        let Some(&number) = catalog.collections.get(COLLECTION).filter(|_| is_own) else { return Ok(None) };
        let Some(lease) = workspace.store.lease(number)? else { return Ok(None) };

        let ((endpoint, started), (open, is_open)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || serve(&endpoint, &is_open).map_err(|cause| endpoint.send(Err(cause))));
        let endpoint = started.recv().expect("the broker's thread answers before it ends");
        let endpoint =
            endpoint.map_err(|cause| Error::input("cannot start the demo's broker").caused_by(cause))?;
        workspace.change(Caution::default(), |pipeline| {
            pipeline
                .systems
                .get_mut(SYSTEM)
                .into_iter()
                .for_each(|system| system.settings.set("endpoint", &endpoint));
            Ok(Vec::new())
        })?;
        // This broker is a new one, whose offsets start again.
        workspace.store.write(|transaction| {
            transaction.change_state(number, |state| {
                for positions in state.positions.values_mut() {
                    *positions = Positions { generation: positions.generation + 1, ..Positions::default() };
                }
            })
        })?;
        drop(lease);
        workspace.switch(COLLECTION, Switch::Started)?;
        Ok(Some(Self { workspace, _open: open }))
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let _ = self.workspace.switch(COLLECTION, Switch::Paused);
    }
}
