//! Pieces of messages: suggestions, counts, and users' text made safe to show.

use std::borrow::Cow;

/// The candidate that `typed` most likely meant.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let slips = typed.chars().count().div_ceil(3).min(4);
    let scored = candidates.into_iter().filter_map(|candidate| {
        let lower = candidate.to_lowercase();
        if typed.len() >= 3 && lower.starts_with(&typed) {
            return Some((usize::from(lower != typed), candidate));
        }
        let comparable = lower.len().abs_diff(typed.len()) <= 4 * slips && typed.len() < 256;
        let distance = comparable.then(|| strsim::osa_distance(&typed, &lower))?;
        (distance <= slips).then_some((distance, candidate))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

/// "no such field `emial`; did you mean `email`?"
pub fn no_such<'a>(noun: &str, typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(typed, known) {
        Some(meant) => format!("no such {noun} `{typed}`; did you mean `{meant}`?"),
        None => format!("no such {noun} `{typed}`"),
    }
}

pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// "1 row", "1,200 rows".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// The first few of `names`, and how many were left out.
pub fn some_of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(5).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A value in backticks, cut to a length that suits a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

fn obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same JSON, with escapes for what a terminal would obey and JSON itself leaves as it is.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    let is_left = |c: char| c >= ' ' && obeyed(c);
    let escape = |c: char| if is_left(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    if json.contains(is_left) { Cow::Owned(json.chars().map(escape).collect()) } else { Cow::Borrowed(json) }
}

/// Replaces whatever a terminal would obey with a stand-in that it only shows.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(obeyed) {
        return Cow::Borrowed(text);
    }
    let stand_in = |c: char| match c {
        '\n' => '↵',
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('?'),
        _ if obeyed(c) => '␦',
        _ => c,
    };
    Cow::Owned(text.chars().map(stand_in).collect())
}
