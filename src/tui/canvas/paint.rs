//! Draws the branches, scrolled to keep the selection in view.

use ratatui::{
    Frame,
    buffer::Buffer,
    layout::{Position, Rect},
    style::Style,
    text::Line,
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{
    card::Card,
    graph::{Graph, Spot},
};
use crate::tui::kit::{list::Cursor, text, theme};

const WIDEST_TEXT: usize = 26;
/// The cells between two columns, for the arrow.
const GAP: usize = 2;

#[derive(Default)]
pub struct Viewport {
    rows: Cursor,
    left: usize,
    /// As last drawn: the area, its first row, the height of a row, and where each column starts.
    drawn: (Rect, usize, usize, Vec<usize>),
}

impl Viewport {
    /// The row and the column that are drawn at a place on the screen.
    pub fn locate(&self, place: Position) -> Option<(usize, usize)> {
        let (area, first, height, starts) = Some(&self.drawn).filter(|(area, ..)| area.contains(place))?;
        let column = starts.iter().rposition(|start| *start <= self.left + usize::from(place.x - area.x))?;
        Some((first + usize::from(place.y - area.y) / height, column))
    }
}

/// The whole canvas, of which only the part in `area` gets written.
struct Sheet<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
    left: usize,
    top: usize,
}

impl Sheet<'_> {
    fn put(&mut self, mut x: usize, y: usize, text: &str, style: Style) {
        let Some(y) = y.checked_sub(self.top).filter(|y| *y < self.area.height.into()) else { return };
        for grapheme in text.graphemes(true) {
            if let Some(shown) =
                x.checked_sub(self.left).filter(|x| x + grapheme.width() <= self.area.width.into())
            {
                self.buffer.set_string(
                    self.area.x + shown as u16,
                    self.area.y + y as u16,
                    grapheme,
                    Style::reset().patch(style),
                );
            }
            x += grapheme.width();
        }
    }
}

pub struct Painter<'a> {
    pub graph: &'a Graph,
    pub cards: &'a [Card],
    pub selected: usize,
    pub focused: bool,
    /// One line for a node, where there is no room for boxes.
    pub compact: bool,
}

