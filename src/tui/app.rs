//! The stack of layers: each event goes to the top one, and all are drawn from the bottom up.

use std::{collections::VecDeque, sync::Arc};

use crossterm::event::{Event, KeyEventKind};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Margin, Rect},
    style::{Color, Modifier, Stylize},
    text::{Line, Span},
    widgets::{Block, BorderType, Clear},
};
use tokio::{runtime, sync::mpsc::UnboundedSender};
use unicode_width::UnicodeWidthStr;

use super::{
    canvas::Canvas,
    config::Config,
    context::{Context, Effect, LayerId, Message, Outside, Tone},
    kit::{
        keys::{self, Input},
        picker::{self, Item, Picker},
        screen::Layer,
        text, theme,
    },
    mouse::Mouse,
    tabs,
};
use crate::{model::Node, workspace::Workspace};

struct Entry {
    id: LayerId,
    layer: Box<dyn Layer>,
    /// Why the last thing tried in it failed.
    refusal: Option<String>,
}

pub struct App {
    layers: Vec<Entry>,
    pub(super) context: Context,
    typed_ahead: VecDeque<Input>,
    mouse: Mouse,
    /// What is left to do once the workspace is known.
    start: Option<Start>,
}

/// How the studio opens.
#[derive(Default)]
pub struct Start {
    pub selected: Option<Node>,
    pub greeting: Option<String>,
}

impl App {
    pub fn new(
        workspace: Arc<Workspace>,
        config: Config,
        start: Start,
        runtime: runtime::Handle,
        messages: UnboundedSender<Message>,
    ) -> Self {
        let notices = messages.clone();
        workspace.on_wait(move |words| _ = notices.send(Message::Notice(Tone::Warning, words.into())));
        let mut context = Context::new(workspace, config, runtime, messages);
        context.refresh();
        context.hold_keys();
        let layers = vec![Entry { id: Context::BASE, layer: Box::new(Canvas::default()), refusal: None }];
        Self { layers, context, typed_ahead: VecDeque::new(), mouse: Mouse::default(), start: Some(start) }
    }

    pub fn is_done(&self) -> bool {
        self.context.quitting && self.context.monitor.own_runs.is_empty()
    }

    pub fn take_outside(&mut self) -> Option<Outside> {
        self.context.outside.take()
    }

    /// Carries on after the terminal was lent out.
    pub fn resume(&mut self, then: impl FnOnce(&mut Context)) {
        then(&mut self.context);
        self.settle(self.context.monitor.generation);
    }

