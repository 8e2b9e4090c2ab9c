//! One rule: where it looks, what it takes from there, and which match counts.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::{Captures, Regex, RegexBuilder};

use super::{document::LINE_ENDS, finders};
use crate::{
    data::{Column, Field, Type, Value, spelling::Spelling},
    expr::{Expression, Input},
    model::{Finder, Pick, Rule},
};

/// One match of an entity's `rows`.
pub type Row<'a> = Captures<'a>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub text: String,
    /// None for a model's value that is not in the document.
    pub span: Option<Range<usize>>,
    /// Which of its field's rules found it.
    pub rule: usize,
    /// Why it could not be cleaned.
    pub fault: Option<String>,
}

enum Place {
    Anywhere,
    After(Regex),
    Below(Regex),
    Line(i64),
    Group(usize),
    Column(i64),
}

pub struct Compiled {
    pub asks_model: bool,
    place: Place,
    regex: Option<Regex>,
    finder: Option<Finder>,
    pick: Pick,
    clean: Option<Expression>,
    spelling: Spelling,
    ty: Type,
}

/// `^` and `$` are about lines.
pub fn regex(pattern: &str) -> Result<Regex, String> {
    let last_line =
        |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    RegexBuilder::new(pattern).multi_line(true).build().map_err(last_line)
}

/// Whole words in any letter case, with any spaces between them.
fn label(text: &str) -> Result<Regex, String> {
    let (text, edge) = (text.trim(), |is_word: bool| if is_word { r"\b" } else { "" });
    let words: Vec<_> = text.split_whitespace().map(regex::escape).collect();
    if words.is_empty() {
        return Err("the label is empty".into());
    }
    regex(&format!("(?i){}{}", edge(text.starts_with(char::is_alphanumeric)), words.join(r"[ \t]+")))
}

fn trimmed(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let start = span.end - text[span.clone()].trim_start().len();
    Some(start..start + text[start..span.end].trim_end().len()).filter(|span| !span.is_empty())
}

/// The lines from `start` on that aren't blank.
fn lines(text: &str, mut start: usize) -> impl Iterator<Item = Range<usize>> {
    text[start..].split_inclusive(LINE_ENDS).filter_map(move |line| {
        start += line.len();
        trimmed(text, start - line.len()..start)
    })
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find(LINE_ENDS).map_or(text.len(), |at| from + at)
}

/// The parts of a line that wide gaps, tabs or bars set apart.
pub fn columns(text: &str, line: Range<usize>) -> Vec<Range<usize>> {
    static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\s*[\t|│]\s*|\s{2,}").expect("it is valid"));
    let (mut start, gaps) = (
        line.start,
        GAP.find_iter(&text[line.clone()]).map(|gap| line.start + gap.start()..line.start + gap.end()),
    );
    gaps.chain(std::iter::once(line.end..line.end))
        .filter_map(|gap| trimmed(text, std::mem::replace(&mut start, gap.end)..gap.start))
        .collect()
}

/// From 1, or from the end if it is negative.
fn nth(spans: Vec<Range<usize>>, place: i64) -> Option<Range<usize>> {
    let at = if place > 0 { place - 1 } else { spans.len() as i64 + place };
    spans.get(usize::try_from(at).ok()?).cloned()
}

/// The next line, or its cell in the label's column where both lines have the same columns.
fn below(text: &str, label: Range<usize>) -> Option<Range<usize>> {
    let (start, end) =
        (text[..label.start].rfind(LINE_ENDS).map_or(0, |at| at + 1), line_end(text, label.end));
    let next = lines(text, end).next()?;
    let (heads, cells) = (columns(text, start..end), columns(text, next.clone()));
    let column =
        heads.iter().position(|head| head.contains(&label.start)).filter(|_| heads.len() == cells.len());
    Some(column.map_or(next, |at| cells[at].clone()))
}

