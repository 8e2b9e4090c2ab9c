//! Works out a source's fields from its rows.

use std::collections::HashSet;

use indexmap::IndexMap;
use jiter::{Jiter, JiterResult, Peek};

use super::{Layout, Options, Reader, Rows, evidence::Evidence, json, xml};
use crate::{
    data::{Error, Field, Result, Type, limits, number::Mark, spelling::Spelling, words},
    model::names,
};

/// An object with more keys than this, and few of them in any one row, is a dictionary.
const DICTIONARY_KEYS: usize = 40;
/// Past this depth a value stays JSON, so that its type fits the pipeline file.
const DEEPEST: usize = 16;

/// All that was seen at one place in the rows. Profiles of any parts of the input add up.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Cells, and JSON strings.
    texts: Evidence,
    numbers: Evidence,
    /// One bit for each kind of JSON value.
    kinds: u8,
    /// How many values there were.
    seen: u64,
    members: IndexMap<String, Profile>,
    too_many_members: bool,
    items: Option<Box<Profile>>,
    /// The type that the file itself gives these values.
    stated: Option<Type>,
    /// Whether an XML element came more than once in its parent.
    repeats: bool,
}

const TEXT: u8 = 1;
const NUMBER: u8 = 2;
const BOOLEAN: u8 = 4;
const OBJECT: u8 = 8;
const LIST: u8 = 16;
/// Text that stands where other records have an XML element with attributes.
const ELEMENT_TEXT: u8 = 32;

#[derive(Clone, Debug, Default)]
pub struct Inferred {
    pub fields: Vec<Field>,
    pub rows: u64,
    /// Fields left as text because their dates could have the day or the month first, each
    /// with the type that it would have.
    pub undecided: Vec<(String, Type)>,
    /// Fields left as text because their numbers could have thousands or decimals.
    pub unmarked: Vec<String>,
    /// How the first file was read, as settings and their values.
    pub detected: Vec<(&'static str, String)>,
    /// Fields left as text because a number would lose leading zeros or digits.
    pub coded: Vec<String>,
}

impl Profile {
    /// The columns of a header or a schema, before any row.
    pub fn of_layout(layout: &Layout, options: &Options) -> Self {
        let layout = match layout {
            Layout::Delimited(layout) => layout,
            Layout::Avro(fields) => return Self::of_fields(fields),
            Layout::Parquet(fields) => return Self::of_fields(fields),
            Layout::Json(_) | Layout::Xml(_) | Layout::Table(_) => return Self::default(),
        };
        let column = |(at, name): (usize, &String)| {
            (
                name.clone(),
                Self {
                    kinds: TEXT,
                    texts: Evidence::given(options.spelling.mark),
                    seen: (!layout.is_unnamed(at)).into(),
                    ..Self::default()
                },
            )
        };
        Self { members: layout.names.iter().enumerate().map(column).collect(), ..Self::default() }
    }

    pub(super) fn of_fields(fields: &[Field]) -> Self {
        Self {
            members: fields.iter().map(|field| (field.name.clone(), Self::of_type(&field.ty))).collect(),
            ..Self::default()
        }
    }

    fn of_type(ty: &Type) -> Self {
        let profile = match ty {
            Type::Null => Self::default(),
            Type::Object(fields) => Self { kinds: OBJECT, ..Self::of_fields(fields) },
            Type::List(item) => {
                Self { kinds: LIST, items: Some(Box::new(Self::of_type(item))), ..Self::default() }
            }
            other => Self { stated: Some(other.clone()), ..Self::default() },
        };
        Self { seen: 1, ..profile }
    }

    /// The columns that a file's folders stand for, unless it has its own of those names.
    pub fn add_folders(&mut self, reader: &Reader) {
        for (name, value) in reader.folders.0.iter().rev() {
            if !self.members.keys().any(|key| key.eq_ignore_ascii_case(name)) {
                let mut texts = Evidence::default();
                texts.observe(value);
                self.members.insert(name.clone(), Self { kinds: TEXT, texts, seen: 1, ..Self::default() });
            }
        }
    }

