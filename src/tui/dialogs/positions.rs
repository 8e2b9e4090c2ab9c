//! How far each partition of a stream has been read, and moving that.

use ratatui::{Frame, layout::Rect, text::Line};

use crate::{
    connector::streams::Seek,
    data::{Error, Result, Type, Value, words},
    query::Table,
    tui::{
        context::{Context, Slot, Tone},
        kit::{
            form::{Field, Form},
            grid::Grid,
            keys::Input,
            screen::{Action, Screen, View, require},
            text, theme,
        },
    },
    workspace::PartitionStatus,
};

pub struct Positions {
    collection: String,
    table: Table,
    grid: Grid,
    slot: Slot,
}

pub fn open(collection: &str, context: &mut Context) {
    context.open(Positions {
        collection: collection.into(),
        table: Table::default(),
        grid: Grid::default(),
        slot: Slot::default(),
    });
}

impl Positions {
    fn read(&mut self, context: &mut Context) {
        let show = context.reply(|dialog: &mut Self, statuses: Result<Vec<PartitionStatus>>, context| {
            let fields = [
                ("partition", Type::String),
                ("position", Type::String),
                ("earliest", Type::Int),
                ("latest", Type::Int),
                ("lag", Type::Int),
            ];
            let table = Table::of(
                fields,
                statuses.inspect_err(|error| context.refuse(error)).unwrap_or_default(),
                |status, put| {
                    let (earliest, latest) = status.partition.offsets.unzip();
                    let [earliest, latest, lag] =
                        [earliest, latest, status.lag()].map(|number| number.map_or(Value::Null, Value::Int));
                    put([
                        Value::Text(&status.partition.id),
                        Value::Text(&status.next.to_string()),
                        earliest,
                        latest,
                        lag,
                    ]);
                },
            );
            dialog.table = table;
        });
        let name = self.collection.clone();
        self.slot.start(context, move |workspace, _| workspace.positions(&name), show);
        context.hold_keys();
    }

    /// Asks where to, for the selected partition or for all.
    fn seek(&mut self, all: bool, context: &mut Context) {
        let (name, me, partition) = (
            self.collection.clone(),
            context.me(),
            (!all).then(|| self.table.columns[0].get(self.grid.rows.at).to_string()),
        );
        let hint = "earliest, latest, an offset, or a time such as 2026-03-01T09:30Z. Going back reads messages again, and going on skips them.";
        let (field, title) = (
            Field::text("to", "Move to", "").hint(hint).check(|text| text.parse::<Seek>().map(drop)),
            partition.as_ref().map_or("Move all partitions".into(), |id| format!("Move partition {id}")),
        );
        context.open(Form::new(title, vec![field], "Move", move |values, context| {
            let (name, partition, seek) =
                (name.clone(), partition.clone(), values.get("to").parse().map_err(Error::input));
            context.spawn(
                move |workspace| workspace.seek(&name, partition.as_deref(), &seek?, false),
                move |moved, context| match moved {
                    Ok(moved) => {
                        context.say(Tone::Good, format!("Moved {}", words::count(moved.len(), "partition")));
                        context.close();
                        context.tell(me, Self::read);
                    }
                    Err(error) => context.refuse(error),
                },
            );
            context.hold_keys();
        }));
    }

    fn can_move(&self, context: &Context) -> Result<(), &'static str> {
        require(self.grid.rows.at < self.table.rows, "there are no partitions")
            .and(require(!context.is_running(&self.collection), "pause the stream first"))
    }
}

impl Screen for Positions {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Move this partition", |dialog: &mut Self, context| {
            dialog.seek(false, context)
        })
        .footer("move")
        .needs(Self::can_move),
        Action::new(&["a"], "Move all partitions", |dialog: &mut Self, context| dialog.seek(true, context))
            .footer("move all")
            .needs(Self::can_move),
        Action::new(&["s", "f5"], "Refresh", Self::read).footer("refresh"),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.read(context);
    }
}

impl View for Positions {
    fn title(&self) -> String {
        format!("Positions · {}", self.collection)
    }

    fn width(&self) -> u16 {
        100
    }

    fn height(&self, _: u16) -> u16 {
        self.table.rows.min(30) as u16 + 6
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, context: &Context) {
        let status = context.status_of(&self.collection);
        let note = match (&status.state.stopped, status.running.is_some()) {
            (Some(why), _) => text::wrap(why, area.width, theme::BAD),
            _ if self.slot.is_busy() => vec![Line::styled("Asking the broker…", theme::DIM)],
            (None, running) => vec![Line::styled(
                if running {
                    "It is running. Pause it to move a position."
                } else {
                    "A position is the next message to read."
                },
                theme::DIM,
            )],
        };
        text::put_lines(frame, &mut area, [note, vec![Line::default()]].concat());
        self.grid.draw(frame, area, (&self.table).into(), true);
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.grid.input(input, (&self.table).into());
    }
}
