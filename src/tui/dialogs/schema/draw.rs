//! How the schema dialog looks, and where typing goes.

use ratatui::{
    Frame,
    layout::{Position, Rect},
    style::Style,
    text::Line,
};

use super::{Cell, Focus, SchemaDialog};
use crate::{
    data::{Type, words},
    model::{Role, names},
    tui::{
        context::Context,
        kit::{keys::Input, line::LineInput, screen::View, text, theme},
    },
};

impl SchemaDialog {
    /// The most useful thing to say just now.
    fn advice(&self) -> (String, Style) {
        let is_text = |name: &&String| {
            self.table.fields().iter().any(|field| field.name == **name && field.ty == Type::String)
        };
        let undecided: Vec<_> = self
            .inferred
            .iter()
            .flat_map(|inferred| &inferred.undecided)
            .map(|(name, _)| name)
            .filter(is_text)
            .collect();
        let unmarked: Vec<_> =
            self.inferred.iter().flat_map(|inferred| &inferred.unmarked).filter(is_text).collect();
        let hint = match (self.focus, self.table.cell(), self.schema.role) {
            _ if !undecided.is_empty() => {
                return (
                    format!(
                        "! {} could have the day or the month first. Choose `date, day-first` or `date, month-first` as the type.",
                        words::some_of(undecided)
                    ),
                    theme::WARNING,
                );
            }
            _ if !unmarked.is_empty() => {
                return (
                    format!(
                        "! {} could have thousands or decimals. Choose a type, and the format decimal-point or decimal-comma.",
                        words::some_of(unmarked)
                    ),
                    theme::WARNING,
                );
            }
            (Focus::Name | Focus::Description, ..) if self.table.is_empty() && !self.upstream.is_empty() => {
                "Enter goes to the fields. ^F starts from the source's."
            }
            (Focus::Name | Focus::Description, ..) => "Enter goes to the fields.",
            (_, Cell::Name, Role::Entity) => {
                "Enter goes to the next field, and Tab to the next cell. Every entity also has a required id and an optional name."
            }
            (_, Cell::Name, _) => "Enter goes to the next field, and Tab to the next cell.",
            (_, Cell::Type, _) => "Enter lists the types.",
            (_, Cell::Alias, Role::Source) => {
                "The column's header or the JSON key, where that differs from the name."
            }
            (_, Cell::Alias, _) => "Another name for the field. Exports of an entity use it.",
            (_, Cell::Format, _) => {
                "day-first, month-first or a pattern such as %d/%m/%y; decimal-point or decimal-comma."
            }
            (_, Cell::Required, _) => "Space switches it. A row with no value here is rejected.",
            (_, Cell::Description, _) => "",
        };
        (hint.into(), theme::DIM)
    }
}

impl View for SchemaDialog {
    fn title(&self) -> String {
        let title = match self.schema.role {
            Role::Source => "Describe Incoming Data",
            Role::Canonical => "Define Shared Model",
            Role::Entity => "Define Target Entity",
        };
        self.collection.iter().fold(title.into(), |title, collection| format!("{title} · {collection}"))
    }

    fn width(&self) -> u16 {
        110
    }

    fn height(&self, _: u16) -> u16 {
        28
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let heading = match (self.schema.role, self.saved.is_some()) {
            (_, true) => "",
            (Role::Source, _) => "Create New Source Schema",
            (Role::Canonical, _) => "Create New Canonical",
            (Role::Entity, _) => "Create New Entity",
        };
        text::put_lines(
            frame,
            &mut area,
            Some(Line::styled(heading, theme::STRONG)).filter(|_| !heading.is_empty()).into_iter().collect(),
        );
        let parsed = self.code.as_ref().map(|code| self.in_code(code));
        // On the Code tab, these two follow the code.
        let coded = parsed.iter().flatten().next().map(|(name, schema)| {
            [name.as_str(), schema.description.as_deref().unwrap_or_default()].map(LineInput::new)
        });
        let [name, description] = coded.as_ref().map_or([&self.name, &self.description], <[_; 2]>::each_ref);
        let has = |focus| self.focus == focus && self.code.is_none();
        let name = name.draw_labelled(frame, &mut area, ("Name", 13), has(Focus::Name));
        let description =
            description.draw_labelled(frame, &mut area, ("Description", 13), has(Focus::Description));
        text::take_rows(&mut area, 1);
        let tabs = text::take_rows(&mut area, 1);
        frame.render_widget(text::tabs(&["Schema", "Code"], self.code.is_some().into(), " "), tabs);
        let read = match &self.inferred {
            _ if self.inference.is_busy() => "reading all rows to be sure of the types…".into(),
            Some(inferred) if inferred.fields.is_empty() => "no rows to infer from".into(),
            Some(inferred) if inferred.rows == 0 => "from its columns".into(),
            Some(inferred) => format!("inferred from {}", words::count(inferred.rows, "row")),
            None => String::new(),
        };
        frame.render_widget(
            Line::styled(read, theme::DIM).right_aligned(),
            Rect { x: tabs.x + tabs.width.min(16), width: tabs.width.saturating_sub(16), ..tabs },
        );
        let below = text::take_last_rows(&mut area, 2);
        let in_fields = has(Focus::Fields);
        let (advice, style) = match (&mut self.code, parsed) {
            (Some(code), Some(parsed)) => {
                let checked = parsed.and_then(|(_, schema)| {
                    names::check_fields(schema.role, &schema.fields).map_err(|bad| bad.reason.into())
                });
                self.caret =
                    code.draw(frame, area, checked.as_ref().err().and_then(|invalid| invalid.span.as_ref()));
                checked.map_or_else(
                    |invalid| (format!("✗ {invalid}"), theme::BAD),
                    |()| ("The same text as in the pipeline file.".into(), theme::DIM),
                )
            }
            _ => {
                self.caret = self.table.draw(frame, area, in_fields).or(name).or(description);
                self.advice()
            }
        };
        text::draw_lines(frame, below, text::wrap(&advice, below.width, style));
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        if let Some(code) = &mut self.code {
            return self.edited |= code.input(input);
        }
        match (self.focus, input.name()) {
            (Focus::Name, "down") => self.focus = Focus::Description,
            (Focus::Description, "down") => self.focus = Focus::Fields,
            (Focus::Description, "up") => self.focus = Focus::Name,
            (Focus::Fields, "up") if self.table.cursor.at == 0 => self.focus = Focus::Description,
            (Focus::Name, _) => self.edited |= self.name.input(input),
            (Focus::Description, _) => self.edited |= self.description.input(input),
            (_, "left" | "right") if matches!(self.table.cell(), Cell::Type | Cell::Required) => {
                self.step(input.is("right"))
            }
            (_, name) if self.table.cell() == Cell::Type && input.character().is_some() => {
                self.choose_type(Some(input).filter(|_| name != "space"), context)
            }
            (Focus::Fields, _) => {
                let (at, before) = (self.table.cursor.at, self.table.row().clone());
                self.table.input(input);
                self.edited |= self.table.cursor.at == at && *self.table.row() != before;
            }
        }
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}
