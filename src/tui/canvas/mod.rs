//! The canvas: the branches, and below them the selected node's rows and the runs.

mod actions;
mod card;
mod graph;
mod live;
mod paint;
mod rows;
mod runs;

use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    style::Style,
    symbols::border,
    text::{Line, Span},
    widgets::{Block, Borders},
};

use self::{
    card::Card,
    graph::{Graph, Placed, Spot},
    paint::{Painter, Viewport},
    rows::RowsPane,
};
use super::{
    context::Context,
    kit::{
        keys::Input,
        list::Cursor,
        screen::{Action, Screen, View},
        text, theme,
    },
};
use crate::model::{Node, NodeKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Focus {
    #[default]
    Graph,
    Rows,
    Runs,
}

const PANES: [Focus; 3] = [Focus::Graph, Focus::Rows, Focus::Runs];

#[derive(Default)]
pub struct Canvas {
    graph: Graph,
    cards: Vec<Card>,
    selected: usize,
    viewport: Viewport,
    focus: Focus,
    rows: RowsPane,
    runs: Cursor,
    /// Where each pane was drawn, for the mouse.
    panes: [Rect; 3],
}

impl Canvas {
    fn placed(&self) -> Option<&Placed> {
        self.graph.places.get(self.selected)
    }

    fn select(&mut self, place: usize, context: &mut Context) {
        self.selected = place;
        self.rows.follow(self.graph.places.get(place), context);
    }

    /// Selects what to do next after `node` was saved: the piece that its branch still lacks, or
    /// else its collection if that has yet to run.
    pub fn lead_on_from(&mut self, node: &Node, context: &mut Context) {
        self.reveal(node, context);
        let Some(saved) = self.graph.find(&Spot::Node(node.clone()), self.placed()) else { return };
        let missing =
            self.graph.downstream(saved).find(|&at| matches!(self.graph.places[at].spot, Spot::After(_)));
        let has_run = |name: &String| {
            context.monitor.overview.collections.get(name).is_some_and(|status| status.last_run.is_some())
        };
        let unrun = self.graph.places[saved].collection.as_ref().filter(|name| !has_run(name));
        let collection =
            unrun.and_then(|name| self.graph.find(&Spot::Node(NodeKind::Collection.named(name)), None));
        self.focus = Focus::Graph;
        self.select(missing.or(collection).unwrap_or(saved), context);
    }

    /// Expands the systems if one of them hides `node`.
    fn reveal(&mut self, node: &Node, context: &mut Context) {
        if !self.graph.collapsed.is_empty() && self.graph.find(&Spot::Node(node.clone()), None).is_none() {
            self.graph.collapsed.clear();
            self.changed(context);
        }
    }

    /// Collapses the selected branch's system, or expands it.
    fn fold(&mut self, context: &mut Context) {
        let root = self.graph.root(self.selected);
        if let Some(Spot::Node(Node { kind: NodeKind::System, name })) =
            self.graph.places.get(root).map(|placed| &placed.spot)
        {
            if !self.graph.collapsed.remove(name) {
                self.graph.collapsed.insert(name.clone());
            }
            self.selected = root;
            self.changed(context);
        }
    }

    pub fn show(&mut self, node: &Node, context: &mut Context) {
        self.reveal(node, context);
        self.graph
            .find(&Spot::Node(node.clone()), self.placed())
            .into_iter()
            .for_each(|place| self.select(place, context));
        self.focus = Focus::Graph;
    }

    fn step_focus(&mut self, steps: usize) {
        self.focus = PANES[(self.focus as usize + steps) % 3];
    }

    fn moved(&self, input: &Input) -> Option<usize> {
        let Placed { row, column, parent, .. } = *self.placed()?;
        if let Input::Click(place) = input {
            let (row, column) = self.viewport.locate(*place)?;
            return self.graph.places.iter().position(|placed| (placed.row, placed.column) == (row, column));
        }
        match input.name() {
            "left" | "h" => parent,
            "right" | "l" => self.graph.downstream(self.selected).next(),
            "up" | "k" => self.graph.nearest(row.checked_sub(1)?, column),
            "down" | "j" => self.graph.nearest(row + 1, column),
            "pageup" => self.graph.nearest(row.saturating_sub(10), column),
            "pagedown" => self.graph.nearest(row + 10, column),
            "g" => self.graph.nearest(0, column),
            "G" => self.graph.nearest(usize::MAX, column),
            "home" | "0" => Some(self.graph.root(self.selected)),
            "end" | "$" => self.graph.nearest(row, usize::MAX),
            _ => None,
        }
    }

    fn draw_welcome(frame: &mut Frame<'_>, area: Rect) {
        let lines = [
            Line::styled("This workspace is empty.", theme::STRONG),
            Line::default(),
            Line::from("A branch reads files and ends in keyed records:"),
            Line::styled("system ─▶ collection ─▶ source ─▶ transform ─▶ entity", theme::DIM),
            Line::default(),
            Line::from(vec![
                Span::raw("Press "),
                Span::styled("Enter", theme::FOCUS),
                Span::raw(" to add a data source, and again for each next step."),
            ]),
            Line::styled("`braid demo` opens a finished example.", theme::DIM),
        ];
        text::draw_lines(
            frame,
            area.centered_vertically(Constraint::Length(lines.len() as u16)),
            lines.map(Line::centered),
        );
    }
}

impl Screen for Canvas {
    const ACTIONS: &'static [Action<Self>] = actions::ACTIONS;
}

impl View for Canvas {
    fn title(&self) -> String {
        "Pipelines".into()
    }

    fn tab(&self) -> Option<usize> {
        Some(super::tabs::PIPELINES)
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, context: &Context) {
        let compact = area.height < 27 || area.width < 100;

        let Some(card) = self.cards.get(self.selected) else {
            if context.monitor.is_known {
                Self::draw_welcome(frame, area);
            }
            return;
        };
        text::take_rows(&mut area, 1);
        let needed = (self.graph.rows * if compact { 1 } else { 4 }) + 3;
        let panes = usize::from(area.height)
            .saturating_sub(needed)
            .clamp(usize::from(area.height) * 2 / 5, usize::from(area.height) * 3 / 5);
        let mut right = text::take_last_rows(&mut area, panes);
        let left_width = usize::from(right.width) - (usize::from(right.width) * 2 / 5).min(64);
        let left = text::take_cells(&mut right, left_width);
        self.panes = [area, left, right];
        if compact {
            let (Spot::Node(node) | Spot::After(node)) = &self.graph.places[self.selected].spot;
            let name =
                if card.kind == "projection" || card.kind == "script" { &node.name } else { &card.title };
            let spans = vec![
                Span::styled(format!("{} ", card.kind), theme::DIM),
                Span::raw(format!("{name}  ")),
                Span::styled(card.state_line(), card.style),
            ];
            frame.render_widget(Line::from(spans), text::indented(text::take_last_rows(&mut area, 1)));
        }
        let painter = Painter {
            graph: &self.graph,
            cards: &self.cards,
            selected: self.selected,
            focused: self.focus == Focus::Graph,
            compact,
        };
        painter.draw(frame, text::indented(area), &mut self.viewport);

        let mut pane = |area: Rect, title: &str, borders, focused| {
            let title = Span::styled(
                format!(" {} ", text::fit(title, usize::from(area.width).saturating_sub(4))),
                Style::reset().patch(theme::label(focused)),
            );
            let corner = border::Set { top_left: "┬", ..border::PLAIN };
            let block = Block::new()
                .borders(borders)
                .border_set(corner)
                .border_style(theme::DIM)
                .title(Line::from(vec![Span::raw("─"), title]));
            frame.render_widget(&block, area);
            text::indented(block.inner(area))
        };
        let left = pane(
            left,
            if self.rows.title.is_empty() { "Rows" } else { &self.rows.title },
            Borders::TOP,
            self.focus == Focus::Rows,
        );
        let running = self.graph.places[self.selected]
            .collection
            .as_ref()
            .and_then(|name| context.monitor.overview.collections.get(name)?.running.as_ref());
        let streaming = running
            .and_then(|progress| Some((progress.live.as_ref()?, progress.rows)))
            .filter(|_| self.focus != Focus::Runs);
        let right = pane(
            right,
            if streaming.is_some() { "Live" } else { "Runs" },
            Borders::TOP | Borders::LEFT,
            self.focus == Focus::Runs,
        );
        self.rows.draw(frame, left, self.focus == Focus::Rows);
        match streaming {
            Some((live, rows)) => live::draw(frame, right, live, rows),
            None => runs::draw(frame, right, &mut self.runs, self.focus == Focus::Runs, context),
        }
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        if let Input::Point(place) = input {
            let pane = self.panes.iter().position(|pane| pane.contains(*place) && self.placed().is_some());
            self.focus = pane.map_or(self.focus, |pane| PANES[pane]);
        }
        match self.focus {
            Focus::Graph => self.moved(input).into_iter().for_each(|place| self.select(place, context)),
            Focus::Rows => self.rows.input(input),
            Focus::Runs => _ = self.runs.navigate(input, runs::listed(context).len(), false),
        }
    }

    fn opens_by_double_click(&self) -> bool {
        true
    }

    fn changed(&mut self, context: &mut Context) {
        let before = self.placed().cloned();
        self.graph = Graph::of(context.pipeline(), std::mem::take(&mut self.graph.collapsed));
        let card = |placed: &Placed| {
            let card = Card::of(&placed.spot, context);
            if !self.graph.is_collapsed(&placed.spot) {
                return card;
            }
            let hidden = context.pipeline().collections_of(&card.title).count();
            Card { title: format!("{} ▸ {hidden}", card.title), ..card }
        };
        self.cards = self.graph.places.iter().map(card).collect();
        let same = before.and_then(|before| {
            self.graph
                .find(&before.spot, Some(&before))
                .or_else(|| self.graph.nearest(before.row, before.column))
        });
        self.select(same.unwrap_or(0), context);
        if self.graph.places.is_empty() {
            self.focus = Focus::Graph;
        }
    }
}
