//! One choice from a list: menus, the palette, searches and confirmations.

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
};

use super::{
    keys::{self, Input},
    line::LineInput,
    list::Cursor,
    screen::{Action, Offer, Screen, View},
    text, theme,
};
use crate::tui::context::{Context, Tone};

const ABOUT_LINES: usize = 5;

#[derive(Clone, Default)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// More about it, shown below the list while it is selected.
    pub about: String,
    /// Picks it at once, in a list with no search.
    pub key: Option<&'static str>,
    pub unavailable: Option<&'static str>,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), ..Self::default() }
    }

    pub fn key(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }
}

impl From<&Offer> for Item {
    fn from(offer: &Offer) -> Self {
        Self {
            key: offer.keys.first().copied(),
            unavailable: offer.unavailable,
            ..Self::new(offer.label, offer.unavailable.unwrap_or_default())
        }
    }
}

type Picked = Box<dyn FnOnce(usize, &mut Context)>;

pub struct Picker {
    title: String,
    message: String,
    items: Vec<Item>,
    search: Option<LineInput>,
    /// The items that match the search, best first.
    shown: Vec<usize>,
    cursor: Cursor,
    caret: Option<Position>,
    picked: Option<Picked>,
}

/// Asks before something that cannot be taken back. Enter alone says no.
pub fn confirm(
    context: &mut Context,
    title: &str,
    message: &str,
    yes: &str,
    then: impl FnOnce(&mut Context) + 'static,
) {
    let items = vec![Item::new("No, go back", "").key("n"), Item::new(yes, "").key("y")];
    let answer = context.later(|at, context| {
        if at == 1 {
            then(context);
        }
    });
    context.open(Picker::menu(title, items, answer).message(message));
}

impl Picker {
    /// A list that typing narrows.
    pub fn new(
        title: impl Into<String>,
        items: Vec<Item>,
        picked: impl FnOnce(usize, &mut Context) + 'static,
    ) -> Self {
        let mut search = LineInput::default();
        search.ghost = "type to search".into();
        Self { search: Some(search), ..Self::menu(title, items, picked) }
    }

    /// A short list, in which an item's key picks it.
    pub fn menu(
        title: impl Into<String>,
        items: Vec<Item>,
        picked: impl FnOnce(usize, &mut Context) + 'static,
    ) -> Self {
        let shown = (0..items.len()).collect();
        Self {
            title: title.into(),
            message: String::new(),
            items,
            search: None,
            shown,
            cursor: Cursor::default(),
            caret: None,
            picked: Some(Box::new(picked)),
        }
    }

    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    pub fn at(mut self, item: usize) -> Self {
        self.cursor.at = item;
        self
    }

    /// Starts with a key that was typed to open it.
    pub fn after(mut self, input: &Input) -> Self {
        self.narrow(input);
        self
    }

    fn narrow(&mut self, input: &Input) {
        let Some(search) = self
            .search
            .as_mut()
            .and_then(|search| search.input(input).then(|| search.text().trim().to_lowercase()))
        else {
            return;
        };
        let (pattern, mut matcher) = (
            Pattern::new(&search, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy),
            Matcher::new(Config::DEFAULT),
        );
        // A name that starts so beats a loose match, which beats a mention in the description.
        let mut rank = |item: &Item| {
            let label = item.label.to_lowercase();
            let score = pattern.score(Utf32Str::new(&item.label, &mut Vec::new()), &mut matcher);
            let mentioned =
                [&item.detail, &item.about].iter().any(|text| text.to_lowercase().contains(&search));
            (score.is_some() || mentioned).then_some(std::cmp::Reverse((
                label == search,
                label.starts_with(&search),
                score,
            )))
        };
        let mut ranked: Vec<_> =
            self.items.iter().enumerate().filter_map(|(at, item)| Some((rank(item)?, at))).collect();
        ranked.sort();
        (self.shown, self.cursor.at) = (ranked.into_iter().map(|(_, at)| at).collect(), 0);
    }

