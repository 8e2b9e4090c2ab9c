//! The field table: a row for each field, with an object's members indented below it.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use crate::{
    data::{Field, Type, convert},
    model::{Role, names},
    tui::kit::{keys::Input, line::LineInput, list::Cursor, text, theme},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Name,
    Type,
    Alias,
    Format,
    Required,
    Description,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub depth: usize,
    /// An object's members are the rows below it, and not in its type.
    pub field: Field,
    /// Its name in the stored schema, from which a rename is told.
    saved_as: Option<String>,
    /// The name that it had when it was matched with a column, which a rename must not undo.
    bound_to: Option<String>,
    /// Whether the user chose its type, so that inference leaves it alone.
    pub pinned: bool,
}

pub struct FieldTable {
    role: Role,
    /// The last one is always blank, for adding a field.
    rows: Vec<Row>,
    pub cursor: Cursor,
    column: usize,
    input: LineInput,
    /// A value of each column, by its header.
    pub examples: HashMap<String, String>,
}

fn blank(depth: usize) -> Row {
    Row { depth, field: Field::new("", Type::String), saved_as: None, bound_to: None, pinned: true }
}

fn flatten(fields: &[Field], saved: &[Field], depth: usize, rows: &mut Vec<Row>) {
    let saved: HashMap<_, _> = saved.iter().map(|field| (&field.name, field)).collect();
    for field in fields {
        let saved = saved.get(&field.name);
        let own = Field { ty: field.ty.with_fields(Vec::new()), ..field.clone() };
        rows.push(Row {
            depth,
            field: own,
            saved_as: saved.map(|saved| saved.name.clone()),
            bound_to: Some(field.name.clone()),
            pinned: false,
        });
        flatten(field.ty.fields(), saved.map_or(&[], |saved| saved.ty.fields()), depth + 1, rows);
    }
}

impl Row {
    fn is_blank(&self) -> bool {
        self.field == blank(0).field && self.saved_as.is_none()
    }

    fn has_members(&self) -> bool {
        matches!(self.field.ty.innermost(), Type::Object(_))
    }
}

impl FieldTable {
    /// `saved` are the schema's fields as they are stored.
    pub fn new(role: Role, fields: &[Field], saved: &[Field]) -> Self {
        let mut table = Self {
            role,
            rows: Vec::new(),
            cursor: Cursor::default(),
            column: 0,
            input: LineInput::default(),
            examples: HashMap::new(),
        };
        flatten(fields, saved, 0, &mut table.rows);
        table.settle();
        table
    }

