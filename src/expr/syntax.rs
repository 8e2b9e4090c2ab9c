//! Text to a tree. The tokens also serve completion and renaming.

use std::ops::Range;

use super::Mistake;
use crate::{data::limits, model::names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    Name(String),
    /// A name in backticks, which is never a function or a keyword.
    Quoted(String),
    Text(String),
    Number(String),
    Symbol(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub span: Range<usize>,
    pub shape: Shape,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    Field(String),
    Member(Box<Tree>, Name),
    Index(Box<[Tree; 2]>),
    Call(Name, Vec<Tree>),
    Prefix(&'static str, Box<Tree>),
    Infix(&'static str, Box<[Tree; 2]>),
    Choice(Box<[Tree; 3]>),
    List(Vec<Tree>),
    Object(Vec<(Name, Tree)>),
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Range<usize>,
}

impl Tree {
    fn new(span: Range<usize>, shape: Shape) -> Result<Self, Mistake> {
        let mut tree = Self { span, shape, depth: 0 };
        tree.depth = tree.children().iter().map(|child| child.depth + 1).max().unwrap_or(0);
        if tree.depth > limits::NESTING { Err(too_deep(tree.span)) } else { Ok(tree) }
    }

    pub fn children(&self) -> Vec<&Tree> {
        match &self.shape {
            Shape::Member(inner, _) | Shape::Prefix(_, inner) => vec![inner],
            Shape::Index(pair) | Shape::Infix(_, pair) => pair.iter().collect(),
            Shape::Choice(three) => three.iter().collect(),
            Shape::Call(_, items) | Shape::List(items) => items.iter().collect(),
            Shape::Object(members) => members.iter().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }
}

fn too_deep(span: Range<usize>) -> Mistake {
    Mistake::new(span, format!("an expression nests at most {} deep", limits::NESTING))
}

/// A field's name as an expression has to write it.
pub fn reference(name: &str) -> String {
    if names::is_identifier(name) { name.into() } else { format!("`{name}`") }
}

const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", "(", ")", "[", "]",
    "{", "}", ",", ".",
];

fn tokens(text: &str) -> Result<Vec<(Token, Range<usize>)>, Mistake> {
    let mut tokens = Vec::new();
    let mut at = 0;
    loop {
        at = text.len() - text[at..].trim_start().len();
        let rest = &text[at..];
        let Some(first) = rest.chars().next() else { break };
        let (token, length) = if matches!(first, '\'' | '"' | '`') {
            let unclosed = || Mistake::new(at..text.len(), format!("the {first} is never closed"));
            let (inner, length) = quoted(rest, first).ok_or_else(unclosed)?;
            (if first == '`' { Token::Quoted(inner) } else { Token::Text(inner) }, length)
        } else if first.is_ascii_digit() {
            let length = number_length(rest.as_bytes());
            (Token::Number(rest[..length].into()), length)
        } else if first.is_alphabetic() || first == '_' {
            let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            (Token::Name(rest[..length].into()), length)
        } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else {
            let message = match first {
                '=' | '&' | '|' => format!("write `{first}{first}`"),
                '‘' | '’' | '“' | '”' => "write text in straight quotes: 'like this'".into(),
                _ => format!("unexpected `{first}`"),
            };
            return Err(Mistake::new(at..at + first.len_utf8(), message));
        };
        tokens.push((token, at..at + length));
        at += length;
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}

/// A backslash before anything else stays, so that `'\d+'` is the pattern that it looks like.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut inner = String::new();
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (at, c) if c == quote => return Some((inner, at + 1)),
            (_, '\\') if quote != '`' => match chars.next()?.1 {
                'n' => inner.push('\n'),
                'r' => inner.push('\r'),
                't' => inner.push('\t'),
                c @ ('\\' | '\'' | '"') => inner.push(c),
                c => inner.extend(['\\', c]),
            },
            (_, c) => inner.push(c),
        }
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(0);
    if let [b'.', b'0'..=b'9', ..] = bytes[end..] {
        end = digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

pub fn parse(text: &str) -> Result<Tree, Mistake> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0 };
    let tree = parser.expression()?;
    match parser.take() {
        (Token::End, _) => Ok(tree),
        (Token::Name(word), span) if word.eq_ignore_ascii_case("and") => {
            Err(Mistake::new(span, "write `&&`"))
        }
        (Token::Name(word), span) if word.eq_ignore_ascii_case("or") => Err(Mistake::new(span, "write `||`")),
        (_, span) => Err(Mistake::new(span, "expected an operator, or the end")),
    }
}

struct Parser {
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    depth: usize,
}

/// From the loosest binding to the tightest.
const INFIX: [&[&str]; 6] =
    [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

impl Parser {
    fn take(&mut self) -> (Token, Range<usize>) {
        let token = self.tokens[self.next].clone();
        self.next += usize::from(token.0 != Token::End);
        token
    }

    fn symbol(&mut self, among: &[&str]) -> Option<&'static str> {
        let Token::Symbol(symbol) = self.tokens[self.next].0 else { return None };
        among.contains(&symbol).then(|| self.next += 1)?;
        Some(symbol)
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Mistake> {
        let missing = Mistake::new(self.tokens[self.next].1.clone(), format!("expected `{symbol}`"));
        self.symbol(&[symbol]).map(drop).ok_or(missing)
    }

    /// A tree that starts at `start` and ends with the last token taken.
    fn since(&self, start: usize, shape: Shape) -> Result<Tree, Mistake> {
        Tree::new(start..self.tokens[self.next.saturating_sub(1)].1.end, shape)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Tree, Mistake>) -> Result<Tree, Mistake> {
        if self.depth > limits::NESTING {
            return Err(too_deep(self.tokens[self.next].1.clone()));
        }
        self.depth += 1;
        let tree = parse(self);
        self.depth -= 1;
        tree
    }

    fn expression(&mut self) -> Result<Tree, Mistake> {
        self.nested(|parser| {
            let condition = parser.infix(0)?;
            if parser.symbol(&["?"]).is_none() {
                return Ok(condition);
            }
            let then = parser.expression()?;
            parser.expect(":")?;
            let otherwise = parser.expression()?;
            parser.since(condition.span.start, Shape::Choice(Box::new([condition, then, otherwise])))
        })
    }

    fn infix(&mut self, level: usize) -> Result<Tree, Mistake> {
        let mut left = self.prefix()?;
        while let Some((tighter, operator)) =
            (level..INFIX.len()).find_map(|at| Some((at + 1, self.symbol(INFIX[at])?)))
        {
            let right = self.infix(tighter)?;
            left = self.since(left.span.start, Shape::Infix(operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn prefix(&mut self) -> Result<Tree, Mistake> {
        let start = self.tokens[self.next].1.start;
        if let Some(operator) = self.symbol(&["!", "-"]) {
            let operand = self.nested(Self::prefix)?;
            return match operand.shape {
                Shape::Number(digits) if operator == "-" && !digits.starts_with('-') => {
                    self.since(start, Shape::Number(format!("-{digits}")))
                }
                _ => self.since(start, Shape::Prefix(operator, Box::new(operand))),
            };
        }
        let mut tree = self.atom()?;
        while let Some(opening) = self.symbol(&[".", "["]) {
            let shape = if opening == "." {
                let name = self.name()?;
                if self.symbol(&["("]).is_some() {
                    return Err(Mistake::new(
                        name.span,
                        format!("write `{}(value)`; functions come first", name.text),
                    ));
                }
                Shape::Member(Box::new(tree), name)
            } else {
                let index = self.expression()?;
                self.expect("]")?;
                Shape::Index(Box::new([tree, index]))
            };
            tree = self.since(start, shape)?;
        }
        Ok(tree)
    }

    fn name(&mut self) -> Result<Name, Mistake> {
        match self.take() {
            (Token::Name(text) | Token::Quoted(text), span) => Ok(Name { text, span }),
            (_, span) => Err(Mistake::new(span, "expected a field's name")),
        }
    }

    fn atom(&mut self) -> Result<Tree, Mistake> {
        let (token, span) = self.take();
        let start = span.start;
        let shape = match token {
            Token::Number(digits) => Shape::Number(digits),
            Token::Text(text) => Shape::Text(text),
            Token::Name(word) if word == "null" => Shape::Null,
            Token::Name(word) if word == "true" || word == "false" => Shape::Boolean(word == "true"),
            Token::Name(text) if self.symbol(&["("]).is_some() => {
                Shape::Call(Name { text, span }, self.items(")", Self::expression)?)
            }
            Token::Name(name) | Token::Quoted(name) => Shape::Field(name),
            Token::Symbol("[") => Shape::List(self.items("]", Self::expression)?),
            Token::Symbol("{") => Shape::Object(self.items("}", |parser| {
                let name = parser.name()?;
                parser.expect(":")?;
                Ok((name, parser.expression()?))
            })?),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol(_) | Token::End => {
                return Err(Mistake::new(span, "expected a field, a value or a function"));
            }
        };
        self.since(start, shape)
    }

    fn items<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T, Mistake>,
    ) -> Result<Vec<T>, Mistake> {
        let mut items = Vec::new();
        while self.symbol(&[close]).is_none() {
            items.push(item(self)?);
            if self.symbol(&[","]).is_none() {
                return self.expect(close).map(|()| items);
            }
        }
        Ok(items)
    }
}

/// Where an expression names fields: each one's path from the row, and the span of its last name.
pub fn references(tree: &Tree, found: &mut Vec<(Vec<String>, Range<usize>)>) -> Option<Vec<String>> {
    let (path, span) = match &tree.shape {
        Shape::Field(name) => (vec![name.clone()], &tree.span),
        Shape::Member(object, name) => {
            ([references(object, found)?, vec![name.text.clone()]].concat(), &name.span)
        }
        Shape::Index(pair) => {
            references(&pair[1], found);
            return references(&pair[0], found);
        }
        _ => {
            tree.children().into_iter().for_each(|child| drop(references(child, found)));
            return None;
        }
    };
    found.push((path.clone(), span.clone()));
    Some(path)
}
