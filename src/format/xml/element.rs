//! One record of an XML file, as a tree.

use std::borrow::Cow;

use indexmap::IndexMap;
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

use crate::data::{Field, Type, json, limits};

/// The field for the text of an element that also has attributes or children.
pub const TEXT: &str = "value";

#[derive(Clone, Default)]
pub struct Element<'a> {
    /// Without its namespace's prefix.
    pub name: String,
    pub text: Cow<'a, str>,
    /// Its attributes, and then the elements within it.
    pub children: Vec<Element<'a>>,
    /// Where it stands within its parent's text. An attribute stands nowhere.
    at: Option<usize>,
}

pub fn too_deep() -> String {
    format!("the XML nests more than {} deep", limits::NESTING)
}

fn invalid(cause: impl std::fmt::Display) -> String {
    format!("invalid XML: {cause}")
}

impl<'a> Element<'a> {
    pub fn parse(xml: &'a str) -> Result<Self, String> {
        let (root, outcome) = Self::parse_start(xml);
        outcome.map(|()| root)
    }

    /// The first element, as far as it can be read.
    pub fn parse_start(xml: &'a str) -> (Self, Result<(), String>) {
        let mut open = vec![Self::default()];
        let outcome = Self::read(xml, &mut open);
        let nest = |inner: Self, mut outer: Self| {
            outer.children.push(inner);
            outer
        };
        let document = open.into_iter().rev().reduce(nest).unwrap_or_default();
        (document.children.into_iter().next().unwrap_or_default(), outcome)
    }

    fn read(xml: &'a str, open: &mut Vec<Self>) -> Result<(), String> {
        let mut reader = Reader::from_str(xml);
        (reader.config_mut().expand_empty_elements, reader.config_mut().allow_dangling_amp) = (true, true);
        loop {
            let text = match reader.read_event().map_err(invalid)? {
                Event::Start(_) if open.len() > limits::NESTING => return Err(too_deep()),
                Event::Start(tag) => {
                    let at = open.last().map(|parent| parent.text.len());
                    open.push(Self { at, ..Self::opened(&tag)? });
                    continue;
                }
                Event::End(_) => {
                    let closed = open.pop();
                    open.last_mut()
                        .into_iter()
                        .zip(closed)
                        .for_each(|(parent, closed)| parent.children.push(closed.settled()));
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                // Entities that a document declares are never expanded, since they can name files or grow without end.
                Event::GeneralRef(name) => match name.resolve_char_ref().map_err(invalid)? {
                    Some(character) => character.to_string().into(),
                    None => resolve_predefined_entity(&name)
                        .ok_or_else(|| invalid(format!("`&{};` is not one of XML's own entities", &*name)))?
                        .into(),
                },
                Event::Eof => return Ok(()),
                _ => continue,
            };
            match open.last_mut() {
                Some(element) if element.text.is_empty() => element.text = text,
                Some(element) => element.text.to_mut().push_str(&text),
                None => {}
            }
        }
    }

    fn opened(tag: &BytesStart<'_>) -> Result<Self, String> {
        let mut element = Self { name: tag.local_name().as_ref().into(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(invalid)?;
            if attribute.key.as_namespace_binding().is_none() && !attribute.key.as_ref().starts_with("xsi:") {
                let text =
                    attribute.normalized_value(XmlVersion::Implicit1_0).map_err(invalid)?.into_owned().into();
                element.children.push(Self {
                    name: attribute.key.local_name().as_ref().into(),
                    text,
                    ..Self::default()
                });
            }
        }
        // Database dumps write each column as `<field name="…">`.
        if let (true, Some(at)) =
            (element.name == "field", element.children.iter().position(|child| child.name == "name"))
        {
            element.name = element.children.remove(at).text.into();
        }
        Ok(element)
    }

    /// Text beside attributes or children becomes one more child.
    fn settled(mut self) -> Self {
        if !self.is_leaf() && !self.text.trim().is_empty() {
            // In prose with markup, the words within the markup are part of the text.
            for child in self.children.iter().rev() {
                child.at.into_iter().for_each(|at| self.text.to_mut().insert_str(at, &child.text));
            }
            self.children.push(Self { name: TEXT.into(), text: self.text.clone(), ..Self::default() });
        }
        self
    }

    /// A child element, and no attribute, that holds just a value.
    pub fn is_value(&self) -> bool {
        self.at.is_some() && self.is_leaf() && !self.text.trim().is_empty()
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// The children by name.
    pub fn members(&self) -> IndexMap<&str, Vec<&Self>> {
        let mut members = IndexMap::<_, Vec<_>>::with_capacity(self.children.len());
        self.children.iter().for_each(|child| members.entry(child.name.as_str()).or_default().push(child));
        members
    }

    /// The record as JSON. XML doesn't say what is a list, so `fields` do. `reader` is theirs.
    pub fn as_json(&self, fields: &[Field], reader: &json::Reader) -> Result<String, String> {
        let mut out = String::new();
        self.print_members(fields, reader, &mut out).map(|()| out)
    }

    fn print_members(&self, fields: &[Field], reader: &json::Reader, out: &mut String) -> Result<(), String> {
        let mut members = self.members();
        if self.is_leaf() && !self.text.trim().is_empty() {
            members.insert(TEXT, vec![self]);
        }
        let mut outcome = Ok(());
        json::print_all(out, ['{', '}'], members, |(name, group), out| {
            json::print_string(name, out);
            out.push(':');
            let (ty, reader) = reader.member(name).map_or((&Type::Json, reader), |(at, reader)| {
                (fields.get(at).map_or(&Type::Json, |field| &field.ty), reader)
            });
            let mut print = |element: &Self, ty: &Type, out: &mut String| {
                outcome = outcome.clone().and(element.print(ty, reader, out))
            };
            match (group.as_slice(), ty) {
                ([only], _) if !matches!(ty, Type::List(_)) || only.is_empty() => print(only, ty, out),
                (_, Type::List(item)) => {
                    json::print_all(out, ['[', ']'], group, |element, out| print(element, item, out))
                }
                (_, Type::Json) => {
                    json::print_all(out, ['[', ']'], group, |element, out| print(element, ty, out))
                }
                _ => {
                    outcome =
                        Err(format!("`{name}` is there {} times, and its field is not a list", group.len()))
                }
            }
        });
        outcome
    }

    fn is_empty(&self) -> bool {
        self.is_leaf() && self.text.trim().is_empty()
    }

    fn print(&self, ty: &Type, reader: &json::Reader, out: &mut String) -> Result<(), String> {
        match ty {
            _ if self.is_empty() => out.push_str("null"),
            Type::Object(fields) => return self.print_members(fields, reader, out),
            Type::Json if !self.is_leaf() => return self.print_members(&[], reader, out),
            _ if self.children.iter().any(|child| child.name != TEXT) && self.text.trim().is_empty() => {
                return Err(format!("`{}` has parts, and its field is a {ty}", self.name));
            }
            _ => json::print_string(&self.text, out),
        }
        Ok(())
    }
}
