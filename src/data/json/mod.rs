//! JSON text to typed columns and back, with no tree in between.

mod regular;

use std::collections::{BTreeSet, HashMap};

use jiter::{Jiter, JiterError, Peek};

use super::{Column, Field, State, Type, Value, limits, number, spelling::Spelling, words::quoted};

/// Appends a value as JSON. An object's keys are its fields' aliases, where they have any.
pub fn print(value: Value<'_>, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Text(text) => print_string(text, out),
        Value::Date(_) | Value::DateTime(_) => {
            out.push('"');
            value.print(out);
            out.push('"');
        }
        Value::List(list) => print_all(out, ['[', ']'], list.iter(), print),
        Value::Object(object) => {
            let provided = object.iter().filter_map(|(field, value)| Some((field, value?)));
            print_all(out, ['{', '}'], provided, |(field, value), out| {
                print_string(field.label(), out);
                out.push(':');
                print(value, out);
            });
        }
        _ => value.print(out),
    }
}

/// Appends items between a pair of brackets, with commas between them.
pub fn print_all<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut print: impl FnMut(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        print(item, out);
    }
    out.push(close);
}

pub fn print_string(text: &str, out: &mut String) {
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, 0..0x20 | 0x7f | b'"' | b'\\')) {
        out.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            byte @ (b'"' | b'\\') => out.extend(['\\', byte.into()]),
            byte => out.push_str(&format!("\\u{byte:04x}")),
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
    out.push('"');
}

/// Why a JSON value could not be read.
#[derive(Debug)]
pub struct Misfit {
    /// The dotted name of the field, or nothing if the JSON itself is broken.
    pub field: String,
    pub reason: String,
}

impl From<JiterError> for Box<Misfit> {
    fn from(error: JiterError) -> Self {
        misfit(format!("invalid JSON: {}", error.error_type))
    }
}

fn misfit(reason: String) -> Box<Misfit> {
    Box::new(Misfit { field: String::new(), reason })
}

type Read<T = ()> = Result<T, Box<Misfit>>;

/// What is noticed on the way through a value.
struct Notes<'a> {
    /// Keys that no field declares.
    unknown: &'a mut BTreeSet<String>,
    misfits: Vec<Misfit>,
}

impl Notes<'_> {
    fn settle(&mut self, column: &mut Column, read: Result<Value<'_>, String>) {
        match read {
            Ok(value) => column.push(value),
            Err(reason) => {
                column.push_empty(State::Null);
                self.misfits.push(Misfit { field: String::new(), reason });
            }
        }
    }
}

/// How the JSON for one type is read.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    spelling: Spelling,
    members: Vec<Member>,
    /// Members by key: as declared, and in lower case.
    keys: HashMap<String, usize>,
    path: String,
}

#[derive(Clone, Debug)]
struct Member {
    key: String,
    opening: regular::Opening,
    name: String,
    /// Which of the object's columns takes it. None if nothing wants it.
    column: Option<usize>,
    reader: Reader,
}

impl Reader {
    pub fn new(ty: &Type) -> Self {
        Self::of_fields(ty.fields(), ty.fields(), &Spelling::default(), "")
    }

    /// Reads the `wanted` fields of objects, and passes over the other `declared` ones.
    pub fn of_fields(declared: &[Field], wanted: &[Field], spelling: &Spelling, path: &str) -> Self {
        let columns: HashMap<_, _> = wanted.iter().map(|field| &field.name).zip(0..).collect();
        let member = |field: &Field| {
            let column: Option<usize> = columns.get(&field.name).copied();
            let inner = column.map_or(&[][..], |column| wanted[column].ty.fields());
            let path = format!("{path}{}.", field.label());
            let mut reader = Self::of_fields(field.ty.fields(), inner, spelling, &path);
            reader.spelling = spelling.for_field(field);
            Member {
                key: field.label().into(),
                opening: regular::Opening::of(field.label()),
                name: field.name.clone(),
                column,
                reader,
            }
        };
        let mut keys = HashMap::new();
        for (index, field) in declared.iter().enumerate() {
            keys.entry(field.label().trim().to_lowercase()).or_insert(index);
            keys.insert(field.label().to_owned(), index);
        }
        for (index, field) in declared.iter().enumerate() {
            field.spellings().for_each(|name| _ = keys.entry(name.to_lowercase()).or_insert(index));
        }
        Self {
            spelling: Spelling::default(),
            members: declared.iter().map(member).collect(),
            keys,
            path: path.into(),
        }
    }

