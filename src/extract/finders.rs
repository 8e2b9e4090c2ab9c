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
const CURRENCY: &str = r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|RM)\b)";

static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        &format!(
            r"(?i-u)\b(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|\d\d?(?:st|nd|rd|th|\.)?[ /-]{MONTH},?[ /-](?:\d{{4}}|\d\d)|{MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})\b"
        ),
        r"-?(?:[0-9]{1,3}(?:[ \u{202f}][0-9]{3})+,[0-9]{2}\b|[0-9](?:[0-9.,']*[0-9])?)",
        r"[\w.%+'-]+@[\w-]+(?:\.[\w-]+)+",
        r"(?:\+|\()?[0-9]+(?:\)?[ .-]?\(?[0-9]+)+",
        r#"(?i)\b(?:https?://|www\.)[^\s<>"]*[^\s<>".,;:!?)\]]"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"))
});

/// A date with a year of two digits, as one of this century. Anything else stays as it is.
pub fn with_century(text: &str) -> Cow<'_, str> {
    let year = text.len() - text.bytes().rev().take_while(u8::is_ascii_digit).count();
    let whole = (text.len() - year == 2 && Written::read(text).is_none())
        .then(|| format!("{}20{}", &text[..year], &text[year..]));
    whole.filter(|whole| Written::read(whole).is_some()).map_or(text.into(), Cow::from)
}

/// A number with two decimals, one beside a currency, or one that stands alone. Counts and percentages are none.
fn amount(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    static BEFORE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{CURRENCY} *\z")).expect("it is valid"));
    static AFTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"\A *{CURRENCY}")).expect("it is valid"));
    let is_hyphen = text[span.start..].starts_with('-')
        && text[..span.start].ends_with(|c: char| c.is_ascii_digit() || c == '-');
    let span = span.start + usize::from(is_hyphen)..span.end;
    let (before, number, after) = (
        &text[text.ceil_char_boundary(span.start.saturating_sub(8))..span.start],
        &text[span.clone()],
        &text[span.end..],
    );
    let has_cents = matches!(number.as_bytes(), [.., b'.' | b',', b'0'..=b'9', b'0'..=b'9']);
    let is_number = [Mark::Point, Mark::Comma].into_iter().any(|mark| number::plain(number, mark).is_some());
    let is_money =
        has_cents || BEFORE.is_match(before) || AFTER.is_match(after) || number.len() == text.len();
    (is_number && is_money && !after.trim_start_matches(' ').starts_with('%')).then_some(span)
}

pub fn find(finder: Finder, text: &str) -> Vec<Range<usize>> {
    let is_date = |text: &str| Written::read(&with_century(text)).is_some();
    let check = |span: Range<usize>| match finder {
        Finder::Date => is_date(&text[span.clone()]).then_some(span),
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