    /// True if the screen may have changed.
    pub fn event(&mut self, event: Event) -> bool {
        let input = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => Input::from(key),
            Event::Paste(text) => Input::Paste(text),
            Event::Mouse(event) => {
                let inputs = self.mouse.inputs(event, self.top().layer.opens_by_double_click());
                // What was under the pointer may be gone by the time that held keys are released.
                if inputs.is_empty() || self.context.keys_are_held() {
                    return false;
                }
                self.typed_ahead.extend(inputs);
                self.settle(self.context.monitor.generation);
                return true;
            }
            other => return matches!(other, Event::Resize(..)),
        };
        if input.is("ctrl-c") && self.context.keys_are_held() {
            self.context.release_keys();
            self.typed_ahead.clear();
        }
        self.typed_ahead.push_back(input);
        self.settle(self.context.monitor.generation);
        true
    }

    pub fn message(&mut self, message: Message) -> bool {
        let generation = self.context.monitor.generation;
        match message {
            Message::Done(job, result) => self.context.finish(job, result),
            Message::Redraw => {}
            Message::Notice(tone, words) => self.context.say(tone, words),
            Message::Changed => {
                self.context.refresh();
                return false;
            }
        }
        self.settle(generation);
        true
    }

    /// Carries out effects, news and waiting keys until none is left. `generation` is the state
    /// of the workspace that the layers last heard of.
    fn settle(&mut self, mut generation: u64) {
        loop {
            if std::mem::replace(&mut generation, self.context.monitor.generation) != generation {
                for id in self.layers.iter().map(|entry| entry.id).collect::<Vec<_>>() {
                    self.with(id, |entry, context| entry.layer.changed(context));
                }
            } else if let Some(Start { selected, greeting }) =
                self.start.take_if(|_| self.context.monitor.is_known)
            {
                greeting.into_iter().for_each(|words| self.context.say(Tone::Good, words));
                self.context.tell(Context::base(), move |canvas: &mut Canvas, context| {
                    selected.iter().for_each(|node| canvas.show(node, context))
                });
            } else if let Some(effect) = self.context.effects.pop_front() {
                self.apply(effect);
            } else if let Some(input) = self
                .typed_ahead
                .pop_front_if(|_| !self.context.keys_are_held() && self.context.outside.is_none())
            {
                self.context.status = None;
                self.with(self.top().id, |entry, context| press(entry, &input, context));
            } else {
                return;
            }
        }
    }

    #[cfg(test)]
    pub(super) fn offers(&self) -> Vec<super::kit::screen::Offer> {
        self.top().layer.offers(&self.context)
    }

    #[cfg(test)]
    pub(super) fn title(&self) -> String {
        self.top().layer.title()
    }

    fn top(&self) -> &Entry {
        self.layers.last().expect("the canvas is never closed")
    }

    fn with(&mut self, id: LayerId, call: impl FnOnce(&mut Entry, &mut Context)) {
        if let Some(entry) = self.layers.iter_mut().find(|entry| entry.id == id) {
            self.context.current = id;
            call(entry, &mut self.context);
        }
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Open(id, layer) => self.layers.push(Entry { id, layer, refusal: None }),
            Effect::Close(id) => self.layers.retain(|entry| entry.id != id || id == Context::BASE),
            Effect::CloseAll => self.layers.truncate(1),
            Effect::Call(id, call) => self.with(id, |entry, context| call(entry.layer.as_any(), context)),
            Effect::Act(id, action) => self.with(id, |entry, context| entry.layer.act(action, context)),
            Effect::Refuse(id, why) => {
                match self.layers.iter_mut().find(|entry| entry.id == id && entry.layer.tab().is_none()) {
                    Some(entry) => entry.refusal = Some(why),
                    None => self.context.say(Tone::Bad, why),
                }
            }
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let status = self.context.status.as_ref().map(|(tone, words)| {
            text::wrap(
                &format!("{} {words}", theme::mark(*tone)),
                frame.area().width.saturating_sub(2),
                theme::of(*tone),
            )
        });
        let status = status.unwrap_or_default();
        let [body, above, footer] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)])
                .areas(frame.area());
        let top = self.top().id;
        let in_front = self.layers.iter().rposition(|entry| entry.layer.tab().is_some()).unwrap_or(0);
        let widths: Vec<u16> = self.layers.iter().map(|entry| entry.layer.width()).collect();
        for (at, entry) in self.layers.iter_mut().enumerate().skip(in_front) {
            // Only scraps would show of a dialog behind one of about its width.
            if entry.layer.tab().is_none()
                && widths[at] < body.width
                && widths.get(at + 1).is_some_and(|next| next.abs_diff(widths[at]) < 12)
            {
                continue;
            }
            if let Some(tab) = entry.layer.tab() {
                let mut below = body;
                tabs::draw_header(frame, text::indented(text::take_rows(&mut below, 1)), tab, &self.context);
                entry.layer.draw(frame, below, &self.context);
            } else {
                let behind = frame.buffer_mut().content.iter_mut();
                behind.for_each(|cell| (cell.fg, cell.modifier) = (Color::Reset, Modifier::DIM));
                draw_dialog(entry, frame, body, &self.context);
            }
            if let Some(position) = entry.layer.cursor().filter(|_| entry.id == top) {
                frame.set_cursor_position(position);
            }
        }
        frame.render_widget(Clear, above.union(footer));
        self.mouse.buttons.clear();
        if self.top().layer.tab().is_some() {
            self.mouse.buttons.extend(tabs::buttons(text::indented(Rect { height: 1, ..body })));
        }
        for (hints, mut row) in self.footer(footer.width).into_iter().zip([footer, above]) {
            for (key, word) in hints {
                let hint = Line::from(vec![
                    Span::styled(format!(" {}", keys::label(key)), theme::ACCENT),
                    Span::raw(format!(" {word} ")),
                ]);
                let place = text::take_cells(&mut row, hint.width());
                frame.render_widget(hint, place);
                self.mouse.buttons.extend((row.y == footer.y || status.is_empty()).then_some((place, key)));
            }
        }
        // A long message grows upward over the screen, so that nothing moves.
        let height = (status.len().min(4) as u16).min(footer.y);
        let area = Rect { y: footer.y - height, height, ..footer };
        frame.render_widget(Clear, area);
        text::draw_lines(frame, text::indented(area), status);
        self.context.config.paint(frame.buffer_mut());
    }

    /// The keys that work now, on the last row and then on the one above it. The way to all the
    /// others always has its place.
    fn footer(&self, width: u16) -> [Vec<(&'static str, &'static str)>; 2] {
        let top = self.top();
        let help = (if top.layer.takes_text() { "f1" } else { "?" }, "all keys");
        let always: Vec<_> =
            (top.id != Context::BASE).then_some(("esc", "back")).into_iter().chain([help]).collect();
        let cost = |(key, word): &(&str, &str)| keys::label(key).width() + word.width() + 3;
        let mut rows = [
            (Vec::new(), usize::from(width).saturating_sub(always.iter().map(cost).sum())),
            (Vec::new(), width.into()),
        ];
        let offered = top.layer.offers(&self.context).into_iter().filter(|offer| offer.unavailable.is_none());
        for hint in offered.filter_map(|offer| Some((*offer.keys.first()?, offer.footer?))) {
            if let Some((hints, room)) = rows.iter_mut().find(|(_, room)| *room >= cost(&hint)) {
                *room -= cost(&hint);
                hints.push(hint);
            }
        }
        rows[0].0.extend(always);
        rows.map(|(hints, _)| hints)
    }
}

