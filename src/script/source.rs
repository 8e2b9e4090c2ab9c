//! A script as text: its tokens for colouring, the fields that it names, and a first draft.

use std::ops::Range;

use super::{ENTRY, sandbox::OVERRIDDEN};
use crate::expr::Mistake;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Comment,
    Text,
    Number,
    Keyword,
    Name,
    Symbol,
}

const KEYWORDS: &str = "fn let const if else switch do while until loop for in break continue return throw try catch true false this private";

/// Splits any text into tokens, whether or not it compiles.
pub fn tokens(text: &str) -> Vec<(Class, Range<usize>)> {
    let mut tokens = Vec::new();
    // For each open brace, whether it is a `${` inside a `string`.
    let mut braces = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let through = |from: usize, end: &str| {
            rest[from..].find(end).map_or(rest.len(), |found| from + found + end.len())
        };
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let resumes_string = first == '}' && braces.pop() == Some(true);
        let (class, length) = match first {
            '/' if rest.starts_with("//") => (Class::Comment, rest.find('\n').unwrap_or(rest.len())),
            '/' if rest.starts_with("/*") => (Class::Comment, through(2, "*/")),
            '"' | '\'' => {
                let mut escaped = false;
                let closes = |c: char| {
                    let plain = !escaped;
                    escaped = plain && c == '\\';
                    plain && (c == first || c == '\n')
                };
                (Class::Text, rest[1..].find(closes).map_or(rest.len(), |found| found + 2))
            }
            _ if first == '`' || resumes_string => {
                let end = through(1, "`");
                let interpolation = rest[..end].find("${").inspect(|_| braces.push(true));
                (Class::Text, interpolation.map_or(end, |found| found + 2))
            }
            _ if first.is_ascii_digit() => (Class::Number, word),
            _ if word > 0 && KEYWORDS.split(' ').any(|keyword| keyword == &rest[..word]) => {
                (Class::Keyword, word)
            }
            _ if word > 0 => (Class::Name, word),
            _ => {
                braces.extend((first == '{').then_some(false));
                (Class::Symbol, first.len_utf8())
            }
        };
        if !first.is_whitespace() {
            tokens.push((class, at..at + length));
        }
        at += length;
    }
    tokens
}

/// The byte at one of rhai's positions.
pub fn offset(text: &str, position: rhai::Position) -> usize {
    let start: usize = text.split_inclusive('\n').take(position.line().unwrap_or(1) - 1).map(str::len).sum();
    let column = position.position().unwrap_or(1) - 1;
    text[start..].char_indices().nth(column).map_or(text.len(), |(at, _)| start + at)
}

