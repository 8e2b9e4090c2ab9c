//! How Map & Clean Fields looks, and where typing goes.

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
    widgets::{Block, Borders},
};

use super::{Body, Focus, Scripting, TransformDialog};
use crate::{
    data::{Field, Type},
    engine::Sample,
    expr::syntax,
    tui::{
        context::Context,
        kit::{completion::Completion, grid, keys::Input, screen::View, text, theme},
    },
};

const LABELS: usize = 13;

/// Each field on a line, with an object's members below it. `used` says which get a tick.
fn field_lines(
    fields: &[Field],
    depth: usize,
    width: usize,
    used: &dyn Fn(usize) -> bool,
    lines: &mut Vec<Line<'static>>,
) {
    for (at, field) in fields.iter().enumerate() {
        let (name, ty) = (
            format!("{}{}{}", "  ".repeat(depth), if field.required { "*" } else { "" }, field.name),
            field.ty.to_string(),
        );
        let names = width.saturating_sub(ty.len() + 3);
        lines.push(Line::from(vec![
            text::cell(&text::fit_name(&name, names), names, theme::PLAIN),
            Span::styled(format!(" {ty} "), theme::DIM),
            Span::styled(if used(at) { "✓" } else { "" }, theme::GOOD),
        ]));
        field_lines(field.ty.fields(), depth + 1, width, &|_| false, lines);
    }
}

/// Splits a pane off the right of `area`, with a line before it.
fn side_pane(frame: &mut Frame<'_>, area: &mut Rect, left_width: usize) -> (Rect, Rect) {
    let left = text::take_cells(area, left_width);
    let block = Block::new().borders(Borders::LEFT).border_style(theme::DIM);
    frame.render_widget(&block, *area);
    text::take_cells(area, 2);
    (left, *area)
}

impl TransformDialog {
    fn row_heading(&self) -> String {
        match self.sample.as_ref().map(|_| self.sample().map_or(0, Sample::rows)) {
            Some(rows @ 1..) => format!("Row {} of {rows}", self.row + 1),
            Some(_) => "No rows".into(),
            None => String::new(),
        }
    }

    fn draw_header(&self, frame: &mut Frame<'_>, area: &mut Rect, context: &Context) -> Option<Position> {
        let heading = (self.saved.is_none()).then(|| Line::styled("Create New Transform", theme::STRONG));
        text::put_lines(frame, area, heading.into_iter().collect());
        let name = self.name.draw_labelled(frame, area, ("Name", LABELS), self.focus == Focus::Name);
        let focused = self.focus == Focus::Target;
        let target =
            match self.target.as_ref().and_then(|name| Some((name, context.pipeline().schemas.get(name)?))) {
                Some((name, schema)) => vec![
                    Span::styled(name.clone(), if focused { theme::FOCUS.reversed() } else { theme::PLAIN }),
                    Span::styled(format!("  {}", schema.role), theme::DIM),
                ],
                None => vec![Span::styled(
                    "Select target for transform",
                    if focused { theme::FOCUS.reversed() } else { theme::DIM },
                )],
            };
        text::put_lines(
            frame,
            area,
            vec![
                std::iter::once(text::cell("Target", LABELS, theme::label(focused))).chain(target).collect(),
            ],
        );
        let mut caret = name;
        for (label, condition, focus) in self.headers() {
            let (mut line, focused) = (text::take_rows(area, 1), self.focus == focus);
            frame.render_widget(
                Span::styled(label, theme::label(focused)),
                text::take_cells(&mut line, LABELS),
            );
            caret = caret.or(condition.input.draw(
                frame,
                line,
                if focused { theme::INPUT } else { theme::PLAIN },
                focused,
                condition.mistake().map(|mistake| &mistake.span),
            ));
            text::put_lines(frame, area, condition.notes(Some(self.row), area.width));
        }
        caret
    }

