//! Finds dates, amounts, addresses and the like in running text.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{
    data::{
        number::{self, Mark},
        time::Written,
    },
    model::Finder,
};

const MONTH: &str = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";
const CURRENCY: &str = r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|RM))";

static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        &format!(
            r"(?i-u)\b(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|\d\d?(?:st|nd|rd|th|\.)?(?: of)?[ /-]{MONTH},?[ /-](?:\d{{4}}|\d\d)|{MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})\b"
        ),
        r"(?:[0-9]{1,3}(?:[ \u{202f}][0-9]{3})+,[0-9]{2}\b|[0-9](?:[0-9.,']*[0-9])?)",
        r"[\w.%+'-]+@[\w-]+(?:\.[\w-]+)+",
        r"(?:\+|\()?[0-9]+(?:\)?[ .-]?\(?[0-9]+)+",
        r#"(?i)\b(?:https?://|www\.)[^\s<>"]*[^\s<>".,;:!?)\]]"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"))
});

/// A date without the "th" of its day, and with a year of two digits as one of this century. Anything else stays as it is.
pub fn plain_date(text: &str) -> Cow<'_, str> {
    static ORDINAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)([0-9])(?:st|nd|rd|th)\b(?: of)?").expect("it is valid"));
    if Written::read(text).is_some() {
        return text.into();
    }
    let bare = ORDINAL.replace(text, "$1");
    let (start, year) = bare.split_at(bare.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let whole = format!("{start}{}{year}", if year.len() == 2 { "20" } else { "" });
    if Written::read(&whole).is_some() { whole.into() } else { text.into() }
}

/// An amount without its currency, and with a minus in front however its sign was written.
pub fn plain_amount(text: &str) -> Cow<'_, str> {
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(
            r"\A(\()?([-−])?(?:{CURRENCY} *)?([-−])?([0-9.](?:[0-9.,' \u{{202f}}]*[0-9])?)(?: *{CURRENCY})?([-−])?(\))?\z"
        );
        Regex::new(&pattern).expect("it is valid")
    });
    let Some(parts) = AMOUNT.captures(text).filter(|parts| parts.get(1).is_some() == parts.get(6).is_some())
    else {
        return text.into();
    };
    let is_negative = [1, 2, 3, 5].iter().any(|&sign| parts.get(sign).is_some());
    format!(
        "{}{}{}",
        if is_negative { "-" } else { "" },
        if parts[4].starts_with('.') { "0" } else { "" },
        &parts[4]
    )
    .into()
}

/// A number with two decimals, one beside a currency, or one that stands alone. Counts and percentages are none.
/// It comes with whatever changes its meaning: its sign, or a word such as "million", which no number can then be read from.
fn amount(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    static AROUND: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            format!(r"(?<open>\()?(?:(?:\A|[^0-9−-])(?<minus>[-−]))??(?<currency>{CURRENCY} *)?(?<inner>[-−.])?\z"),
            format!(r"\A(?<word> ?(?i:thousand|million|billion|mio|bn|k|m|cr)\b)?(?<currency> *{CURRENCY})?(?:(?<minus>[-−])(?:\s|\z)|(?<close>\)))?"),
        ]
        .map(|pattern| Regex::new(&pattern).expect("it is valid"))
    });
    let from = text.ceil_char_boundary(span.start.saturating_sub(16));
    let (number, rest) = (&text[span.clone()], &text[span.end..]);
    let (before, after) = (AROUND[0].captures(&text[from..span.start])?, AROUND[1].captures(rest)?);
    let has_cents = matches!(number.as_bytes(), [.., b'.' | b',', b'0'..=b'9', b'0'..=b'9']);
    let is_number = [Mark::Point, Mark::Comma].into_iter().any(|mark| number::plain(number, mark).is_some());
    let has_currency = [&before, &after].iter().any(|side| side.name("currency").is_some());
    let is_alone = text.trim_matches(['-', '−', '(', ')']) == number;
    let brackets = before.name("open").zip(after.name("close"));
    // A hyphen after a digit, or one of a dotted or dashed line, is no part of it.
    let is_own = |inner: &regex::Match<'_>| match inner.as_str() {
        "." => before.name("currency").is_some(),
        _ => !text[..from + inner.start()].ends_with(|c: char| c.is_ascii_digit() || c == '-'),
    };
    let start =
        brackets.map(|(open, _)| open).or(before.name("minus")).or(before.name("inner").filter(is_own));
    let end = brackets.map(|(_, close)| close).or(after.name("minus")).or(after.name("word"));
    (is_number && (has_cents || has_currency || is_alone) && !rest.trim_start_matches(' ').starts_with('%'))
        .then(|| {
            start.map_or(span.start, |start| from + start.start())..span.end + end.map_or(0, |end| end.end())
        })
}

pub fn find(finder: Finder, text: &str) -> Vec<Range<usize>> {
    let is_date = |text: &str| Written::read(&plain_date(text)).is_some();
    let check = |span: Range<usize>| match finder {
        Finder::Date => {
            // Three parts of a longer number, such as 05.22.20.95.10, are none.
            let (before, after) = (
                text.as_bytes().get(span.start.wrapping_sub(2)..span.start),
                text.as_bytes().get(span.end..span.end + 2),
            );
            (is_date(&text[span.clone()])
                && !matches!(before, Some([b'0'..=b'9', b'.']))
                && !matches!(after, Some([b'.', b'0'..=b'9'])))
            .then_some(span)
        }
        Finder::Amount => amount(text, span),
        Finder::Phone => {
            let (number, digits) =
                (&text[span.clone()], text[span.clone()].bytes().filter(u8::is_ascii_digit).count());
            let is_dialled =
                number.starts_with(['+', '(', '0']) || number.matches([' ', '.', '-']).count() > 1;
            let starts_with_date = number.split(' ').next().is_some_and(is_date);
            ((7..=15).contains(&digits) && is_dialled && !starts_with_date).then_some(span)
        }
        Finder::Email | Finder::Url => Some(span),
    };
    PATTERNS[finder as usize].find_iter(text).map(|found| found.range()).filter_map(check).collect()
}