    /// The field that a key stands for, by its place among the declared ones, and the reader of its values.
    pub fn member(&self, key: &str) -> Option<(usize, &Self)> {
        let index = *self.keys.get(key).or_else(|| self.keys.get(&key.trim().to_lowercase()))?;
        Some((index, &self.members[index].reader))
    }

    /// Adds the one value in `text` to `column`, or nothing if it fails. Keys that no field
    /// declares go into `unknown`.
    pub fn read(&self, text: &str, column: &mut Column, unknown: &mut BTreeSet<String>) -> Read {
        self.read_what_fits(text, column, unknown)?.into_iter().next().map_or(Ok(()), |misfit| {
            column.resize(column.len() - 1, State::Absent);
            Err(Box::new(misfit))
        })
    }

    /// As `read`, but a part that doesn't fit its type is null, and is returned.
    pub fn read_what_fits(
        &self,
        text: &str,
        column: &mut Column,
        unknown: &mut BTreeSet<String>,
    ) -> Read<Vec<Misfit>> {
        let (rows, mut notes) = (column.len(), Notes { unknown, misfits: Vec::new() });
        match self.regular_object(text, 0, column) {
            Some(end) if end == text.len() => return Ok(notes.misfits),
            Some(_) => column.resize(rows, State::Absent),
            None => {}
        }
        let mut jiter = Jiter::new(text.as_bytes());
        let peek = jiter.peek()?;
        self.value(&mut jiter, peek, text, column, &mut notes)?;
        jiter.finish().inspect_err(|_| column.resize(rows, State::Absent))?;
        Ok(notes.misfits)
    }

    fn value(
        &self,
        jiter: &mut Jiter,
        peek: Peek,
        text: &str,
        column: &mut Column,
        notes: &mut Notes<'_>,
    ) -> Read {
        let start = jiter.current_index();
        let so_far = |jiter: &Jiter| text.get(start..jiter.current_index()).unwrap_or_default();
        match (peek, column.ty()) {
            (Peek::Null, _) => {
                jiter.known_null()?;
                column.push_empty(State::Null);
            }
            (_, Type::Json) => {
                jiter.known_skip(peek)?;
                push_compact(so_far(jiter), column)?;
            }
            (Peek::String, ty) => {
                let read = self.spelling.read(jiter.known_str()?, ty);
                notes.settle(column, read);
            }
            (Peek::Object, Type::Object(_)) => {
                let row = column.len();
                column.push_nested(|members| self.object(jiter, text, members, row, notes))?;
            }
            (Peek::Array, Type::List(_)) => column.push_nested(|items| -> Read {
                let mut next = jiter.known_array()?;
                while let Some(peek) = next {
                    self.value(jiter, peek, text, &mut items[0], notes)?;
                    next = jiter.array_step()?;
                }
                Ok(())
            })?,
            (Peek::True | Peek::False, Type::Boolean) => column.push(Value::Boolean(jiter.known_bool(peek)?)),
            (_, ty) if peek.is_num() && ty.is_number() => {
                jiter.known_number_bytes(peek)?;
                let read = number::from_plain(so_far(jiter), ty);
                notes.settle(column, read);
            }
            (Peek::Object | Peek::Array, ty) => {
                jiter.known_skip(peek)?;
                if *ty == Type::String {
                    push_compact(so_far(jiter), column)?;
                } else {
                    let reason = format!("expected {ty}, not {}", quoted(so_far(jiter)));
                    notes.settle(column, Err(reason));
                }
            }
            (_, ty) => {
                jiter.known_skip(peek)?;
                let read = self.spelling.read(so_far(jiter), ty);
                notes.settle(column, read);
            }
        }
        Ok(())
    }

