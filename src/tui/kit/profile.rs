//! Shows a column's profile.

use super::{text, theme, viewer::Page};
use crate::{
    data::{Type, words},
    query::Profile,
    tui::context::Context,
};

const BAR_CELLS: u64 = 28;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// A line for each count, with a bar that is as long as its share of the largest.
fn bars(counts: &[(String, u64)]) -> String {
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    let labels = text::widest(counts.iter().map(|(label, _)| label), 2, 22);
    let line = |(label, count): &(String, u64)| {
        let eighths = (count * BAR_CELLS * 8).div_ceil(most) as usize;
        let label = text::pad(if label.is_empty() { "\"\"" } else { label }, labels);
        format!("{label} │{}{} {}\n", "█".repeat(eighths / 8), EIGHTHS[eighths % 8], words::grouped(*count))
    };
    counts.iter().map(line).collect()
}

pub fn show(profile: &Profile, context: &mut Context) {
    let share = 100.0 * profile.nulls as f64 / profile.rows.max(1) as f64;
    let short = |value: &Option<String>| text::fit(value.as_deref().unwrap_or_default(), 60);
    let repeated: Vec<_> = profile.top.iter().filter(|(_, times)| *times > 1).cloned().collect();
    let entries = [
        ("rows", words::grouped(profile.rows)),
        ("null", format!("{} ({share:.1}%)", words::grouped(profile.nulls))),
        ("distinct", words::grouped(profile.distinct)),
        ("least", short(&profile.least)),
        ("greatest", short(&profile.greatest)),
        ("", " ".into()),
        ("commonest", if repeated.is_empty() { "no value occurs twice".into() } else { bars(&repeated) }),
        ("", " ".into()),
        (if profile.field.ty == Type::String { "by length" } else { "by value" }, bars(&profile.histogram())),
    ];
    context.open(Page::new(
        format!("Profile of {} · {}", profile.field.name, profile.field.ty),
        entries.map(|(label, value)| (label.into(), value, theme::PLAIN)).into(),
    ));
}