    fn columns(&self) -> &'static [Cell] {
        use Cell::*;
        match self.role {
            Role::Source => &[Name, Type, Alias, Format, Required, Description],
            _ => &[Name, Type, Alias, Required, Description],
        }
    }

    pub fn cell(&self) -> Cell {
        self.columns()[self.column]
    }

    pub fn row(&self) -> &Row {
        &self.rows[self.cursor.at]
    }

    pub fn is_empty(&self) -> bool {
        self.rows.iter().all(Row::is_blank)
    }

    /// A renamed source field goes on reading its column, by way of an alias.
    fn alias_of(&self, row: &Row) -> Option<String> {
        row.field
            .alias
            .clone()
            .or(row.bound_to.clone().filter(|bound| self.role == Role::Source && *bound != row.field.name))
    }

    /// The rows of the field at `at`: its own, and its members'.
    fn extent(&self, at: usize) -> Range<usize> {
        at..at + 1 + self.rows[at + 1..].iter().take_while(|row| row.depth > self.rows[at].depth).count()
    }

    fn children(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let first = Some(range.start).filter(|at| range.contains(at));
        std::iter::successors(first, move |&at| Some(self.extent(at).end).filter(|next| range.contains(next)))
            .filter(|&at| !self.rows[at].is_blank())
    }

    pub fn fields(&self) -> Vec<Field> {
        self.build(0..self.rows.len())
    }

    fn build(&self, range: Range<usize>) -> Vec<Field> {
        let field = |at: usize| {
            let row = &self.rows[at];
            let mut field = Field {
                alias: self.alias_of(row),
                ty: row.field.ty.with_fields(self.build(at + 1..self.extent(at).end)),
                ..row.field.clone()
            };
            field.name = field.name.trim().into();
            if let Some(old) = row.saved_as.as_ref().filter(|old| **old != field.name) {
                names::record_rename(&mut field.was, old, &field.name);
            }
            field
        };
        self.children(range).map(field).collect()
    }

    /// Moves to the first field that cannot be saved, and says why.
    pub fn check(&mut self) -> Result<(), String> {
        // Stored values follow a name only one step at a time.
        let swapped = |row: &Row| {
            row.saved_as.as_ref().is_some_and(|old| *old != row.field.name)
                && self
                    .rows
                    .iter()
                    .any(|other| other.depth == row.depth && other.saved_as.as_ref() == Some(&row.field.name))
        };
        let (at, why) = match (
            names::check_fields(self.role, &self.fields()),
            self.rows.iter().position(swapped),
        ) {
            (Err(bad), _) => {
                let within = bad.path.iter().fold(0..self.rows.len(), |range, &nth| {
                    self.children(range).nth(nth).map_or(0..0, |at| at + 1..self.extent(at).end)
                });
                (within.start.saturating_sub(1), bad.reason)
            }
            (_, Some(at)) => (
                at,
                format!(
                    "another field was called `{}` until now; rename that one and save, and then this one",
                    self.rows[at].field.name
                ),
            ),
            (Ok(()), None) => return Ok(()),
        };
        self.go(at, self.column);
        Err(why)
    }

    /// Takes in what inference found, and returns the fields that this added or changed. A type
    /// that the user chose stays, and so does a saved one that holds all the values.
    pub fn merge(&mut self, inferred: &[Field], declined: &[String]) -> Vec<String> {
        let before = self.fields();
        let label = |table: &Self, at: usize| {
            table
                .alias_of(&table.rows[at])
                .unwrap_or_else(|| table.rows[at].field.name.clone())
                .to_lowercase()
        };
        let known: HashMap<String, usize> =
            self.children(0..self.rows.len()).map(|at| (label(self, at), at)).collect();
        let (mut replaced, mut added) = (BTreeMap::new(), Vec::new());
        for found in inferred {
            match known.get(&found.label().to_lowercase()) {
                Some(&at) if !self.is_settled(at, &found.ty) => _ = replaced.insert(at, found),
                None if !declined.iter().any(|label| label == found.label()) => {
                    flatten(std::slice::from_ref(found), &[], 0, &mut added)
                }
                _ => {}
            }
        }
        for (at, found) in replaced.into_iter().rev() {
            let (mut members, extent) = (Vec::new(), self.extent(at));
            let own = &mut self.rows[at].field;
            (own.ty, own.format) = (found.ty.with_fields(Vec::new()), found.format.clone());
            if self.build(at + 1..extent.end).iter().map(|field| (field.label(), field.ty.bare())).ne(found
                .ty
                .fields()
                .iter()
                .map(|field| (field.label(), field.ty.bare())))
            {
                flatten(found.ty.fields(), &[], 1, &mut members);
                self.rows.splice(at + 1..extent.end, members);
            }
        }
        let end = self.rows.len() - 1;
        self.rows.splice(end..end, added);
        self.settle();
        let before: HashMap<_, _> = before.iter().map(|field| (&field.name, field)).collect();
        self.fields()
            .into_iter()
            .filter(|field| before.get(&field.name) != Some(&field))
            .map(|field| field.name)
            .collect()
    }

    fn is_settled(&self, at: usize, found: &Type) -> bool {
        let saved = || self.build(self.extent(at)).pop().filter(|_| self.rows[at].saved_as.is_some());
        self.rows[self.extent(at)].iter().any(|row| row.pinned)
            || saved().is_some_and(|field| convert::certain(found, &field.ty))
    }

    /// Keeps a blank row at the end, and the text field on the selected cell.
    fn settle(&mut self) {
        if self.rows.last().is_none_or(|last| !last.is_blank() || last.depth > 0) {
            self.rows.push(blank(0));
        }
        self.cursor.at = self.cursor.at.min(self.rows.len() - 1);
        let text = self.text(self.row(), self.cell());
        if text != self.input.text() {
            self.input = LineInput::new(&text);
        }
    }

    pub fn go(&mut self, row: usize, column: usize) {
        (self.cursor.at, self.column) = (row, column);
        self.settle();
    }

    /// False at either end of the table.
    pub fn step(&mut self, forward: bool) -> bool {
        let (width, at) = (self.columns().len(), self.cursor.at * self.columns().len() + self.column);
        let next = if forward { Some(at + 1) } else { at.checked_sub(1) }
            .filter(|next| *next < self.rows.len() * width);
        next.inspect(|next| self.go(next / width, next % width)).is_some()
    }

    pub fn insert(&mut self) {
        let (at, row) = (self.cursor.at, self.row());
        self.rows.insert(at + 1, blank(row.depth + usize::from(row.has_members())));
        self.go(at + 1, 0);
    }

    /// Returns the column that the field read.
    pub fn remove(&mut self) -> String {
        let label = self.alias_of(self.row()).unwrap_or_else(|| self.row().field.name.clone());
        self.rows.drain(self.extent(self.cursor.at));
        self.settle();
        label
    }

    /// Swaps the field with its neighbour on the same level.
    pub fn shift(&mut self, down: bool) {
        let (own, depth) = (self.extent(self.cursor.at), self.row().depth);
        let other = if down {
            Some(own.end).filter(|at| at + 1 < self.rows.len())
        } else {
            self.rows[..own.start].iter().rposition(|row| row.depth <= depth)
        };
        let Some(other) = other.filter(|&at| self.rows[at].depth == depth).map(|at| self.extent(at)) else {
            return;
        };
        self.rows[own.start.min(other.start)..own.end.max(other.end)].rotate_left(if down {
            own.len()
        } else {
            other.len()
        });
        self.go(if down { own.start + other.len() } else { other.start }, self.column);
    }

    pub fn set_type(&mut self, ty: Type, format: Option<&str>) {
        let (at, extent) = (self.cursor.at, self.extent(self.cursor.at));
        let row = &mut self.rows[at];
        let kept = row.field.format.take().filter(|_| row.field.ty.common(&ty).is_some());
        (row.field.ty, row.field.format, row.pinned) = (ty, format.map(String::from).or(kept), true);
        match row.has_members() {
            true if extent.len() == 1 => self.insert(),
            true => {}
            false => drop(self.rows.drain(at + 1..extent.end)),
        }
        self.settle();
    }

    pub fn input(&mut self, input: &Input) {
        if self.cursor.navigate(input, self.rows.len(), true) {
            return self.settle();
        }
        let (cell, at) = (self.cell(), self.cursor.at);
        if cell == Cell::Required && input.is("space") {
            self.rows[at].field.required ^= true;
        } else if !matches!(cell, Cell::Type | Cell::Required) && self.input.input(input) {
            let (row, given) =
                (&mut self.rows[at], Some(self.input.text().to_owned()).filter(|text| !text.is_empty()));
            match cell {
                Cell::Name => row.field.name = given.unwrap_or_default(),
                Cell::Alias => (row.field.alias, row.bound_to) = (given, None),
                Cell::Format => (row.field.format, row.pinned) = (given, true),
                _ => row.field.description = given,
            }
        }
        self.settle();
    }

    fn text(&self, row: &Row, cell: Cell) -> String {
        let field = &row.field;
        match cell {
            Cell::Name => field.name.clone(),
            Cell::Type => field.ty.to_string(),
            Cell::Alias => self.alias_of(row).unwrap_or_default(),
            Cell::Format => field.format.clone().unwrap_or_default(),
            Cell::Required => if field.required { "[x]" } else { "[ ]" }.into(),
            Cell::Description => field.description.clone().unwrap_or_default(),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, focused: bool) -> Option<Position> {
        let (columns, room) = (self.columns(), usize::from(area.width));
        let title = |cell| match cell {
            Cell::Name => "Column name".into(),
            Cell::Type => "Data type".into(),
            other => format!("{other:?}"),
        };
        let width = |cell: Cell| {
            let texts = self
                .rows
                .iter()
                .map(|row| {
                    format!(
                        "{}{} ",
                        "  ".repeat(if cell == Cell::Name { row.depth } else { 0 }),
                        self.text(row, cell)
                    )
                })
                .chain([title(cell)]);
            2 + if cell == Cell::Description {
                room
            } else {
                text::widest(
                    texts,
                    if cell == Cell::Name { 14 } else { 8 },
                    if cell == Cell::Name { room * 2 / 5 } else { room / 6 },
                )
            }
        };
        let widths: Vec<usize> = columns.iter().map(|cell| width(*cell)).collect();
        text::put_lines(
            frame,
            &mut area,
            vec![
                columns
                    .iter()
                    .zip(&widths)
                    .map(|(cell, width)| text::cell(&title(*cell), *width, theme::STRONG))
                    .collect(),
            ],
        );
        let mut caret = None;
        for (at, mut line) in self.cursor.window_in(self.rows.len(), area).zip(area.rows()) {
            let row = &self.rows[at];
            for (&cell, &width) in columns.iter().zip(&widths) {
                let mut place = text::take_cells(&mut line, width - 2);
                text::take_cells(&mut line, 2);
                text::take_cells(&mut place, if cell == Cell::Name { 2 * row.depth } else { 0 });
                let (here, shown) = (
                    focused && at == self.cursor.at,
                    text::fit_name(&self.text(row, cell), place.width.into()),
                );
                match cell {
                    Cell::Type | Cell::Required if here && cell == self.cell() => {
                        frame.render_widget(Span::styled(shown, theme::FOCUS.reversed()), place)
                    }
                    _ if here && cell == self.cell() => {
                        caret = self.input.draw(frame, place, theme::FOCUS.patch(theme::INPUT), true, None)
                    }
                    Cell::Name if row.is_blank() => {
                        frame.render_widget(Line::styled("+ add a field", theme::DIM), place)
                    }
                    Cell::Description
                        if shown.is_empty()
                            && row.depth == 0
                            && self.examples.contains_key(row.field.label()) =>
                    {
                        frame.render_widget(
                            text::cell(
                                &format!("e.g. {}", self.examples[row.field.label()]),
                                place.width.into(),
                                theme::DIM,
                            ),
                            place,
                        )
                    }
                    _ if row.is_blank() && !here => {}
                    _ => frame.render_widget(
                        Span::styled(shown, if here { theme::ACCENT } else { theme::PLAIN }),
                        place,
                    ),
                }
            }
        }
        caret
    }
}
