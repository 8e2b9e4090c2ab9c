//! The pane of recent runs, with the progress of those that are going on.

use ratatui::{
    Frame,
    layout::Rect,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use crate::{
    data::words,
    store::{Progress, Run, RunState},
    tui::{
        context::{Context, Tone},
        dialogs::reports::clock,
        kit::{list::Cursor, text, theme},
    },
};

/// Those that are going on, then the others from the newest down.
pub fn listed(context: &Context) -> Vec<&Run> {
    let mut runs: Vec<_> = context.monitor.overview.runs.iter().collect();
    runs.sort_by_key(|run| run.state != RunState::Running);
    runs
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, cursor: &mut Cursor, focused: bool, context: &Context) {
    let (runs, width) = (listed(context), usize::from(area.width));
    let window = cursor.window_in(runs.len(), area);
    let names = text::widest(runs[window.clone()].iter().map(|run| &run.name), 0, width / 3) + 1;
    let line = |at: usize| {
        let run = runs[at];
        let room = width.saturating_sub(names + 2);
        let status = context
            .catalog()
            .collection_name(run.collection)
            .and_then(|name| context.monitor.overview.collections.get(name));
        let (sign, style, words) = match (run.state, status.and_then(|status| status.running.clone())) {
            _ if run.is_undone => ("↶", theme::DIM, "undone".into()),
            (RunState::Running, progress) => {
                ("▶", theme::ACCENT, running(progress.unwrap_or_default(), room))
            }
            (RunState::Completed, _) if run.counts.rejected == 0 => {
                (theme::mark(Tone::Good), theme::GOOD, ended(run, room))
            }
            (RunState::Completed | RunState::Cancelled, _) => {
                (theme::mark(Tone::Warning), theme::WARNING, ended(run, room))
            }
            _ => (theme::mark(Tone::Bad), theme::BAD, ended(run, room)),
        };
        let name = text::cell(
            &run.name,
            names - 1,
            if focused && at == cursor.at { theme::SELECTED } else { theme::PLAIN },
        );
        Line::from(vec![
            Span::styled(format!("{sign} "), style),
            name,
            Span::raw(" "),
            Span::raw(text::fit(&words, room)),
        ])
    };
    text::draw_lines(
        frame,
        area,
        window.map(line).chain(runs.is_empty().then(|| Line::styled("None yet.", theme::DIM))),
    );
}

/// The first wording that there is room for.
fn fitting<const N: usize>(wordings: [String; N], room: usize) -> String {
    wordings.iter().find(|words| words.width() <= room).unwrap_or(&wordings[N - 1]).clone()
}

fn running(progress: Progress, room: usize) -> String {
    if progress.live.is_some() {
        return format!("streaming · {}", words::count(progress.rows, "row"));
    }
    if progress.rows == 0 && progress.total_bytes > 0 {
        return format!("{:3.0}%", progress.share() * 100.0);
    }
    if progress.total_bytes == 0 {
        return format!("reading · {}", words::count(progress.rows, "row"));
    }
    let rate = match progress.rows_per_second() {
        rate if rate >= 1e6 => format!("{:.1}M", rate / 1e6),
        rate if rate >= 1e4 => format!("{:.0}k", rate / 1e3),
        rate => format!("{rate:.0}"),
    };
    let left = progress.seconds_left().map_or(String::new(), |left| {
        format!("  {}:{:02} left", left.ceil() as u64 / 60, left.ceil() as u64 % 60)
    });
    let (percent, filled) =
        (format!("{:3.0}%", progress.share() * 100.0), (progress.share() * 10.0) as usize);
    let bar = format!("{}{}", "█".repeat(filled), "░".repeat(10 - filled));
    fitting(
        [
            format!("{bar} {percent}  {rate} rows/s{left}"),
            format!("{bar} {percent} {rate}/s"),
            format!("{percent} {rate} rows/s"),
            format!("{percent} {rate}/s"),
        ],
        room,
    )
}

fn ended(run: &Run, room: usize) -> String {
    let (loaded, rejected) = (words::grouped(run.counts.loaded), words::grouped(run.counts.rejected));
    let (long, short) = match run.state {
        RunState::Completed if run.output.is_some() => {
            (format!("on Spark · {}", run.counts), "on Spark".into())
        }
        RunState::Completed if !run.wrote() => ("nothing new".into(), "nothing new".into()),
        RunState::Completed if run.counts.rejected > 0 => {
            (run.counts.to_string(), format!("{rejected} rejected"))
        }
        RunState::Completed => (run.counts.to_string(), format!("{loaded} loaded")),
        state => (format!("{state} · {loaded} loaded"), state.to_string()),
    };
    let timed = |words: &str| {
        format!(
            "{words}{} {}",
            " ".repeat(room.saturating_sub(words.width() + 6)),
            clock(run.started, "%H:%M")
        )
    };
    let plain = format!("{loaded} loaded · {rejected} rejected");
    let plain = if run.state == RunState::Completed && run.wrote() { plain } else { long.clone() };
    fitting([timed(&long), timed(&plain), plain, timed(&short), short], room)
}