impl Painter<'_> {
    fn width_of(&self, card: &Card) -> usize {
        match self.compact {
            true => text::widest([&card.title], 0, WIDEST_TEXT) + 2 * card.sign.width() + 2,
            false => text::widest([&card.title, &card.state_line(), &card.kind], 0, WIDEST_TEXT) + 4,
        }
    }

    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect, viewport: &mut Viewport) {
        let (places, height) = (&self.graph.places, if self.compact { 1 } else { 4 });
        let mut widths = vec![0; places.iter().map(|placed| placed.column + 1).max().unwrap_or(0)];
        places.iter().zip(self.cards).for_each(|(placed, card)| {
            widths[placed.column] = widths[placed.column].max(self.width_of(card))
        });
        let gap = GAP + usize::from(self.compact);
        let starts: Vec<usize> =
            widths.iter().scan(0, |x, width| Some(std::mem::replace(x, *x + width + gap))).collect();
        let (selected, room) = (&places[self.selected], usize::from(area.width));
        let whole = starts[widths.len() - 1] + widths[widths.len() - 1];
        // A few cells of the neighbours stay in view, to show that there is more.
        let (from, to) = (
            if selected.column <= 1 { 0 } else { starts[selected.column].saturating_sub(16) },
            starts[selected.column] + widths[selected.column] + 8,
        );
        viewport.left = viewport
            .left
            .min(from)
            .max(to.saturating_sub(room))
            .min(starts[selected.column])
            .min(whole.saturating_sub(room));
        viewport.rows.at = selected.row;
        let rows = viewport.rows.window(self.graph.rows, (usize::from(area.height) / height).max(1));
        viewport.drawn = (area, rows.start, height, starts.clone());
        let mut sheet =
            Sheet { buffer: frame.buffer_mut(), area, left: viewport.left, top: rows.start * height };

        for (at, placed) in
            places.iter().enumerate().filter(|(_, placed)| (rows.start..=rows.end).contains(&placed.row))
        {
            self.draw_card(
                &mut sheet,
                at,
                (starts[placed.column], placed.row * height),
                widths[placed.column],
            );
        }
        let middle = |row: usize| row * height + usize::from(!self.compact);
        // From the bottom up, so that a trunk is drawn before the forks along it.
        let mut has_lower_sibling = vec![false; places.len()];
        for (placed, parent) in places.iter().rev().filter_map(|placed| Some((placed, placed.parent?))) {
            let (x, y, top) = (starts[placed.column] - GAP, middle(placed.row), middle(places[parent].row));
            let more = std::mem::replace(&mut has_lower_sibling[parent], true);
            (top.max(sheet.top)..y.min(sheet.top + usize::from(area.height)))
                .filter(|_| !more)
                .for_each(|y| sheet.put(x, y, "│", theme::DIM));
            let arrow = match (y == top, more) {
                (true, false) => "─▶",
                (true, true) => "┬▶",
                (false, true) => "├▶",
                (false, false) => "╰▶",
            };
            sheet.put(x, y, arrow, theme::DIM);
            if self.compact && y == top {
                let end = starts[places[parent].column] + self.width_of(&self.cards[parent]);
                sheet.put(end, y, &"─".repeat(x - end), theme::DIM);
            }
        }
        let beyond = [
            (viewport.left > 0, "◀"),
            (rows.start > 0, "▲"),
            (rows.end < self.graph.rows, "▼"),
            (viewport.left + room < whole.saturating_sub(usize::from(self.compact) * 3), "▶"),
        ];
        let beyond: String = beyond.iter().filter(|(more, _)| *more).map(|(_, sign)| *sign).collect();
        if !beyond.is_empty() {
            let note = format!(" more {beyond}");
            let corner = Rect::new(
                area.right().saturating_sub(note.width() as u16),
                area.bottom().saturating_sub(1),
                note.width() as u16,
                1,
            );
            frame.render_widget(
                Line::styled(note, Style::reset().patch(theme::ACCENT)),
                corner.intersection(area),
            );
        }
    }

    fn draw_card(&self, sheet: &mut Sheet<'_>, at: usize, (x, y): (usize, usize), width: usize) {
        let (card, spot) = (&self.cards[at], &self.graph.places[at].spot);
        let (is_selected, is_missing) =
            (at == self.selected, matches!(spot, Spot::After(_)) && !spot.is_load());
        let is_twin = *spot == self.graph.places[self.selected].spot;
        let edge = if is_selected {
            theme::FOCUS
        } else if is_twin {
            theme::ACCENT
        } else {
            theme::DIM
        };
        let title = match () {
            () if is_selected && self.focused => theme::FOCUS.reversed(),
            () if is_twin => theme::FOCUS.underlined(),
            () if is_missing => theme::DIM,
            () => theme::STRONG,
        };
        if self.compact {
            let (open, close) = if is_missing { ("‹", "›") } else { (" ", " ") };
            let label = format!("{open}{}{close}", text::fit(&card.title, WIDEST_TEXT));
            sheet.put(x, y, &label, title);
            return sheet.put(x + label.width(), y, card.sign, card.style);
        }
        let (flat, upright, inner) =
            if is_missing { ("╌", "╎", width - 4) } else { ("─", "│", width - 4) };
        let leads_on = self.graph.places.get(at + 1).is_some_and(|next| next.parent == Some(at));
        let kind = text::fit(&card.kind, inner);
        sheet.put(x, y, &format!("╭ {kind} {}╮", flat.repeat(inner - kind.width())), edge);
        sheet.put(
            x,
            y + 1,
            &format!("{upright}{}{}", " ".repeat(inner + 2), if leads_on { "├" } else { upright }),
            edge,
        );
        sheet.put(x, y + 2, &format!("{upright}{}{upright}", " ".repeat(inner + 2)), edge);
        sheet.put(x, y + 3, &format!("╰{}╯", flat.repeat(inner + 2)), edge);
        sheet.put(x + 2, y + 1, &text::fit(&card.title, inner), title);
        sheet.put(x + 2, y + 2, &text::fit(&card.state_line(), inner), card.style);
    }
}