    pub fn of_rows(layout: &Layout, rows: &Rows, options: &Options) -> Self {
        let (mut profile, spelling) = (Self::of_layout(layout, options), &options.spelling);
        match layout {
            Layout::Delimited(layout) => profile.observe_cells(layout.names.len(), rows, spelling),
            Layout::Json(_) => {
                return Self::of_objects((0..rows.len()).map(|row| rows.text(row)), spelling, false);
            }
            Layout::Xml(_) => (0..rows.len())
                .flat_map(|row| xml::Element::parse(rows.text(row)))
                .for_each(|record| profile.observe_element(&record, spelling, 0)),
            Layout::Avro(_) | Layout::Parquet(_) | Layout::Table(_) => {
                for column in layout.unfit_columns(rows) {
                    profile.members[column].keep_as_text();
                }
            }
        }
        Self { seen: rows.len() as u64, ..profile }
    }

    /// For times and numbers that have more digits than their type holds.
    fn keep_as_text(&mut self) {
        self.stated
            .iter_mut()
            .filter(|ty| matches!(ty, Type::Decimal | Type::Double) || ty.is_time())
            .for_each(|ty| *ty = Type::String);
        self.members.values_mut().chain(self.items.as_deref_mut()).for_each(Self::keep_as_text);
    }

    fn observe_cells(&mut self, width: usize, rows: &Rows, spelling: &Spelling) {
        let fitting: Vec<_> = (0..rows.len()).filter(|&row| !rows.cells.is_misfit(row, width)).collect();
        for (column, member) in self.members.values_mut().enumerate() {
            let mut cells = fitting
                .iter()
                .map(|&row| rows.cells.get(row, column))
                .filter(|cell| !spelling.is_null(cell))
                .peekable();
            while cells.next_if(|cell| cell.trim().is_empty()).is_some() {}
            member.seen += u64::from(cells.peek().is_some());
            while let Some(cell) = cells.next().filter(|_| !member.texts.is_text()) {
                member.texts.observe(cell);
            }
        }
    }

    pub(super) fn of_types<'a>(records: impl Iterator<Item = &'a Type>, rows: u64) -> Self {
        let mut profile = Self::default();
        records.for_each(|record| profile.merge(Self::of_type(record)));
        Self { seen: rows, ..profile }
    }

