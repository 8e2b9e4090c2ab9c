//! The screens beside the canvas, and what all three share: the header, and the keys between them.

mod chart;
mod model;
mod monitoring;

use ratatui::{
    Frame,
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::{
    context::{Context, Effect},
    kit::{picker, screen::Action, text, theme},
};

pub use self::{model::Model, monitoring::Monitoring};

const NAMES: [&str; 3] = ["1 Pipelines", "2 Model", "3 Monitor"];
pub const PIPELINES: usize = 0;
const MODEL: usize = 1;
const MONITOR: usize = 2;

fn back_to_canvas(context: &mut Context) {
    context.effects.push_back(Effect::CloseAll);
}

const fn to_pipelines<S>() -> Action<S> {
    Action::new(&["1"], "Go to Pipelines", |_, context| back_to_canvas(context))
}

pub const fn to_model<S>() -> Action<S> {
    Action::new(&["2"], "Go to Model", |_, context| {
        back_to_canvas(context);
        context.open(Model::default());
    })
}

pub const fn to_monitor<S>() -> Action<S> {
    Action::new(&["3"], "Go to Monitor", |_, context| {
        back_to_canvas(context);
        context.open(Monitoring::default());
    })
}

pub const fn quit<S>() -> Action<S> {
    Action::new(&["q", "ctrl-c"], "Quit", |_, context| {
        if !context.monitor.has_runs() {
            return context.quit();
        }
        let message =
            "Files that have been loaded stay. The one that is being read will be loaded by the next run.";
        picker::confirm(
            context,
            "Quit with a run in progress?",
            message,
            "Cancel the run and quit",
            |context| {
                context.monitor.own_runs.values().for_each(|cancel| cancel.cancel());
                context.quit();
            },
        );
    })
    .footer("quit")
}

pub fn draw_header(frame: &mut Frame<'_>, area: Rect, tab: usize, context: &Context) {
    let statuses = || context.monitor.overview.collections.values();
    let (running, troubled) = (
        statuses().filter(|status| status.running.is_some()).count(),
        statuses().filter(|status| !status.concerns.is_empty()).count(),
    );
    let notes = [
        (context.workspace.is_locked, "locked".into(), theme::DIM),
        (troubled > 0, format!("! {troubled} to look at"), theme::WARNING),
        (running > 0, format!("▶ {running} running"), theme::ACCENT),
    ];
    let notes: Line<'_> = notes
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, words, style)| Span::styled(format!("  {words}"), style))
        .collect();
    let (folder, tabs) = (context.workspace.folder(), text::tabs(&NAMES, tab, " "));
    let from_home = std::env::home_dir()
        .and_then(|home| Some(std::path::Path::new("~").join(folder.strip_prefix(home).ok()?)));
    let room = usize::from(area.width).saturating_sub("braid    ".width() + tabs.width() + notes.width());
    let path = Span::styled(
        format!("  {}", text::fit(&from_home.as_deref().unwrap_or(folder).to_string_lossy(), room)),
        theme::DIM,
    );
    frame.render_widget(
        [Span::styled("braid  ", theme::FOCUS)]
            .into_iter()
            .chain(tabs.spans)
            .chain([path])
            .collect::<Line<'_>>(),
        area,
    );
    frame.render_widget(notes.right_aligned(), area);
}

/// Where each tab's name is in a header at `area`, and its key.
pub fn buttons(mut area: Rect) -> [(Rect, &'static str); 3] {
    text::take_cells(&mut area, "braid  ".len());
    NAMES.map(|name| (text::take_cells(&mut area, name.len() + 3), &name[..1]))
}

/// A rule with a title, at the top of `area`.
fn put_rule(frame: &mut Frame<'_>, area: &mut Rect, title: &str, focused: bool) {
    let title = Span::styled(
        text::fit(&format!(" {title} "), area.width.saturating_sub(2).into()),
        theme::label(focused),
    );
    let rest =
        Span::styled("─".repeat(usize::from(area.width).saturating_sub(title.width() + 1)), theme::DIM);
    text::put_lines(frame, area, vec![Line::from(vec![Span::styled("─", theme::DIM), title, rest])]);
}
