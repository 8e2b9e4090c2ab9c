//! The one error type: what failed, why, and what to do next.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The request itself is wrong.
    Usage,
    /// A definition is invalid, unfinished or missing.
    Definition,
    /// A file or a system cannot be read or written.
    Input,
    /// A file is not in the encoding that it was read with.
    Encoding,
    /// A system doesn't answer, which says nothing about any one file.
    Unavailable,
    /// Another process is running the collection.
    Busy,
    /// A stream is another than the one of its name that was read before.
    Replaced,
    Store,
    /// The change would drop stored data, and was not forced.
    DataLoss,
    /// Someone else changed the same definition first.
    Conflict,
    Cancelled,
    /// Whoever read our output has gone.
    ClosedPipe,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub cause: Option<String>,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None, hint: None }
    }

    pub fn definition(message: impl Into<String>) -> Self {
        Self::new(Kind::Definition, message)
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message)
    }

    pub fn io(message: impl Into<String>, cause: &io::Error) -> Self {
        let closed = cause.kind() == io::ErrorKind::BrokenPipe;
        Self::new(if closed { Kind::ClosedPipe } else { Kind::Input }, message).caused_by(cause)
    }

    pub fn cancelled() -> Self {
        Self::new(Kind::Cancelled, "cancelled")
    }

    pub fn caused_by(self, cause: impl fmt::Display) -> Self {
        Self { cause: Some(cause.to_string()), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts this error behind a wider one, as its cause.
    pub fn within(self, message: impl Into<String>) -> Self {
        Self { cause: Some(self.reason()), message: message.into(), ..self }
    }

    fn reason(&self) -> String {
        match &self.cause {
            Some(cause) => format!("{}: {cause}", self.message),
            None => self.message.clone(),
        }
    }
}

/// All three parts on one line, for a status line or a run's history.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason())?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Error {}