    fn pick(&mut self, at: usize, context: &mut Context) {
        if let Some(why) = self.items[at].unavailable {
            return context.say(Tone::Warning, format!("{}: {why}", self.items[at].label));
        }
        context.close();
        self.picked.take().into_iter().for_each(|picked| picked(at, context));
    }

    fn about_lines(&self) -> usize {
        if self.items.iter().any(|item| !item.about.is_empty()) { ABOUT_LINES } else { 0 }
    }

    /// The widths of the keys, the labels and the details.
    fn columns(&self) -> [usize; 3] {
        let keys = text::widest(
            self.items.iter().filter_map(|item| item.key).map(|key| keys::label(key) + "  "),
            0,
            12,
        );
        [
            keys,
            text::widest(self.items.iter().map(|item| &item.label), 0, 48),
            text::widest(self.items.iter().map(|item| &item.detail), 0, 72),
        ]
    }
}

impl Screen for Picker {
    const ACTIONS: &'static [Action<Self>] =
        &[Action::new(&["enter"], "Select", |picker: &mut Self, context| {
            picker.pick(picker.shown[picker.cursor.at.min(picker.shown.len() - 1)], context)
        })
        .footer("select")
        .needs(|picker, _| super::screen::require(!picker.shown.is_empty(), "nothing matches"))];
}

impl View for Picker {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn width(&self) -> u16 {
        let prose = if self.about_lines() > 0 { 72 } else { text::widest(self.message.lines(), 0, 66) };
        (self.columns().iter().sum::<usize>() + 4).max(self.title.len() + 2).max(prose).max(34) as u16
    }

    fn height(&self, width: u16) -> u16 {
        let message = text::wrap(&self.message, width, theme::PLAIN).len();
        (message
            + usize::from(message > 0)
            + 2 * usize::from(self.search.is_some())
            + self.items.len().clamp(1, 24)
            + self.about_lines())
        .min(200) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let mut message = text::wrap(&self.message, area.width, theme::PLAIN);
        message.truncate(usize::from(area.height).saturating_sub(self.items.len().min(4) + 1));
        message.extend((!message.is_empty()).then(Line::default));
        text::put_lines(frame, &mut area, message);
        self.caret = self.search.as_ref().and_then(|search| {
            let caret = search.draw_labelled(frame, &mut area, ("Search", 8), true);
            text::take_rows(&mut area, 1);
            caret
        });
        let mut below = text::take_last_rows(&mut area, self.about_lines());
        let [keys, labels, _] = self.columns();
        let window = self.cursor.window_in(self.shown.len(), area);
        let line = |at: usize| {
            let (item, selected) = (&self.items[self.shown[at]], at == self.cursor.at);
            let style = |own| {
                if selected {
                    theme::SELECTED
                } else if item.unavailable.is_some() {
                    theme::DIM
                } else {
                    own
                }
            };
            let key = item.key.map(keys::label).unwrap_or_default();
            Line::from(vec![
                text::cell(&format!(" {key}"), keys + 1, style(theme::ACCENT)),
                text::cell(&item.label, labels + 2, style(theme::PLAIN)),
                text::cell(
                    &item.detail,
                    usize::from(area.width).saturating_sub(keys + labels + 3),
                    style(theme::DIM),
                ),
            ])
        };
        text::draw_lines(
            frame,
            area,
            window
                .map(line)
                .chain(self.shown.is_empty().then(|| Line::styled(" Nothing matches.", theme::DIM))),
        );
        text::take_rows(&mut below, 1);
        let about = self.shown.get(self.cursor.at).map_or("", |&at| &self.items[at].about);
        text::draw_lines(frame, below, text::wrap(about, below.width, theme::PLAIN));
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        match self
            .items
            .iter()
            .position(|item| self.search.is_none() && item.key.is_some_and(|key| input.is(key)))
        {
            Some(at) => self.pick(at, context),
            None if self.cursor.navigate(input, self.shown.len(), self.search.is_some()) => {}
            None => self.narrow(input),
        }
    }

    fn opens_by_double_click(&self) -> bool {
        true
    }

    fn takes_text(&self) -> bool {
        self.search.is_some()
    }
}
