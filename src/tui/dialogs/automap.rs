//! Auto-Map Fields: fills the wizard from a configuration that the user already has.

use std::path::PathBuf;

use ratatui::{
    Frame,
    layout::{Position, Rect},
};

use super::browser::Upload;
use crate::{
    connector::{
        Connector,
        automap::{self, Suggestion},
    },
    data::{Error, Result, words},
    tui::{
        context::{Context, Effect, Handle, Tone},
        kit::{
            code::CodeInput,
            form::{Field, Form},
            keys::Input,
            screen::{Action, Screen, View},
            text, theme,
        },
    },
};

/// No configuration is anywhere near this long.
const MOST_BYTES: u64 = 1 << 20;

pub struct AutoMap {
    connector: &'static Connector,
    wizard: Handle<Form>,
    pasted: CodeInput,
    caret: Option<Position>,
}

pub fn open(connector: &'static Connector, context: &mut Context) {
    context.open(AutoMap { connector, wizard: context.me(), pasted: CodeInput::new(""), caret: None });
}

impl AutoMap {
    /// A file's text is never shown, since it holds secrets.
    fn pick(&mut self, context: &mut Context) {
        context.open(Upload::new(
            "Pick a file in",
            context.reply(|_: &mut Self, paths: Vec<PathBuf>, context| {
                let read = move |_: &_| {
                    let start = |path| {
                        std::io::read_to_string(std::io::Read::take(std::fs::File::open(path)?, MOST_BYTES))
                    };
                    paths
                        .iter()
                        .take(1)
                        .map(|path| {
                            start(path)
                                .map_err(|cause| Error::io(format!("cannot read {}", path.display()), &cause))
                        })
                        .collect()
                };
                let then = context.reply(|dialog: &mut Self, text: Result<String>, context| match text {
                    Ok(text) => dialog.extract(&text, context),
                    Err(error) => context.refuse(error),
                });
                context.spawn(read, then);
                context.hold_keys();
            }),
        ));
    }

    fn extract(&self, text: &str, context: &mut Context) {
        let suggestions = match automap::suggest(text, &self.connector.settings()) {
            Ok(suggestions) => suggestions,
            Err(why) => return context.refuse(why),
        };
        let offer = |Suggestion { setting, key, value }: &Suggestion| {
            let from =
                format!("from {key}{}", if setting.secret { String::new() } else { format!(": {value}") });
            [
                Field::switch(setting.key, setting.label, true).hint("Space leaves it out, or takes it."),
                Field::note(" ", &from),
            ]
        };
        let (fields, wizard, me) =
            (suggestions.iter().flat_map(offer).collect(), self.wizard, context.me::<Self>());
        context.open(Form::new("Suggested Mapping", fields, "Fill fields", move |values, context| {
            let taken: Vec<_> = suggestions
                .iter()
                .filter(|each| values.optional(each.setting.key).is_some())
                .map(|each| (each.setting.key, each.value.clone()))
                .collect();
            context.say(Tone::Good, format!("Filled {}", words::count(taken.len(), "field")));
            context.close();
            context.effects.push_back(Effect::Close(me.0));
            context.tell(wizard, |form, context| form.fill(taken, context));
        }));
    }
}

impl Screen for AutoMap {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s"], "Extract & Suggest Mapping", |dialog: &mut Self, context| {
            dialog.extract(&dialog.pasted.text(), context)
        })
        .footer("extract and suggest"),
        Action::new(&["ctrl-o"], "Pick a file", Self::pick).footer("pick a file"),
    ];
}

impl View for AutoMap {
    fn title(&self) -> String {
        format!("Auto-Map Fields · {}", self.connector.label)
    }

    fn width(&self) -> u16 {
        76
    }

    fn height(&self, _: u16) -> u16 {
        15
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let advice = text::wrap(
            "Paste a JSON document or a client's .properties, or pick a file. Only the names of its keys are looked at, and nothing is sent anywhere.\n ",
            area.width,
            theme::DIM,
        );
        text::put_lines(frame, &mut area, advice);
        self.caret = self.pasted.draw(frame, area, None);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.pasted.input(input);
    }

    fn takes_text(&self) -> bool {
        true
    }
}
