//! A column: many values of one type, each of which may instead be null or absent.

use std::hash::Hash;

use rust_decimal::Decimal;

use super::{List, Object, Texts, Type, Value};

/// What a cell holds. Merging tells null from absent at every depth of nesting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Full,
    /// A value put together while one of its parts was null. It is fine anywhere but in an id,
    /// where different rows would collapse into one record.
    Partial,
    /// Provided, and empty.
    Null,
    /// Not provided.
    Absent,
}

impl State {
    #[inline]
    pub fn has_value(self) -> bool {
        self <= Self::Partial
    }

    #[inline]
    pub fn is_provided(self) -> bool {
        self != Self::Absent
    }
}

/// The values of a column. A cell with no value still takes its place.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Strings and JSON.
    Text(Texts),
    /// Everything that fits 64 bits. A double is kept as its bits.
    Words(Vec<i64>),
    Decimals(Vec<Decimal>),
    List {
        ends: Vec<usize>,
        items: Box<Column>,
    },
    Object(Vec<Column>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    ty: Type,
    states: Vec<State>,
    values: Values,
}

/// One row of one of several columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    pub source: u32,
    pub row: u32,
}

impl Pick {
    /// Picks nothing, which gathers as absent.
    pub const NONE: Self = Self { source: u32::MAX, row: 0 };

    #[inline]
    pub fn new(source: usize, row: usize) -> Self {
        Self { source: source as u32, row: row as u32 }
    }
}

impl Column {
    pub fn new(ty: &Type) -> Self {
        Self::with_capacity(ty, 0)
    }

    pub fn with_capacity(ty: &Type, rows: usize) -> Self {
        let values = match ty {
            Type::String | Type::Json => Values::Text(Texts::with_capacity(rows, rows * 8)),
            Type::Decimal => Values::Decimals(Vec::with_capacity(rows)),
            Type::List(item) => Values::List { ends: Vec::new(), items: Box::new(Self::new(item)) },
            Type::Object(fields) => {
                Values::Object(fields.iter().map(|f| Self::with_capacity(&f.ty, rows)).collect())
            }
            _ => Values::Words(Vec::with_capacity(rows)),
        };
        Self { ty: ty.clone(), states: Vec::with_capacity(rows), values }
    }

    /// `values` must suit `ty`, and hold one entry for each state.
    pub fn from_parts(ty: Type, states: Vec<State>, values: Values) -> Self {
        Self { ty, states, values }
    }

    pub fn from_words(ty: Type, words: Vec<i64>) -> Self {
        Self::from_parts(ty, vec![State::Full; words.len()], Values::Words(words))
    }

    pub fn from_texts(texts: Texts) -> Self {
        Self::from_parts(Type::String, vec![State::Full; texts.len()], Values::Text(texts))
    }

    /// A column of `rows` cells with no value.
    pub fn empty(ty: &Type, rows: usize, state: State) -> Self {
        let mut column = Self::new(ty);
        column.resize(rows, state);
        column
    }

    pub fn repeat(ty: &Type, value: Value<'_>, rows: usize) -> Self {
        let mut column = Self::new(ty);
        column.push(value);
        match &mut column.values {
            Values::Text(texts) => *texts = Texts::repeat(texts.get(0), rows),
            Values::Words(words) => *words = vec![words[0]; rows],
            _ => return column.take(&vec![0; rows]),
        }
        Self { states: vec![column.states[0]; rows], ..column }
    }

    /// Whether all its cells hold this one value. It is false for what is nested.
    pub fn is_all(&self, value: Value<'_>) -> bool {
        let are_alike = match &self.values {
            Values::Text(texts) => {
                let (all, width) = (texts.joined().as_bytes(), texts.joined().len() / self.len().max(1));
                all[width..] == all[..all.len() - width]
                    && texts.lengths().all(|length| length == width as i64)
            }
            Values::Words(words) => words.get(1..).is_none_or(|later| *later == words[..later.len()]),
            _ => false,
        };
        are_alike
            && !self.any(State::Null)
            && !self.any(State::Absent)
            && (self.is_empty() || self.get(0).same(value))
    }

    #[inline]
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    #[inline]
    pub fn state(&self, row: usize) -> State {
        self.states[row]
    }