/// What can be told about `transform` without running it.
#[derive(Default)]
pub struct Outline {
    /// Each `row.name`.
    pub read: Vec<(String, Range<usize>)>,
    /// Whether the row is used in some other way too, so that any field may be read.
    pub uses_whole_row: bool,
    /// The keys of the maps that are plainly its result.
    pub returned: Vec<(String, Range<usize>)>,
    /// Whether it ends in such a map, and has no other way to return.
    pub is_plain: bool,
    values: Vec<Range<usize>>,
    pub mistakes: Vec<Mistake>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut tokens = tokens(text);
        tokens.retain(|(class, _)| *class != Class::Comment);
        let word = |at: usize| tokens.get(at).map_or("", |(_, span)| &text[span.clone()]);
        let named = |at: usize| (word(at).trim_matches('"').to_owned(), tokens[at].1.clone());
        let mut outline = Self::default();
        // For each opening bracket, the token that closes it.
        let (mut closing, mut open) = (vec![tokens.len(); tokens.len()], Vec::new());
        for at in 0..tokens.len() {
            match word(at) {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => open.pop().into_iter().for_each(|opening| closing[opening] = at),
                _ => {}
            }
        }
        let after = |at: usize| if matches!(word(at), "(" | "[" | "{") { closing[at] + 1 } else { at + 1 };
        for at in 3..tokens.len() {
            let is_statement = word(at - 1) == "." && word(at + 1) == "(" && word(after(at + 1)) == ";" && {
                let receiver =
                    (0..at).rev().find(|&before| tokens[before].0 != Class::Name && word(before) != ".");
                receiver.is_some_and(|before| matches!(word(before), ";" | "{" | "}"))
            };
            if is_statement && OVERRIDDEN.contains(&word(at)) {
                let message =
                    format!("{0} returns new text and changes nothing; write `x = x.{0}(…)`", word(at));
                outline.mistakes.push(Mistake::new(tokens[at].1.clone(), message));
            }
        }
        let is_entry = |&at: &usize| {
            word(at) == "fn" && word(at + 1) == ENTRY && word(at + 4) == ")" && word(at + 5) == "{"
        };
        let Some(start) = (0..tokens.len()).find(is_entry) else {
            return Self { uses_whole_row: true, ..outline };
        };
        let (row, end) = (word(start + 3), closing[start + 5]);
        for at in start + 6..end {
            if word(at) == row && word(at - 1) != "." && word(at + 1) != ":" {
                let is = |at: usize, class| tokens.get(at).is_some_and(|token| token.0 == class);
                match (word(at + 1), word(at + 3)) {
                    (".", next) if is(at + 2, Class::Name) && next != "(" => outline.read.push(named(at + 2)),
                    ("[", "]") if word(at + 2).starts_with('"') && !word(at + 2).contains('\\') => {
                        outline.read.push(named(at + 2))
                    }
                    _ => outline.uses_whole_row = true,
                }
            }
            let is_map = word(at) == "#" && word(at + 1) == "{";
            if is_map
                && (word(at - 1) == "return"
                    || (after(at + 1) == end && matches!(word(at - 1), "{" | "}" | ";")))
            {
                outline.is_plain = !(start..end).any(|at| word(at) == "return");
                let (mut key, close) = (at + 2, closing[at + 1]);
                while key + 2 < close && word(key + 1) == ":" {
                    let mut next = key + 2;
                    while next < close && word(next) != "," {
                        next = after(next);
                    }
                    outline.returned.push(named(key));
                    outline.values.push(
                        tokens[key + 2].1.start..tokens[(next - 1).clamp(key + 2, tokens.len() - 1)].1.end,
                    );
                    key = next + 1;
                }
            }
        }
        outline
    }

    /// Where the code for `key` is, in the map that is returned.
    pub fn value_of(&self, key: &str) -> Option<Range<usize>> {
        self.returned.iter().rposition(|(name, _)| name == key).map(|at| self.values[at].clone())
    }
}

/// The function that [`with_copies`] calls.
pub const COPY: &str = "copy_of";

/// rhai locks a variable while a method runs on part of it, so the closure in
/// `row.lines.map(|line| row.id)` could not read the row. Where the method changes nothing, this
/// has it run on a copy. Lines stay where they are.
pub fn with_copies(text: &str) -> String {
    const READING: [&str; 8] = ["map", "filter", "find", "find_map", "some", "all", "reduce", "index_of"];
    let tokens = tokens(text);
    let word = |at: usize| tokens.get(at).map_or("", |(_, span)| &text[span.clone()]);
    let mut copied = text.to_owned();
    for method in (2..tokens.len()).rev().filter(|&at| {
        READING.contains(&word(at)) && [word(at - 1), word(at + 1), word(at + 2)] == [".", "(", "|"]
    }) {
        let chain = (0..method - 1)
            .rev()
            .step_by(2)
            .take_while(|&at| tokens[at].0 == Class::Name && word(at + 1) == ".");
        if let Some(first) = chain.last().filter(|&first| first == 0 || word(first - 1) != ".") {
            copied.insert(tokens[method - 1].1.start, ')');
            copied.insert_str(tokens[first].1.start, &format!("{COPY}("));
        }
    }
    copied
}

/// Whether rhai takes `name` after a dot and before a colon.
fn is_bare(name: &str) -> bool {
    name.is_ascii()
        && crate::model::names::is_identifier(name)
        && rhai::Engine::new_raw().compile(format!("let {name};")).is_ok()
}

/// A field's name as a map's key.
pub fn key(name: &str) -> String {
    if is_bare(name) { name.into() } else { format!("{name:?}") }
}

/// What follows `row` to read a field.
pub fn access(name: &str) -> String {
    if is_bare(name) { format!(".{name}") } else { format!("[{name:?}]") }
}

/// A first draft: each target with the field that it seems to come from, if there is one.
pub fn starter(pairs: &[(&str, Option<&str>)]) -> String {
    let line = |(target, source): &(&str, Option<&str>)| match source {
        Some(source) => format!("        {}: row{},\n", key(target), access(source)),
        None => format!("        // {}: (),\n", key(target)),
    };
    format!("fn transform(row) {{\n    #{{\n{}    }}\n}}\n", pairs.iter().map(line).collect::<String>())
}