impl Compiled {
    pub fn of(rule: &Rule, field: &Field, rows: Option<&Regex>) -> Result<Self, String> {
        let rows = || rows.ok_or("`group` and `column` are parts of a row, so the entity needs `rows`");
        let group = |name: &String| {
            let rows = rows()?;
            let numbered = name.parse().ok().filter(|at| *at < rows.captures_len());
            numbered
                .or_else(|| rows.capture_names().position(|each| each == Some(name)))
                .map(Place::Group)
                .ok_or_else(|| format!("`rows` has no group `{name}`"))
        };
        let places = [
            rule.after.as_deref().map(|text| label(text).map(Place::After)),
            rule.below.as_deref().map(|text| label(text).map(Place::Below)),
            rule.line.map(|at| Ok(Place::Line(at))),
            rule.group.as_ref().map(group),
            rule.column.map(|at| Ok(rows().map(|_| Place::Column(at))?)),
        ];
        let mut places = places.into_iter().flatten().collect::<Result<Vec<_>, String>>()?;
        let takes = usize::from(rule.regex.is_some()) + usize::from(rule.find.is_some());
        match (places.len(), takes) {
            (0, 0) if rule.model => {}
            _ if rule.model => return Err("`model` goes only with `clean` and `format`".into()),
            (0, 0) => {
                return Err("it needs one of after, below, line, group, column, regex, find and model".into());
            }
            (2.., _) => return Err("it has one of after, below, line, group and column, not several".into()),
            (_, 2..) => return Err("it has `regex` or `find`, not both".into()),
            _ if rule.line == Some(0) || rule.column == Some(0) => {
                return Err("count from 1, or from the end with -1".into());
            }
            _ => {}
        }
        let clean = |text| {
            Expression::compile(text, &[Field::new("value", Type::String)], None)
                .map_err(|mistake| format!("`clean`: {}", mistake.message))
        };
        Ok(Self {
            asks_model: rule.model,
            place: places.pop().unwrap_or(Place::Anywhere),
            regex: rule.regex.as_deref().map(regex).transpose()?,
            finder: rule.find,
            pick: rule.pick,
            clean: rule.clean.as_deref().map(clean).transpose()?,
            spelling: Spelling::of(&field.ty, rule.format.as_deref().or(field.format.as_deref()))?,
            ty: field.ty.clone(),
        })
    }

    /// Whether an empty cell elsewhere in a row would make it take another.
    pub fn counts_cells(&self) -> bool {
        matches!(self.place, Place::Column(at) if at.abs() > 1)
    }

    /// Labels and lines are the document's, even for a record that is one row of it.
    pub fn is_per_row(&self) -> bool {
        matches!(self.place, Place::Anywhere | Place::Group(_) | Place::Column(_))
    }

    fn places(&self, text: &str, row: Option<&Row<'_>>) -> Vec<Range<usize>> {
        let whole = row.map_or(0..text.len(), |row| row.get_match().range());
        let labels = |label: &Regex| {
            let ends_a_word = |span: &Range<usize>| {
                !(text[..span.end].ends_with(char::is_alphabetic)
                    && text[span.end..].starts_with(char::is_alphabetic))
            };
            label.find_iter(text).map(|label| label.range()).filter(ends_a_word).collect::<Vec<_>>()
        };
        let after = |label: Range<usize>| {
            let end = line_end(text, label.end);
            let rest = &text[label.end..end];
            // The full stop of "No.:" is the label's.
            let rest = rest
                .strip_prefix('.')
                .filter(|rest| rest.starts_with([':', ' ']))
                .unwrap_or(rest)
                .trim_start();
            trimmed(text, end - rest.strip_prefix(':').unwrap_or(rest).len()..end)
        };
        match &self.place {
            Place::Anywhere => vec![whole],
            Place::After(label) => labels(label).into_iter().filter_map(after).collect(),
            Place::Below(label) => labels(label).into_iter().filter_map(|label| below(text, label)).collect(),
            Place::Line(at) => nth(lines(text, 0).collect(), *at).into_iter().collect(),
            Place::Group(at) => {
                row.and_then(|row| trimmed(text, row.get(*at)?.range())).into_iter().collect()
            }
            Place::Column(at) => nth(columns(text, whole), *at).into_iter().collect(),
        }
    }

