//! Rows and rejects over time, as two rows of bars.

use ratatui::{Frame, layout::Rect, text::Line, widgets::Sparkline};

use crate::{
    data::{Counts, words},
    tui::{
        dialogs::reports::clock,
        kit::{text, theme},
    },
    workspace::Activity,
};

const LABELS: usize = 22;

pub fn draw(frame: &mut Frame<'_>, mut area: Rect, activity: &Activity, time_pattern: &str) {
    let (mut axis, third) = (text::take_last_rows(&mut area, 1), usize::from(area.height).div_ceil(3));
    let rejects = text::take_last_rows(&mut area, third);
    let steps = activity.counts.len().max(1);
    let bar = (usize::from(area.width).saturating_sub(LABELS) / steps).max(1);
    let series = |value: fn(&Counts) -> u64| activity.counts.iter().map(value).collect::<Vec<_>>();
    for (mut area, noun, style, values) in [
        (area, "row", theme::ACCENT, series(|counts| counts.read)),
        (rejects, "reject", theme::WARNING, series(|counts| counts.rejected)),
    ] {
        let most = values.iter().copied().max().unwrap_or(0);
        let labels = [
            Line::styled(words::count(values.iter().sum::<u64>(), noun), style),
            Line::styled(format!("at most {} in a bar", words::grouped(most)), theme::DIM),
        ];
        text::draw_lines(
            frame,
            text::take_cells(&mut area, LABELS),
            labels.into_iter().take(1 + usize::from(most > 0)),
        );
        // Each has its own scale, and anything at all gets the lowest bar, since one reject matters beside a million rows.
        let levels = 8 * u64::from(area.height);
        let height =
            |value: u64| (u128::from(value) * u128::from(levels)).div_ceil(most.max(1).into()) as u64;
        let cells = values.iter().flat_map(|&value| {
            (0..bar).map(move |cell| if bar > 1 && cell == bar - 1 { 0 } else { height(value) })
        });
        frame.render_widget(
            Sparkline::default().data(cells.collect::<Vec<_>>()).max(levels).style(style),
            area,
        );
    }
    text::take_cells(&mut axis, LABELS);
    let every = 12_usize.div_ceil(bar);
    let ticks = (0..steps).step_by(every).map(|at| {
        text::pad(
            &format!("╵{}", clock(activity.from + at as i64 * activity.step, time_pattern)),
            every * bar,
        )
    });
    frame.render_widget(Line::styled(ticks.collect::<String>(), theme::DIM), axis);
}