    pub fn states(&self) -> &[State] {
        &self.states
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    /// Whether any cell is in `state`. It reads them all, which the compiler does many at a time.
    pub fn any(&self, state: State) -> bool {
        self.states.iter().fold(false, |found, &each| found | (each == state))
    }

    /// The texts of a string column. Any other column has none.
    #[inline]
    pub fn texts(&self) -> Option<&Texts> {
        match &self.values {
            Values::Text(texts) => Some(texts),
            _ => None,
        }
    }

    #[inline]
    pub fn words(&self) -> &[i64] {
        match &self.values {
            Values::Words(words) => words,
            _ => &[],
        }
    }

    /// An object's fields, each as a column.
    pub fn members(&self) -> &[Column] {
        match &self.values {
            Values::Object(members) => members,
            _ => &[],
        }
    }

    pub fn into_members(self) -> Vec<Column> {
        match self.values {
            Values::Object(members) => members,
            _ => Vec::new(),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        if !self.states[row].has_value() {
            return Value::Null;
        }
        match (&self.values, &self.ty) {
            (Values::Text(texts), Type::Json) => Value::Json(texts.get(row)),
            (Values::Text(texts), _) => Value::Text(texts.get(row)),
            (Values::Words(words), Type::Double) => Value::Double(f64::from_bits(words[row] as u64)),
            (Values::Words(words), Type::Boolean) => Value::Boolean(words[row] != 0),
            (Values::Words(words), Type::Date) => Value::Date(words[row]),
            (Values::Words(words), Type::DateTime) => Value::DateTime(words[row]),
            (Values::Words(words), _) => Value::Int(words[row]),
            (Values::Decimals(decimals), _) => Value::Decimal(decimals[row]),
            (Values::List { ends, items }, _) => {
                let start = row.checked_sub(1).map_or(0, |before| ends[before]);
                Value::List(List { items, start, end: ends[row] })
            }
            (Values::Object(_), _) => Value::Object(Object { column: self, row }),
        }
    }

    /// Adds a value that has this column's type, or null.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        match (&mut self.values, value) {
            (Values::Text(texts), Value::Text(text) | Value::Json(text)) => texts.push(text),
            (Values::Words(words), Value::Int(word) | Value::Date(word) | Value::DateTime(word)) => {
                words.push(word);
            }
            (Values::Words(words), Value::Double(double)) => words.push(double.to_bits() as i64),
            (Values::Words(words), Value::Boolean(boolean)) => words.push(boolean.into()),
            (Values::Decimals(decimals), Value::Decimal(decimal)) => decimals.push(decimal),
            _ => return self.push_other(value),
        }
        self.states.push(State::Full);
    }

    fn push_other(&mut self, value: Value<'_>) {
        match (&mut self.values, value) {
            (_, Value::Null) => return self.push_empty(State::Null),
            (Values::List { ends, items }, Value::List(list)) => {
                (list.start..list.end).for_each(|row| items.push_from(list.items, row));
                ends.push(items.len());
            }
            (Values::Object(members), Value::Object(Object { column, row })) => {
                members.iter_mut().zip(column.members()).for_each(|(to, from)| to.push_from(from, row));
            }
            _ => unreachable!("a {} was type-checked into a column of {}", value.ty(), self.ty),
        }
        self.states.push(State::Full);
    }

    /// Adds a value as it is kept, to a column of anything that fits 64 bits.
    #[inline(always)]
    pub fn push_word(&mut self, word: i64) {
        if let Values::Words(words) = &mut self.values {
            words.push(word);
            self.states.push(State::Full);
        }
    }

    /// Adds the text that `write` appends, to a string or JSON column.
    #[inline]
    pub fn push_text_with(&mut self, write: impl FnOnce(&mut String)) {
        if let Values::Text(texts) = &mut self.values {
            texts.push_with(write);
            self.states.push(State::Full);
        }
    }

    /// Adds a list or an object. `fill` gets the list's items, or the object's members, and
    /// members that it leaves alone become absent. If it fails, nothing is added.
    #[inline]
    pub fn push_nested<E>(&mut self, fill: impl FnOnce(&mut [Column]) -> Result<(), E>) -> Result<(), E> {
        let row = self.len();
        let filled = match &mut self.values {
            Values::List { ends, items } => {
                let filled = fill(std::slice::from_mut(items));
                ends.push(items.len());
                filled
            }
            Values::Object(members) => fill(members),
            _ => unreachable!("only lists and objects are nested"),
        };
        self.states.push(State::Full);
        if filled.is_err() {
            self.resize(row, State::Absent);
        } else if let Values::Object(members) = &mut self.values {
            for member in members.iter_mut().filter(|member| member.len() == row) {
                member.push_empty(State::Absent);
            }
        }
        filled
    }

    pub fn push_empty(&mut self, state: State) {
        self.resize(self.len() + 1, state);
    }

    /// Copies a cell, with its state, from a column of the same type.
    #[inline]
    pub fn push_from(&mut self, from: &Column, row: usize) {
        match from.state(row) {
            State::Full => self.push(from.get(row)),
            State::Partial => {
                self.push(from.get(row));
                self.set_state(self.len() - 1, State::Partial);
            }
            empty => self.push_empty(empty),
        }
    }

    /// Changes a cell between full and partial, or to null or absent.
    pub fn set_state(&mut self, row: usize, state: State) {
        self.states[row] = state;
        if let (Values::Object(members), false) = (&mut self.values, state.has_value()) {
            members.iter_mut().for_each(|member| member.set_state(row, state));
        }
    }

