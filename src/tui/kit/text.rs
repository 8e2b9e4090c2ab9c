//! Text measured in cells, and cut between graphemes.

use ratatui::{
    Frame,
    layout::{Margin, Rect},
    style::Style,
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme;
use crate::data::words::printable;

/// How many bytes of `text` fit in `width` cells.
fn fitting(text: &str, width: usize) -> usize {
    let mut used = 0;
    let too_far = |(_, grapheme): &(usize, &str)| {
        used += grapheme.width();
        used > width
    };
    text.grapheme_indices(true).find(too_far).map_or(text.len(), |(at, _)| at)
}

/// Safe to show, and no wider than `width`, with … where it was cut.
pub fn fit(text: &str, width: usize) -> String {
    let text = printable(&text[..text.floor_char_boundary(width.saturating_mul(32).saturating_add(32))]);
    match fitting(&text, width) == text.len() {
        true => text.into(),
        false if width == 0 => String::new(),
        false => format!("{}…", &text[..fitting(&text, width - 1)]),
    }
}

/// Like [`fit`], but cut in the middle, since long names often differ only at their ends.
pub fn fit_name(name: &str, width: usize) -> String {
    let name = printable(name);
    let tail = name
        .grapheme_indices(true)
        .map(|(at, _)| &name[at..])
        .find(|tail| tail.width() <= width / 2)
        .unwrap_or_default();
    if name.width() <= width { name.into() } else { fit(&name, width - tail.width()) + tail }
}

/// Exactly `width` cells.
pub fn pad(text: &str, width: usize) -> String {
    let text = fit(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn pad_left(text: &str, width: usize) -> String {
    let text = fit(text, width);
    format!("{}{text}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn cell(text: &str, width: usize, style: Style) -> Span<'static> {
    Span::styled(pad(text, width), style)
}

/// The widest of `texts`, within bounds.
pub fn widest<S: AsRef<str>>(texts: impl IntoIterator<Item = S>, least: usize, most: usize) -> usize {
    texts.into_iter().map(|text| fit(text.as_ref(), most).width()).max().unwrap_or(0).max(least).min(most)
}

/// Breaks text into lines, at spaces where there are any.
pub fn wrap(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for paragraph in text.lines().map(printable) {
        let mut rest = &*paragraph;
        loop {
            let most = fitting(rest, width.into()).max(rest.ceil_char_boundary(1));
            let end = if most == rest.len() {
                most
            } else {
                rest[..rest.ceil_char_boundary(most + 1)]
                    .rfind(' ')
                    .filter(|at| *at > most / 3)
                    .unwrap_or(most)
            };
            lines.push(Line::styled(rest[..end].to_owned(), style));
            rest = rest[end..].strip_prefix(' ').unwrap_or(&rest[end..]);
            if rest.is_empty() {
                break;
            }
        }
    }
    lines
}

pub fn draw_lines<'a>(frame: &mut Frame<'_>, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    area.rows().zip(lines).for_each(|(row, line)| frame.render_widget(line, row));
}

pub fn indented(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// Takes up to `height` rows off the top of `area`.
pub fn take_rows(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect { height: height.min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (area.y + taken.height, area.height - taken.height);
    taken
}

/// Takes up to `height` rows off the bottom of `area`.
pub fn take_last_rows(area: &mut Rect, height: usize) -> Rect {
    let kept = take_rows(area, usize::from(area.height).saturating_sub(height));
    std::mem::replace(area, kept)
}

/// Takes up to `width` cells off the left of `area`.
pub fn take_cells(area: &mut Rect, width: usize) -> Rect {
    let taken = Rect { width: width.min(area.width.into()) as u16, ..*area };
    (area.x, area.width) = (area.x + taken.width, area.width - taken.width);
    taken
}

/// Draws lines at the top of `area`, and takes their rows off it.
pub fn put_lines(frame: &mut Frame<'_>, area: &mut Rect, lines: Vec<Line<'_>>) {
    draw_lines(frame, take_rows(area, lines.len()), lines);
}

/// Names side by side, one of them current.
pub fn tabs(names: &[&str], current: usize, between: &'static str) -> Line<'static> {
    let tab = |(at, name): (usize, &&str)| {
        let style = if at == current { theme::FOCUS.reversed() } else { theme::DIM };
        [
            Span::styled(if at > 0 { between } else { "" }, theme::DIM),
            Span::styled(format!(" {name} "), style),
        ]
    };
    names.iter().enumerate().flat_map(tab).collect()
}