    /// What the script made of the sample's current row.
    fn result_lines(&self, scripting: &Scripting, width: u16) -> Vec<Line<'static>> {
        let mut lines = vec![Line::styled(format!("Result · {}", self.row_heading()), theme::STRONG)];
        let (Some(sample), Some(result)) = (self.sample(), &scripting.result) else {
            return [
                lines,
                self.sample
                    .iter()
                    .flat_map(|sample| sample.as_ref().err())
                    .flat_map(|why| text::wrap(why, width, theme::DIM))
                    .collect(),
            ]
            .concat();
        };
        match result.made_from(sample, self.row) {
            Err(why) => lines.extend(text::wrap(&format!("✗ rejected: {why}"), width, theme::BAD)),
            Ok(table) if table.rows == 0 => lines.push(Line::styled("filtered out, or a delete", theme::DIM)),
            Ok(table) => {
                let table = table.provided();
                let names =
                    text::widest(table.fields.iter().map(|field| &field.name), 0, usize::from(width) / 3) + 2;
                for row in 0..table.rows.min(20) {
                    lines.extend((row > 0).then(Line::default));
                    lines.extend(table.fields.iter().zip(&table.columns).map(|(field, column)| {
                        let (value, style) = grid::show(column.get(row));
                        Line::from(vec![
                            text::cell(&field.name, names, theme::DIM),
                            text::cell(&value, usize::from(width).saturating_sub(names), style),
                        ])
                    }));
                }
            }
        }
        lines.extend(
            result
                .printed
                .iter()
                .take(5)
                .map(|line| Line::styled(text::fit(&format!("print: {line}"), width.into()), theme::DIM)),
        );
        lines
    }

    fn schema_lines(&self, width: usize, context: &Context) -> Vec<Line<'static>> {
        let mut lines = vec![Line::styled(format!("Source · {}", self.upstream.schema), theme::STRONG)];
        field_lines(&self.inputs, 0, width, &|_| false, &mut lines);
        if let Some((name, schema)) =
            self.target.as_ref().and_then(|name| Some((name, context.pipeline().schemas.get(name)?)))
        {
            lines.extend([Line::default(), Line::styled(format!("Target · {name}"), theme::STRONG)]);
            field_lines(&schema.all_fields(), 0, width, &|_| false, &mut lines);
        }
        lines
    }

    fn draw_script(&mut self, frame: &mut Frame<'_>, mut area: Rect, context: &Context) -> Option<Position> {
        let Body::Script(scripting) = &self.body else { return None };
        let place =
            |at: usize| scripting.code.text().get(..at).map_or(1, |before| before.matches('\n').count() + 1);
        let mistake = scripting.mistake.as_ref().map(|mistake| {
            text::wrap(
                &format!("✗ line {}: {}", place(mistake.span.start), mistake.message),
                area.width,
                theme::BAD,
            )
        });
        text::draw_lines(
            frame,
            text::take_last_rows(&mut area, mistake.as_ref().map_or(0, Vec::len)),
            mistake.unwrap_or_default(),
        );
        let code_width = usize::from(area.width) - (usize::from(area.width) * 2 / 5).min(46);
        let (left, right) = side_pane(frame, &mut area, code_width);
        let (from, room) = (scripting.fields_from, usize::from(right.height));
        let lines = from.map_or_else(
            || self.result_lines(scripting, right.width),
            |_| self.schema_lines(right.width.into(), context),
        );
        let from = from.map(|from| from.min(lines.len().saturating_sub(room)));
        let more = from
            .is_some_and(|from| from + room < lines.len())
            .then(|| Line::styled("PgDn for more", theme::ACCENT));
        let shown =
            lines.into_iter().skip(from.unwrap_or(0)).take(room.saturating_sub(more.is_some().into()));
        text::draw_lines(frame, right, shown.chain(more));
        let Body::Script(scripting) = &mut self.body else { return None };
        scripting.fields_from = from;
        scripting
            .code
            .draw(frame, left, scripting.mistake.as_ref().map(|mistake| &mistake.span))
            .filter(|_| self.focus == Focus::Body)
    }

    fn draw_projection(&mut self, frame: &mut Frame<'_>, mut area: Rect) -> Option<Position> {
        let heading = self.row_heading();
        let Body::Projection(projection) = &mut self.body else { return None };
        let reads: Vec<usize> = projection
            .mappings
            .iter()
            .chain([&self.each, &self.parent, &self.condition, &self.deletion])
            .flat_map(|mapping| mapping.checked.iter().flatten())
            .flat_map(|expression| expression.reads())
            .map(|path| path[0])
            .collect();
        let used = |at| reads.contains(&at);
        let searching = self.focus == Focus::Search;
        let search = (searching || !projection.search.text().is_empty()).then(|| {
            projection.search.draw_labelled(
                frame,
                &mut text::take_last_rows(&mut area, 1),
                ("Filter fields", 15),
                searching,
            )
        });
        if area.width >= 100 {
            let width = text::widest(
                self.inputs.iter().map(|field| format!("{} {}     ", field.name, field.ty)),
                18,
                30,
            );
            let (left, right) = side_pane(frame, &mut area, width + 1);
            let mut lines = vec![Line::styled("Source", theme::STRONG)];
            field_lines(&self.inputs, 0, width, &used, &mut lines);
            text::draw_lines(frame, left, lines);
            area = right;
        } else {
            // With no room beside the table, the source's fields go below it.
            let names: Vec<_> = self
                .inputs
                .iter()
                .enumerate()
                .map(|(at, field)| format!("{}{}", field.name, if used(at) { "✓" } else { "" }))
                .collect();
            let lines = text::wrap(&format!("Source: {}", names.join(", ")), area.width, theme::DIM);
            text::draw_lines(frame, text::take_last_rows(&mut area, lines.len().min(3)), lines);
        }
        projection.draw(frame, area, self.row, &heading, self.focus == Focus::Body).or(search.flatten())
    }

    /// The suggestions for what has just been typed.
    pub(super) fn suggest(&mut self) -> Completion {
        if let (Body::Script(scripting), Focus::Body) = (&self.body, self.focus) {
            let row = [Field::new("row", Type::Object(self.inputs.clone().into()))];
            return Completion::of(&scripting.code.before_cursor(), &row, str::to_owned);
        }
        let before =
            self.expression().map(|mapping| mapping.input.before_cursor().to_owned()).unwrap_or_default();
        Completion::of(&before, &self.inputs, syntax::reference)
    }

    /// The rows that the expressions see.
    pub(super) fn sample(&self) -> Option<&Sample> {
        self.items.as_ref().or(self.incoming_rows())
    }

    pub(super) fn incoming_rows(&self) -> Option<&Sample> {
        self.sample.as_ref()?.as_ref().ok()
    }
}

