//! The pane of a running stream: its rate, its lag and its latest rejects.

use ratatui::{Frame, layout::Rect, text::Line, widgets::Sparkline};

use crate::{
    data::words,
    store::Live,
    tui::kit::{text, theme},
};

pub fn draw(frame: &mut Frame<'_>, mut area: Rect, live: &Live, rows: u64) {
    let width = area.width;
    let state = match &live.trouble {
        Some(why) => text::wrap(&format!("! reconnecting: {why}"), width, theme::WARNING),
        None => vec![Line::styled(
            format!("▶ {} messages/s · {} in this run", words::grouped(live.rate()), words::grouped(rows)),
            theme::ACCENT,
        )],
    };
    text::put_lines(frame, &mut area, state);
    let (rates, height) = (
        &live.rates[live.rates.len().saturating_sub(width.into())..],
        usize::from(area.height / 3).clamp(1, 4),
    );
    frame.render_widget(
        Sparkline::default().data(rates).style(theme::ACCENT),
        text::take_rows(&mut area, height),
    );

    // Partition 10 comes after 9, and a shard goes by its number.
    let mut lag: Vec<_> = live
        .lag
        .iter()
        .map(|(id, lag)| {
            (id.rsplit('-').next().and_then(|number| number.parse::<u64>().ok()).unwrap_or(0), lag)
        })
        .collect();
    lag.sort_by_key(|(number, _)| *number);
    let lag: Vec<_> = lag.iter().map(|(number, lag)| format!("{number}:\u{a0}{lag}")).collect();
    let mut lines = text::wrap(&format!("lag  {}", lag.join("  ")), width, theme::PLAIN);
    lines.truncate(usize::from(area.height).saturating_sub(live.rejects.len().min(2)));
    let rejects = live
        .rejects
        .iter()
        .map(|reject| Line::styled(text::fit(&format!("! {reject}"), width.into()), theme::WARNING));
    text::draw_lines(frame, area, lines.into_iter().chain(rejects));
}
