//! What each node says on the canvas.

use ratatui::style::Style;

use super::graph::Spot;
use crate::{
    connector::Connector,
    data::words,
    model::{ID, NodeKind, Role},
    store::{Concern, RunState},
    tui::{
        context::{Context, Tone},
        kit::theme,
    },
};

pub struct Card {
    pub kind: String,
    pub title: String,
    /// How it stands, and a sign for that where there is no room for words.
    pub state: String,
    pub sign: &'static str,
    pub style: Style,
}

impl Card {
    fn new(kind: &str, title: &str, state: impl Into<String>) -> Self {
        Self { kind: kind.into(), title: title.into(), state: state.into(), sign: "", style: theme::DIM }
    }

    fn signed(self, sign: &'static str, style: Style, state: impl Into<String>) -> Self {
        Self { sign, style, state: state.into(), ..self }
    }

    fn toned(self, tone: Tone, state: impl Into<String>) -> Self {
        self.signed(theme::mark(tone), theme::of(tone), state)
    }

    pub fn of(spot: &Spot, context: &Context) -> Self {
        let (pipeline, monitor) = (context.pipeline(), &context.monitor);
        let node = match spot {
            Spot::Node(node) => node,
            Spot::After(node) if node.kind == NodeKind::System => {
                return match Connector::of(&pipeline.systems[&node.name].kind) {
                    Ok(connector) if connector.has_streams() => {
                        Self::new("stream", "Select a stream", "press Enter")
                    }
                    Ok(connector) if connector.has_tables() => {
                        Self::new("table", "Select a table", "press Enter")
                    }
                    _ => Self::new("files", "Set file path", "press Enter"),
                };
            }
            Spot::After(node) if node.kind == NodeKind::Extractor => {
                let (extractor, mut collections) =
                    (&pipeline.extractors[&node.name], pipeline.collections.iter());
                let collection = collections
                    .find(|(_, each)| each.extractor.as_ref() == Some(&node.name))
                    .map_or(&node.name, |(name, _)| name);
                return Self::new(
                    "load",
                    &extractor.load_name(collection),
                    ["to files", "to records"][extractor.destination as usize],
                );
            }
            Spot::After(node)
                if node.kind == NodeKind::Collection
                    && pipeline.collections[&node.name].holds_documents() =>
            {
                return Self::new("extractor", "Entity Extractor", "press Enter");
            }
            Spot::After(node) if node.kind == NodeKind::Collection => {
                return Self::new("source", "Describe data", "press Enter");
            }
            Spot::After(_) => return Self::new("transform", "Map fields", "press Enter"),
        };
        let name = node.name.as_str();
        match node.kind {
            NodeKind::System => {
                let card = Self::new(&pipeline.systems[name].kind, name, "");
                let listings: Vec<_> = pipeline
                    .collections_of(name)
                    .filter_map(|(collection, _)| monitor.files.get(collection))
                    .collect();
                match listings.iter().any(|listing| listing.is_ok()) {
                    true => card.toned(Tone::Good, "connected"),
                    false if listings.is_empty() => card,
                    false => card.toned(Tone::Bad, "no access"),
                }
            }
            NodeKind::Collection => Self::of_collection(name, context),
            NodeKind::Delivery => {
                let status = monitor.overview.deliveries.get(name).cloned().unwrap_or_default();
                let card =
                    Self::new(&format!("to {}", pipeline.deliveries[name].system), name, status.word());
                match (&status.running, &status.failure) {
                    (Some(progress), _) => {
                        card.signed("▶", theme::ACCENT, words::count(progress.rows, "record"))
                    }
                    (_, Some(_)) => card
                        .toned(if status.awaits_consent { Tone::Warning } else { Tone::Bad }, status.word()),
                    _ if status.is_behind => card.signed("+", theme::ACCENT, status.word()),
                    _ => card.toned(Tone::Good, status.word()),
                }
            }
            NodeKind::Extractor => Self::new(
                "extractor",
                name,
                words::count(
                    pipeline.extractors[name].entities.values().map(|each| each.rules.len()).sum::<usize>(),
                    "rule",
                ),
            ),
            NodeKind::Schema => {
                let schema = &pipeline.schemas[name];
                let (card, fields) = (
                    |state| Self::new(&schema.role.to_string(), name, state),
                    words::count(schema.fields.len(), "field"),
                );
                let sharers = pipeline.transforms.values().filter(|each| each.to == name).count()
                    + pipeline
                        .collections
                        .values()
                        .filter(|each| each.source.as_deref() == Some(name))
                        .count();
                let is_exported = pipeline.extractors.values().any(|each| each.entities.contains_key(name));
                match schema.role {
                    Role::Entity if is_exported && pipeline.feeding(name).next().is_none() => {
                        card("CSV files".into())
                    }
                    Role::Entity => card(
                        monitor
                            .records
                            .get(name)
                            .map_or("…".into(), |records| words::count(*records, "record")),
                    ),
                    _ if sharers > 1 => card(format!("{fields}, shared")),
                    _ => card(fields),
                }
            }
            NodeKind::Transform => {
                let transform = &pipeline.transforms[name];
                let (to, filtered) = (
                    &pipeline.schemas[&transform.to],
                    if transform.filter.is_some() { "filtered" } else { "" },
                );
                if let Some(script) = &transform.script {
                    return Self::new("script", &words::count(script.lines().count(), "line"), filtered);
                }
                let is_entity = to.role == Role::Entity;
                let fields = to.fields.len()
                    + usize::from(is_entity && !to.fields.iter().any(|field| field.name == ID));
                let card = Self::new(
                    "projection",
                    &format!("{} of {}", transform.map.len(), fields.max(transform.map.len())),
                    filtered,
                );
                if is_entity && !transform.map.contains_key(ID) {
                    card.toned(Tone::Bad, "needs id")
                } else {
                    card
                }
            }
        }
    }