impl View for TransformDialog {
    fn title(&self) -> String {
        format!("Map & Clean Fields · {} → {}", self.upstream.schema, self.target.as_deref().unwrap_or("?"))
    }

    fn width(&self) -> u16 {
        150
    }

    fn height(&self, _: u16) -> u16 {
        match &self.body {
            Body::Projection(projection) => {
                (projection.mappings.len().max(self.inputs.len()) + 12).clamp(20, 100) as u16
            }
            Body::Script(_) => 36,
        }
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, context: &Context) {
        let (whole, header) = (area, self.draw_header(frame, &mut area, context));
        let rule = Line::styled("─".repeat(area.width.into()), theme::DIM);
        text::put_lines(frame, &mut area, vec![rule]);
        self.caret = header.or(match self.body {
            _ if self.target.is_none() => {
                text::put_lines(
                    frame,
                    &mut area,
                    vec![
                        Line::default(),
                        Line::styled("Press Enter to choose where the rows go.", theme::DIM).centered(),
                    ],
                );
                None
            }
            Body::Projection(_) => self.draw_projection(frame, area),
            Body::Script(_) => self.draw_script(frame, area, context),
        });
        self.caret.into_iter().for_each(|caret| self.completion.draw(frame, whole, caret));
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        self.completion = Completion::default();
        if let (Input::Click(_), Body::Projection(projection)) = (input, &mut self.body)
            && projection.cursor.navigate(input, projection.listed().len(), true)
        {
            self.focus = Focus::Body;
        }
        let changed = match (self.focus, &mut self.body, input.name()) {
            (Focus::Body, Body::Script(scripting), _) => scripting.code.input(input),
            (_, _, "up" | "down") => return self.step(input.is("down")),
            (Focus::Body, Body::Projection(projection), "pageup" | "pagedown") => {
                projection.cursor.navigate(input, projection.listed().len(), true);
                false
            }
            (Focus::Search, Body::Projection(projection), _) => {
                projection.cursor.at = 0;
                projection.search.input(input);
                false
            }
            (Focus::Name, ..) => return self.edited |= self.name.input(input),
            _ => self.expression().is_some_and(|mapping| mapping.input.input(input)),
        };
        if changed {
            self.typed(context);
            self.completion = if input.character().is_some() || input.is("backspace") {
                self.suggest()
            } else {
                Completion::default()
            };
        }
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}