    fn within(&self, text: &str, place: Range<usize>) -> Vec<Range<usize>> {
        let part = &text[place.clone()];
        // A number or a date is picked out of what stands around it, as in "EUR 12.50".
        let by_type = || {
            let finder = if self.ty == Type::Date { Finder::Date } else { Finder::Amount };
            let is_typed = (self.ty == Type::Date || self.ty.is_number()) && self.clean.is_none();
            let found = if is_typed && self.spelling.read(part, &self.ty).is_err() {
                finders::find(finder, part)
            } else {
                Vec::new()
            };
            vec![found.into_iter().next().unwrap_or(0..part.len())]
        };
        let spans = match (&self.regex, self.finder) {
            (Some(regex), _) => regex
                .captures_iter(part)
                .map(|groups| groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match()).range())
                .collect(),
            (None, Some(finder)) => finders::find(finder, part),
            (None, None) => by_type(),
        };
        spans
            .into_iter()
            .filter_map(|span| trimmed(text, place.start + span.start..place.start + span.end))
            .collect()
    }

    pub fn find(&self, text: &str, row: Option<&Row<'_>>) -> Option<Found> {
        let spans = self.places(text, row).into_iter().flat_map(|place| self.within(text, place));
        let mut all = spans.filter_map(|span| {
            self.settle(Found { text: text[span.clone()].into(), span: Some(span), rule: 0, fault: None })
        });
        match self.pick {
            Pick::First => all.next(),
            Pick::Last => all.next_back(),
            Pick::Largest => all.max_by(|a, b| self.size(a).total_cmp(&self.size(b))),
        }
    }

    /// A number's value, a date's time, or else a text's length. What cannot be read is the least.
    fn size(&self, found: &Found) -> f64 {
        let as_number = || {
            self.spelling
                .read(&finders::plain_amount(&found.text), &Type::Double)
                .ok()?
                .to_string()
                .parse()
                .ok()
        };
        match self.value(found) {
            Ok(Value::Date(at) | Value::DateTime(at)) => at as f64,
            Ok(Value::Text(text)) => as_number()
                .filter(|_| self.finder == Some(Finder::Amount))
                .unwrap_or(text.chars().count() as f64),
            Ok(value) => value.to_string().parse().unwrap_or(f64::MIN),
            Err(_) => f64::MIN,
        }
    }

    /// Cleans what was found. None if that leaves nothing.
    pub fn settle(&self, mut found: Found) -> Option<Found> {
        if let Some(clean) = &self.clean {
            let columns = [Arc::new(Column::repeat(&Type::String, Value::Text(&found.text), 1))];
            let mut outcome = clean.evaluate(Input { columns: &columns, rows: 1, origin: None });
            match outcome.faults.pop() {
                Some(fault) => found.fault = Some(fault.reason),
                None => {
                    found.text = Some(outcome.column.get(0)).filter(|value| !value.is_null())?.to_string()
                }
            }
        }
        if self.ty == Type::Date && self.spelling.pattern.is_none() {
            found.text = finders::plain_date(&found.text).into();
        } else if self.ty.is_number() {
            found.text = finders::plain_amount(&found.text).into();
        }
        Some(found).filter(|found| !found.text.trim().is_empty())
    }

    pub fn value<'a>(&self, found: &'a Found) -> Result<Value<'a>, String> {
        let read = || {
            self.spelling
                .read(&found.text, &self.ty)
                .map_err(|why| why.replace("the field's format", "the rule's format"))
        };
        found.fault.clone().map_or_else(read, Err)
    }
}