    /// Cuts the column to `rows`, or fills it up with cells that have no value.
    pub fn resize(&mut self, rows: usize, state: State) {
        self.states.resize(rows, state);
        match &mut self.values {
            Values::Text(texts) => texts.resize(rows),
            // Repeating the last word keeps the range of values narrow, which packs better.
            Values::Words(words) => words.resize(rows, words.last().copied().unwrap_or(0)),
            Values::Decimals(decimals) => decimals.resize(rows, Decimal::ZERO),
            Values::List { ends, items } => {
                ends.resize(rows, items.len());
                items.resize(ends.last().copied().unwrap_or(0), state);
            }
            Values::Object(members) => members.iter_mut().for_each(|m| m.resize(rows, state)),
        }
    }

    /// Roughly the memory that the cells take.
    pub fn bytes(&self) -> usize {
        self.len()
            + match &self.values {
                Values::Text(texts) => texts.joined().len() + 8 * texts.len(),
                Values::Words(words) => 8 * words.len(),
                Values::Decimals(decimals) => 16 * decimals.len(),
                Values::List { ends, items } => 8 * ends.len() + items.bytes(),
                Values::Object(members) => members.iter().map(Self::bytes).sum(),
            }
    }

    pub fn feed(&self, hash: &mut impl std::hash::Hasher) {
        hash.write(&self.states.iter().map(|state| *state as u8).collect::<Vec<_>>());
        match &self.values {
            Values::Text(texts) => texts.hash(hash),
            Values::Words(words) => words.hash(hash),
            Values::Decimals(decimals) => {
                hash.write(&decimals.iter().flat_map(Decimal::serialize).collect::<Vec<_>>())
            }
            Values::List { ends, items } => {
                ends.hash(hash);
                items.feed(hash)
            }
            Values::Object(members) => members.iter().for_each(|member| member.feed(hash)),
        }
    }

    /// Whether any cell is other than absent.
    pub fn is_provided(&self) -> bool {
        self.states.iter().any(|state| state.is_provided())
    }

    /// The cells of several columns in a row, each given with its length. A column of one cell stands for
    /// that many alike, and a missing one for as many absent.
    pub fn joined(ty: &Type, parts: &[Option<&Column>], lengths: &[usize]) -> Self {
        let mut joined = Self::with_capacity(ty, lengths.iter().sum());
        if let Values::Text(texts) = &mut joined.values {
            let bytes =
                parts.iter().flatten().filter_map(|part| part.texts()).map(|texts| texts.joined().len());
            *texts = Texts::with_capacity(lengths.iter().sum(), bytes.sum());
        }
        for (part, &length) in parts.iter().zip(lengths) {
            match part {
                Some(part) if part.len() == length => joined.extend(part),
                Some(part) => joined.extend(&part.take(&vec![0; length])),
                None => joined.resize(joined.len() + length, State::Absent),
            }
        }
        joined
    }

    /// Adds all the cells of a column of the same type.
    pub fn extend(&mut self, from: &Column) {
        match (&mut self.values, &from.values) {
            (Values::Text(texts), Values::Text(more)) => texts.extend(more),
            (Values::Words(words), Values::Words(more)) => words.extend_from_slice(more),
            _ => return (0..from.len()).for_each(|row| self.push_from(from, row)),
        }
        self.states.extend_from_slice(&from.states);
    }

    /// The picked cells of several columns of one type. A missing column gives absent cells.
    pub fn gather(ty: &Type, sources: &[Option<&Column>], picks: &[Pick]) -> Self {
        let source = |pick: &Pick| sources.get(pick.source as usize).copied().flatten();
        Self::collect(ty, picks.iter().map(|pick| (source(pick), pick.row as usize)))
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self::collect(&self.ty, rows.iter().map(|&row| (Some(self), row as usize)))
    }

    #[inline(always)]
    fn collect<'a>(
        ty: &Type,
        cells: impl ExactSizeIterator<Item = (Option<&'a Column>, usize)> + Clone,
    ) -> Self {
        let values = match Self::new(ty).values {
            Values::Text(_) => {
                // Finding every text before copying any lets the cache misses overlap.
                let text = |(column, row): (Option<&'a Column>, usize)| {
                    column.and_then(Self::texts).map_or("", |texts| texts.get(row))
                };
                let picked: Vec<&str> = cells.clone().map(text).collect();
                let mut texts =
                    Texts::with_capacity(picked.len(), picked.iter().map(|text| text.len()).sum());
                picked.iter().for_each(|text| texts.push(text));
                Values::Text(texts)
            }
            Values::Words(_) => Values::Words(
                cells.clone().map(|(column, row)| column.map_or(0, |column| column.words()[row])).collect(),
            ),
            _ => {
                let mut collected = Self::with_capacity(ty, cells.len());
                cells.for_each(|(column, row)| match column {
                    Some(column) => collected.push_from(column, row),
                    None => collected.push_empty(State::Absent),
                });
                return collected;
            }
        };
        Self::from_parts(
            ty.clone(),
            cells.map(|(column, row)| column.map_or(State::Absent, |column| column.state(row))).collect(),
            values,
        )
    }
}