fn press(entry: &mut Entry, input: &Input, context: &mut Context) {
    entry.refusal = None;
    let (id, offers) = (entry.id, entry.layer.offers(context));
    if let Some(offer) = offers.iter().find(|offer| offer.keys.iter().any(|key| input.is(key))) {
        return entry.layer.act(offer.action, context);
    }
    if input.is("ctrl-z") && !entry.layer.takes_text() {
        return context.outside(Outside::Suspend);
    }
    if input.is("f1") || (!entry.layer.takes_text() && (input.is("?") || input.is(":"))) {
        let items = offers.iter().map(Item::from).collect();
        return context.open(Picker::new("Keys and commands", items, move |at, context| {
            context.effects.push_back(Effect::Act(id, offers[at].action))
        }));
    }
    match (input.is("esc") || input.is("ctrl-c")) && id != Context::BASE {
        true if entry.layer.has_edits() => picker::confirm(
            context,
            "Leave without saving?",
            "What you changed here will be lost.",
            "Discard the changes",
            Context::close,
        ),
        true => context.close(),
        false => entry.layer.input(input, context),
    }
}

fn draw_dialog(entry: &mut Entry, frame: &mut Frame<'_>, body: Rect, context: &Context) {
    let width = entry.layer.width().min(body.width.saturating_sub(4));
    let refusal = entry
        .refusal
        .as_ref()
        .map(|why| text::wrap(&format!("{} {why}", theme::mark(Tone::Bad)), width, theme::BAD))
        .unwrap_or_default();
    let extra = refusal.len().min(usize::from(body.height / 2)) as u16;
    let height = entry.layer.height(width).saturating_add(2 + extra);
    let area = body.centered(Constraint::Length(width + 4), Constraint::Length(height.min(body.height)));
    let title = format!(" {} ", text::fit(&entry.layer.title(), width.into()));
    let block =
        Block::bordered().border_type(BorderType::Rounded).border_style(theme::ACCENT).title(title.bold());
    let [inner, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(extra)])
        .areas(text::indented(block.inner(area)));
    // A wide character just to the left would cover the border, and another frame there would double it.
    frame.render_widget(Clear, area.outer(Margin::new(2, 0)).intersection(body));
    frame.render_widget(block, area);
    entry.layer.draw(frame, inner, context);
    text::draw_lines(frame, below, refusal);
}
