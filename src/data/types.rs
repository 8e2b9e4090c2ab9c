//! Types and fields.

use std::{fmt, str::FromStr, sync::Arc};

use super::{Survivorship, limits, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// The type of the literal `null`. No field has it.
    Null,
    String,
    Int,
    Double,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Json,
    List(Arc<Type>),
    Object(Arc<[Field]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    /// A source field's name in the input, or an entity field's name in exports.
    pub alias: Option<String>,
    pub description: Option<String>,
    pub required: bool,
    /// How a source spells this date or number.
    pub format: Option<String>,
    /// Only for an entity's field.
    pub survivorship: Option<Survivorship>,
    /// Earlier names, oldest first, so that stored values follow a rename.
    pub was: Vec<String>,
}

impl Type {
    /// The types that are written as one word.
    pub const NAMED: [(&'static str, Type); 8] = [
        ("string", Type::String),
        ("int", Type::Int),
        ("double", Type::Double),
        ("decimal", Type::Decimal),
        ("boolean", Type::Boolean),
        ("date", Type::Date),
        ("datetime", Type::DateTime),
        ("json", Type::Json),
    ];

    pub fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Double | Self::Decimal)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Date | Self::DateTime)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Json | Self::List(_) | Self::Object(_))
    }

    /// The type that is left when all list levels are taken off.
    pub fn innermost(&self) -> &Type {
        match self {
            Self::List(item) => item.innermost(),
            other => other,
        }
    }

    /// The fields of an object, or of the objects in a list.
    pub fn fields(&self) -> &[Field] {
        match self.innermost() {
            Self::Object(fields) => fields,
            _ => &[],
        }
    }

    /// The same type, with other fields where [`Type::fields`] finds them.
    pub fn with_fields(&self, fields: Vec<Field>) -> Self {
        match self {
            Self::List(item) => Self::list(item.with_fields(fields)),
            Self::Object(_) => Self::Object(fields.into()),
            other => other.clone(),
        }
    }

    /// The type without the aliases, descriptions and other notes on its fields.
    pub fn bare(&self) -> Self {
        self.with_fields(self.fields().iter().map(|f| Field::new(&f.name, f.ty.bare())).collect())
    }

    /// The type that values of both types are compared or mixed in.
    pub fn common(&self, other: &Self) -> Option<Self> {
        use Type::*;
        Some(match (self, other) {
            (a, b) if a == b => a.clone(),
            (Null, ty) | (ty, Null) => ty.clone(),
            (Double, ty) | (ty, Double) if ty.is_number() => Double,
            (Int, Decimal) | (Decimal, Int) => Decimal,
            (Date, DateTime) | (DateTime, Date) => DateTime,
            (List(a), List(b)) => Self::list(a.common(b)?),
            (Object(_), Object(_)) if self.bare() == other.bare() => self.clone(),
            (Json, ty) | (ty, Json) => ty.clone(),
            _ => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(item) => write!(f, "[{item}]"),
            Self::Object(_) => f.write_str("object"),
            _ => {
                let named = Self::NAMED.into_iter().find(|(_, ty)| ty == self);
                f.write_str(named.map_or("null", |(name, _)| name))
            }
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut text, mut depth) = (text.trim(), 0);
        while let Some(item) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (text, depth) = (item.trim(), depth + 1);
        }
        if depth > limits::NESTING {
            return Err(format!("lists nest at most {} deep", limits::NESTING));
        }
        let names = Self::NAMED.map(|(name, _)| name);
        match Self::NAMED.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some((_, ty)) => Ok((0..depth).fold(ty, |item, _| Self::list(item))),
            None if words::nearest(text, names).is_some() => Err(words::no_such("type", text, names)),
            None => Err(format!("no such type `{text}`; the types are {}", names.join(", "))),
        }
    }
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            alias: None,
            description: None,
            required: false,
            format: None,
            survivorship: None,
            was: Vec::new(),
        }
    }

    /// The name that the field goes by outside braid.
    pub fn label(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }

    /// Every name that its column could have, the likeliest first.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        [self.label(), &self.name].into_iter().chain(self.was.iter().rev().map(String::as_str))
    }

    /// The position of the field called `name`, or a message with the nearest one.
    pub fn position(fields: &[Field], name: &str) -> Result<usize, String> {
        fields.iter().position(|field| field.name == name).ok_or_else(|| {
            match fields.iter().find(|field| field.alias.as_deref() == Some(name)) {
                Some(field) => format!("`{name}` is an alias; the field is `{}`", field.name),
                None => match fields.iter().find(|field| matches!(&field.ty, Type::Object(members) if members.iter().any(|member| member.name == name))) {
                    Some(outer) => format!("no such field `{name}`; did you mean `{}.{name}`?", outer.name),
                    None => words::no_such("field", name, fields.iter().map(|f| f.name.as_str())),
                },
            }
        })
    }
}
