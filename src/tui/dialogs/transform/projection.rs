//! A projection's table: an expression for each target, checked and evaluated as it is typed.

use indexmap::IndexMap;
use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use crate::{
    data::{Field, Type},
    engine::Sample,
    expr::{Expression, Library, Mistake, Outcome},
    tui::kit::{grid, line::LineInput, list::Cursor, text, theme},
};

pub struct Mapping {
    /// None for a condition.
    pub target: Option<Field>,
    pub input: LineInput,
    pub suggested: Option<String>,
    /// None while it is empty.
    pub checked: Option<Result<Expression, Mistake>>,
    values: Option<Outcome>,
}

impl Mapping {
    pub fn new(target: Option<Field>, text: &str) -> Self {
        Self { target, input: LineInput::new(text), suggested: None, checked: None, values: None }
    }

    /// `ghost` says what it means to have none.
    pub fn condition(text: &str, ghost: &str) -> Self {
        let mut condition = Self::new(None, text);
        condition.input.ghost = ghost.into();
        condition
    }

    pub fn name(&self) -> &str {
        self.target.as_ref().map_or("", |target| &target.name)
    }

    pub fn text(&self) -> Option<String> {
        Some(self.input.value().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn check(&mut self, inputs: &[Field], sample: Option<&Sample>, library: &Library) {
        let ty = self.target.as_ref().map_or(Type::Boolean, |target| target.ty.clone());
        self.check_by(sample, |text| Expression::compile_with(text, inputs, Some(&ty), library));
    }

    pub fn check_by(
        &mut self,
        sample: Option<&Sample>,
        compile: impl FnOnce(&str) -> Result<Expression, Mistake>,
    ) {
        self.checked = self.text().map(|_| compile(self.input.text()));
        self.values = self
            .checked
            .iter()
            .flatten()
            .zip(sample)
            .map(|(expression, sample)| sample.with_input(|input| expression.evaluate(input)))
            .next();
    }

    pub fn mistake(&self) -> Option<&Mistake> {
        self.checked.as_ref()?.as_ref().err()
    }

    /// Why it has no value for a row of the sample.
    fn fault(&self, row: usize) -> Option<&str> {
        self.values.as_ref()?.faults.iter().find(|fault| fault.row == row).map(|fault| fault.reason.as_str())
    }

    fn value(&self, row: usize, width: usize) -> Span<'static> {
        match (&self.values, self.fault(row)) {
            (_, Some(reason)) => text::cell(&format!("✗ {reason}"), width, theme::BAD),
            (Some(values), _) if row < values.column.len() => {
                let (shown, style) = grid::show(values.column.get(row));
                text::cell(&shown, width, style)
            }
            _ => Span::raw(""),
        }
    }

    /// The lines below it: its mistake, or while it is selected the whole of its fault.
    pub fn notes(&self, row: Option<usize>, width: u16) -> Vec<Line<'static>> {
        let note =
            self.mistake().map(|mistake| mistake.message.as_str()).or(row.and_then(|row| self.fault(row)));
        note.map(|note| text::wrap(&format!("✗ {note}"), width, theme::BAD)).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Projection {
    pub mappings: Vec<Mapping>,
    /// Only targets with this in their name are listed.
    pub search: LineInput,
    pub cursor: Cursor,
}

impl Projection {
    /// What was typed for a target of the same name is kept.
    pub fn retarget(&mut self, targets: Vec<Field>, map: &IndexMap<String, String>) {
        self.mappings = targets
            .into_iter()
            .map(|target| (map.get(&target.name).map_or("", String::as_str), target))
            .map(|(text, target)| Mapping::new(Some(target), text))
            .collect();
        (self.cursor.at, self.search) = (0, LineInput::default());
    }

    pub fn map(&self) -> IndexMap<String, String> {
        self.mappings.iter().filter_map(|mapping| Some((mapping.name().into(), mapping.text()?))).collect()
    }

    pub fn listed(&self) -> Vec<usize> {
        let search = self.search.value().to_lowercase();
        (0..self.mappings.len())
            .filter(|&at| self.mappings[at].name().to_lowercase().contains(&search))
            .collect()
    }

    pub fn selected(&mut self) -> Option<&mut Mapping> {
        let at = *self.listed().get(self.cursor.at)?;
        Some(&mut self.mappings[at])
    }

    /// `row` is the row of the sample whose values are shown.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        mut area: Rect,
        row: usize,
        heading: &str,
        focused: bool,
    ) -> Option<Position> {
        let (listed, room) = (self.listed(), usize::from(area.width));
        let targets = || self.mappings.iter().filter_map(|mapping| mapping.target.as_ref());
        let names = text::widest(targets().map(|target| &target.name), 6, room / 4) + 2;
        let types = if room < 70 {
            0
        } else {
            text::widest(targets().map(|target| target.ty.to_string()), 0, 10) + 1
        };
        let values = (room / 4).min(32);
        let expressions = room.saturating_sub(names + types + values + 3);
        let titles = [("Transform", expressions + 3), ("Target", names + types), (heading, values)];
        text::put_lines(
            frame,
            &mut area,
            vec![titles.iter().map(|(title, width)| text::cell(title, *width, theme::STRONG)).collect()],
        );
        let notes = |at: usize, selected: bool| {
            self.mappings[listed[at]].notes(selected.then_some(row), area.width.saturating_sub(2))
        };
        let below_selected =
            if self.cursor.at < listed.len() { notes(self.cursor.at, true).len() } else { 0 };
        let window = self.cursor.window_in(
            listed.len(),
            Rect { height: area.height.saturating_sub(below_selected as u16), ..area },
        );
        let mut caret = None;
        for at in window {
            let (mapping, here) = (&self.mappings[listed[at]], focused && at == self.cursor.at);
            let (mut line, Some(target)) = (text::take_rows(&mut area, 1), &mapping.target) else { continue };
            let place = text::take_cells(&mut line, expressions);
            if mapping.input.text().is_empty() && mapping.input.ghost.is_empty() && !here {
                frame.render_widget(Span::styled("·", theme::DIM), place);
            }
            caret = mapping
                .input
                .draw(
                    frame,
                    place,
                    if here { theme::INPUT } else { theme::PLAIN },
                    here,
                    mapping.mistake().map(|mistake| &mistake.span),
                )
                .or(caret);
            let name = format!("{}{}", if target.required { "*" } else { "" }, target.name);
            let name_style = if target.required && mapping.checked.is_none() && !here {
                theme::WARNING
            } else {
                theme::label(here)
            };
            let value = mapping.mistake().map_or_else(
                || mapping.value(row, values),
                |mistake| {
                    text::cell(
                        &if here { String::new() } else { format!("✗ {}", mistake.message) },
                        values,
                        theme::BAD,
                    )
                },
            );
            let spans = vec![
                Span::styled(" → ", theme::DIM),
                text::cell(&text::fit_name(&name, names - 1), names, name_style),
                text::cell(&target.ty.to_string(), types, theme::DIM),
                value,
            ];
            frame.render_widget(Line::from(spans), line);
            if here {
                let notes = mapping.notes(Some(row), area.width.saturating_sub(2));
                text::draw_lines(frame, text::indented(text::take_rows(&mut area, notes.len())), notes);
            }
        }
        caret
    }
}