    fn object(
        &self,
        jiter: &mut Jiter,
        text: &str,
        columns: &mut [Column],
        row: usize,
        notes: &mut Notes<'_>,
    ) -> Read {
        // Keys nearly always come in the declared order, which spares the look-up.
        let mut expected = 0;
        let mut next = jiter.known_object()?;
        while let Some(key) = next {
            let (index, exact) = match self.members.get(expected) {
                Some(member) if member.key == key => (Some(expected), true),
                _ => {
                    let index = self.member(key).map(|(index, _)| index);
                    (index, index.is_some_and(|index| self.members[index].key == key))
                }
            };
            // `Name` stands in for `name` only while the object has no `name` of its own.
            let taken = |member: &Member| member.column.is_some_and(|column| columns[column].len() > row);
            let member = index.map(|index| &self.members[index]).filter(|member| exact || !taken(member));
            if member.is_none() && notes.unknown.len() < limits::FIELDS {
                notes.unknown.insert(format!("{}{key}", self.path));
            }
            expected = index.map_or(expected, |index| index + 1);
            let peek = jiter.peek()?;
            match member.and_then(|member| Some((member, &mut columns[member.column?]))) {
                Some((member, column)) => {
                    if column.len() > row {
                        column.resize(row, State::Absent);
                    }
                    let known = notes.misfits.len();
                    member.reader.value(jiter, peek, text, column, notes)?;
                    for misfit in &mut notes.misfits[known..] {
                        let dot = if misfit.field.is_empty() { "" } else { "." };
                        misfit.field = format!("{}{dot}{}", member.name, misfit.field);
                    }
                }
                None => jiter.known_skip(peek)?,
            }
            next = jiter.next_key()?;
        }
        Ok(())
    }
}

/// Adds valid JSON without the white space between its tokens.
fn push_compact(json: &str, column: &mut Column) -> Read {
    let (mut depth, mut deepest) = (0_usize, 0);
    column.push_text_with(|out| {
        let (mut in_string, mut escaped) = (false, false);
        out.extend(json.chars().filter(|&c| {
            match c {
                _ if escaped => escaped = false,
                '\\' => escaped = true,
                '"' => in_string = !in_string,
                '[' | '{' if !in_string => depth += 1,
                ']' | '}' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
            deepest = deepest.max(depth);
            in_string || !c.is_ascii_whitespace()
        }));
    });
    if deepest > limits::NESTING {
        column.resize(column.len() - 1, State::Absent);
        return Err(misfit(format!("the JSON nests more than {} deep", limits::NESTING)));
    }
    Ok(())
}

/// The members of a JSON object or the items of an array, each as its own JSON text.
pub fn children(json: &str) -> Vec<(Option<String>, Value<'_>)> {
    let walk = |found: &mut Vec<_>| -> Read {
        let mut jiter = Jiter::new(json.as_bytes());
        let opening = jiter.peek()?;
        let mut next = match opening {
            Peek::Object => jiter.known_object()?.map(|key| Some(key.to_owned())),
            Peek::Array => jiter.known_array()?.map(|_| None),
            _ => None,
        };
        while let Some(key) = next {
            let peek = jiter.peek()?;
            let start = jiter.current_index();
            jiter.known_skip(peek)?;
            let child = json.get(start..jiter.current_index()).filter(|_| peek != Peek::Null);
            found.push((key, child.map_or(Value::Null, Value::Json)));
            next = match opening {
                Peek::Object => jiter.next_key()?.map(|key| Some(key.to_owned())),
                _ => jiter.array_step()?.map(|_| None),
            };
        }
        Ok(())
    };
    let mut found = Vec::new();
    walk(&mut found).map_or(Vec::new(), |()| found)
}