    /// With `as_cells`, strings have no type of their own and may be numbers.
    pub(super) fn of_objects<'a>(
        records: impl Iterator<Item = &'a str> + Clone,
        spelling: &Spelling,
        as_cells: bool,
    ) -> Self {
        let records = || records.clone().filter(|raw| raw.trim_start().starts_with('{'));
        let observe = |profile: &mut Self, raw: &str| {
            let mut jiter = Jiter::new(raw.as_bytes());
            profile.observe(&mut jiter, (spelling, as_cells), 0).and_then(|()| jiter.finish()).is_ok()
        };
        let mut profile = Self::default();
        // A broken row has no say, and is rare enough to be worth a second pass only when there is one.
        if !records().all(|raw| observe(&mut profile, raw)) {
            profile = Self::default();
            records().filter(|raw| json::is_valid(raw)).for_each(|raw| _ = observe(&mut profile, raw));
        }
        profile
    }

    /// XML has no types, so its texts count as cells do.
    fn observe_element(&mut self, element: &xml::Element<'_>, spelling: &Spelling, depth: usize) {
        self.seen += 1;
        if depth > DEEPEST {
            return self.kinds |= OBJECT | LIST;
        }
        if element.is_leaf() && depth > 0 {
            if !element.text.trim().is_empty() && !spelling.is_null(&element.text) {
                self.kinds |= ELEMENT_TEXT;
                self.texts.merge(Evidence::given(spelling.mark));
                self.texts.observe(&element.text);
            }
            return;
        }
        self.kinds |= OBJECT;
        for (name, group) in element.members() {
            let Some(at) = self.member(name) else { continue };
            self.members[at].repeats |= group.len() > 1;
            group.iter().for_each(|child| self.members[at].observe_element(child, spelling, depth + 1));
        }
    }

    fn observe(
        &mut self,
        jiter: &mut Jiter,
        texts @ (spelling, as_cells): (&Spelling, bool),
        depth: usize,
    ) -> JiterResult<()> {
        self.seen += 1;
        match jiter.peek()? {
            Peek::Null => jiter.known_null()?,
            Peek::String => {
                let text = jiter.known_str()?;
                if !spelling.is_null(text) {
                    self.kinds |= TEXT;
                    if as_cells {
                        self.texts.merge(Evidence::given(spelling.mark));
                        self.texts.observe(text)
                    } else {
                        self.texts.observe_string(text)
                    }
                }
            }
            peek @ (Peek::True | Peek::False) => {
                self.kinds |= BOOLEAN;
                jiter.known_bool(peek)?;
            }

            peek @ (Peek::Object | Peek::Array) if depth > DEEPEST => {
                self.kinds |= OBJECT | LIST;
                jiter.known_skip(peek)?;
            }
            Peek::Array => {
                self.kinds |= LIST;
                let mut next = jiter.known_array()?;
                while next.is_some() {
                    self.items.get_or_insert_default().observe(jiter, texts, depth + 1)?;
                    next = jiter.array_step()?;
                }
            }
            Peek::Object => {
                self.kinds |= OBJECT;
                let (mut expected, mut next) = (0, jiter.known_object()?);
                while let Some(key) = next {
                    let in_order = self.members.get_index(expected).is_some_and(|(name, _)| name == key);
                    match if in_order { Some(expected) } else { self.member(key) } {
                        Some(at) => {
                            self.members[at].observe(jiter, texts, depth + 1)?;
                            expected = at + 1;
                        }
                        None => jiter.next_skip()?,
                    }
                    next = jiter.next_key()?;
                }
            }
            peek => {
                self.kinds |= NUMBER;
                self.numbers
                    .observe_plain(str::from_utf8(jiter.known_number_bytes(peek)?).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn member(&mut self, key: &str) -> Option<usize> {
        self.members.get_index_of(key).or_else(|| {
            self.too_many_members |= self.members.len() >= limits::FIELDS;
            (!self.too_many_members).then(|| self.members.insert_full(key.into(), Self::default()).0)
        })
    }

    pub fn merge(&mut self, other: Self) {
        self.texts.merge(other.texts);
        self.numbers.merge(other.numbers);
        self.kinds |= other.kinds;
        self.seen += other.seen;
        self.repeats |= other.repeats;
        self.stated =
            self.stated.take().into_iter().chain(other.stated).reduce(|own, other| either(&own, &other));
        for (key, member) in other.members {
            self.member(&key)
                .into_iter()
                .zip([member])
                .for_each(|(at, member)| self.members[at].merge(member));
        }
        self.too_many_members |= other.too_many_members;
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge(*items);
        }
    }

    /// Adds the profile of another file, whose headers may differ from these in case alone. A note
    /// that lies among the files, with one column that no other has, has no say.
    pub fn merge_file(&mut self, mut other: Self) {
        let spelled: IndexMap<_, _> =
            self.members.keys().map(|key| (key.to_lowercase(), key.clone())).collect();
        if !other.members.keys().any(|key| spelled.contains_key(&key.to_lowercase())) {
            match (self.members.len(), other.members.len()) {
                (2.., 1) => return,
                (1, 2..) => *self = Self::default(),
                _ => {}
            }
        }
        let own: HashSet<_> = other.members.keys().cloned().collect();
        let respell = |key: String| {
            spelled.get(&key.to_lowercase()).filter(|known| !own.contains(*known)).cloned().unwrap_or(key)
        };
        other.members = other.members.into_iter().map(|(key, member)| (respell(key), member)).collect();
        self.merge(other);
    }

    pub fn conclude(&self) -> Result<Inferred> {
        if self.too_many_members {
            return Err(Error::input(format!(
                "the rows have more than {} different keys",
                words::grouped(limits::FIELDS as u64)
            )));
        }
        let shared_mark = Evidence::shared_mark(self.members.values().map(|member| &member.texts));
        let mut fields = self.fields(shared_mark);
        // A lone point is a decimal point, unless commas in the same file could be too.
        let open_mark = |field: &Field| {
            self.members
                .get(field.label())
                .and_then(|member| member.texts.undecided_mark())
                .filter(|_| shared_mark.is_none())
        };
        let doubted = fields.iter().any(|field| open_mark(field) == Some(Mark::Comma));
        let mut unmarked = Vec::new();
        for field in fields.iter_mut().filter(|field| doubted && open_mark(field).is_some()) {
            field.ty = Type::String;
            unmarked.push(field.name.clone());
        }
        let as_text = || {
            fields
                .iter()
                .filter(|field| field.ty == Type::String)
                .filter_map(|field| Some((field, self.members.get(field.label())?)))
        };
        let undecided = as_text()
            .filter_map(|(field, member)| Some((field.name.clone(), member.texts.undecided_date()?)))
            .collect();
        let coded = as_text()
            .filter(|(_, member)| member.texts.is_coded() || member.numbers.is_coded())
            .map(|(field, _)| field.name.clone())
            .collect();
        Ok(Inferred { fields, rows: self.seen, undecided, unmarked, coded, detected: Vec::new() })
    }

    fn fields(&self, shared_mark: Option<Mark>) -> Vec<Field> {
        // A key that is a good name keeps it, whatever another key would be turned into.
        let mut taken: HashSet<String> =
            self.members.keys().filter(|key| names::is_identifier(key)).cloned().collect();
        let field = |(key, member): (&String, &Self)| {
            let (ty, format) = member.verdict(shared_mark);
            let mut field = Field { format: format.map(String::from), ..Field::new(key, ty) };
            if !names::is_identifier(key) {
                field.name = names::unused(&names::for_field(key), |name| taken.contains(name));
                field.alias = Some(key.clone());
                taken.insert(field.name.clone());
            }
            field
        };
        self.members.iter().filter(|(_, member)| member.seen > 0).map(field).collect()
    }

    fn verdict(&self, shared_mark: Option<Mark>) -> (Type, Option<&'static str>) {
        let (ty, format) = match self.kinds {
            0 if self.stated.is_some() => (Type::Null, None),
            0 | TEXT | ELEMENT_TEXT => self.texts.verdict(shared_mark),
            NUMBER => self.numbers.verdict(None),
            BOOLEAN => (Type::Boolean, None),
            LIST => {
                let (item, format) =
                    self.items.as_ref().map_or((Type::Json, None), |items| items.verdict(None));
                (Type::list(item), format)
            }
            OBJECT if !self.is_dictionary() => (Type::Object(self.fields(None).into()), None),
            kinds if kinds == OBJECT | ELEMENT_TEXT => {
                let text = Self { texts: self.texts, kinds: ELEMENT_TEXT, seen: 1, ..Self::default() };
                let mut object = Self { kinds: OBJECT, repeats: false, ..self.clone() };
                object.members.entry(xml::TEXT.into()).or_default().merge(text);
                object.verdict(None)
            }
            _ => (Type::Json, None),
        };
        let ty = self.stated.as_ref().map_or(ty.clone(), |stated| either(stated, &ty));
        (if self.repeats { Type::list(ty) } else { ty }, format.filter(|_| self.stated.is_none()))
    }

    fn is_dictionary(&self) -> bool {
        let (keys, values) =
            (self.members.len(), self.members.values().map(|member| member.seen).sum::<u64>());
        keys == 0 || self.too_many_members || (keys > DICTIONARY_KEYS && values * 5 < self.seen * keys as u64)
    }
}

/// A type for a column whose files disagree.
fn either(one: &Type, other: &Type) -> Type {
    match (one, other) {
        (Type::Json, _) | (_, Type::Json) => Type::Json,
        _ => one.common(other).unwrap_or(Type::String),
    }
}