    /// The most pressing thing first.
    fn of_collection(name: &str, context: &Context) -> Self {
        let (status, own) = (context.status_of(name), &context.pipeline().collections[name]);
        let card = Self::new(
            if status.is_stream {
                "stream"
            } else if own.is_virtual() {
                "virtual table"
            } else if status.schedule.is_some() {
                "scheduled"
            } else if own.is_table() {
                "table"
            } else {
                "collection"
            },
            name,
            "",
        );
        match (status.live(), &status.state.stopped) {
            (Some(live), _) if live.trouble.is_some() => return card.toned(Tone::Warning, "reconnecting"),
            (Some(live), _) => {
                return card.signed("▶", theme::ACCENT, format!("{}/s", words::grouped(live.rate())));
            }
            (None, Some(_)) => return card.toned(Tone::Bad, "stopped"),
            (None, None) => {}
        }
        if let Some(progress) = &status.running {
            return card.signed(
                "▶",
                theme::ACCENT,
                if own.is_table() {
                    words::count(progress.rows, "row")
                } else {
                    format!("{:.0}%", progress.share() * 100.0)
                },
            );
        }
        let files = match context.monitor.files.get(name) {
            None => return card,
            Some(Err(_)) => {
                return card.toned(
                    Tone::Bad,
                    if own.reads_files() {
                        "cannot list"
                    } else if own.is_table() {
                        "cannot read"
                    } else {
                        "no access"
                    },
                );
            }
            Some(Ok(files)) => files,
        };
        match () {
            () if files.unfinished => card.signed("…", theme::DIM, "not ready"),
            () if files.failed > 0 => {
                card.toned(Tone::Bad, format!("{} failed", words::count(files.failed, "file")))
            }
            () if status
                .last_run
                .as_ref()
                .is_some_and(|run| run.error.is_some() || run.state == RunState::Interrupted) =>
            {
                card.toned(Tone::Bad, "run failed")
            }
            () if status.concerns.contains_key(&Concern::Late) => card.toned(Tone::Warning, "late"),
            () if files.pending > 0 => {
                card.signed("+", theme::ACCENT, words::count(files.pending, "new file"))
            }
            () if files.stale > 0 => card.toned(Tone::Warning, "mapping changed"),
            () if status.concerns.contains_key(&Concern::Drift) => {
                card.toned(Tone::Warning, "columns differ")
            }
            () if status.rejects > 0 => card.toned(Tone::Warning, words::count(status.rejects, "reject")),
            () if status.is_stream => card.signed("‖", theme::DIM, "Inactive"),
            () if status.is_paused() && status.schedule.is_some() => card.signed("‖", theme::DIM, "paused"),
            () if own.is_virtual() => card.toned(Tone::Good, "on demand"),
            () if own.is_table() => match &status.last_load {
                Some(run) => card.toned(Tone::Good, words::count(run.counts.loaded, "row")),
                None => card.signed("+", theme::ACCENT, "not run yet"),
            },
            () if files.present == 0 && files.rows == 0 => Self { state: "no files".into(), ..card },
            () => card.toned(Tone::Good, words::count(files.rows, "row")),
        }
    }

    pub fn state_line(&self) -> String {
        format!("{} {}", self.sign, self.state).trim().into()
    }
}
