//! Where a file's bytes come from: the stored file itself, or whatever unpacks it.

use std::{
    io::{self, BufReader, BufWriter, Cursor, Read, Seek, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::{
    data::{Error, Result},
    parallel::STACK_BYTES,
};

const PIECE_BYTES: usize = 128 << 10;

/// A file that can be read in any order.
pub trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

pub type Input = Box<dyn Read + Send>;

pub enum Source {
    Stored(Box<dyn Content>),
    Streamed(Input),
}

pub fn unreadable(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::input("reading stopped").caused_by(cause))
}

/// A damaged file can make a library's reader panic, and that must fail only this file.
pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(Error::input("the file is damaged")))
}

impl Source {
    /// The first bytes, which will be read again.
    pub fn magic(&mut self) -> io::Result<Vec<u8>> {
        let mut magic = Vec::new();
        match self {
            Self::Stored(content) => {
                content.take(5).read_to_end(&mut magic).and_then(|_| content.rewind())?
            }
            Self::Streamed(input) => {
                input.take(5).read_to_end(&mut magic)?;
                *input = Box::new(
                    Cursor::new(magic.clone()).chain(std::mem::replace(input, Box::new(io::empty()))),
                );
            }
        }
        Ok(magic)
    }

    pub fn in_order(self) -> Input {
        match self {
            Self::Stored(content) => content,
            Self::Streamed(input) => input,
        }
    }

    /// For formats whose table of contents is at their end. A stream goes into a temporary file.
    pub fn in_any_order(self) -> Result<Box<dyn Content>> {
        let input = match self {
            Self::Stored(content) => return Ok(content),
            Self::Streamed(input) => input,
        };
        let mut file = tempfile::tempfile().map_err(unreadable)?;
        io::copy(&mut BufReader::with_capacity(PIECE_BYTES, input), &mut file)
            .and_then(|_| file.rewind())
            .map_err(unreadable)?;
        Ok(Box::new(file))
    }
}

/// What `produce` writes on a thread of its own, a little ahead of whoever reads it.
pub fn piped(produce: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static) -> Result<Input> {
    let (sender, pieces) = bounded(8);
    let pump = move || {
        let mut out = BufWriter::with_capacity(PIECE_BYTES, Pump(sender.clone()));
        let outcome = guarded(|| produce(&mut out));
        // An empty piece marks the end, so that a file is never taken for whole by mistake.
        let _ = out.flush().map(|()| sender.send(outcome.map(|()| Vec::new())));
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(pump).map_err(unreadable)?;
    Ok(Box::new(Pipe { pieces: Some(pieces), piece: Cursor::default() }))
}

struct Pump(Sender<Result<Vec<u8>>>);

impl Write for Pump {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Pipe {
    /// None once the end has come.
    pieces: Option<Receiver<Result<Vec<u8>>>>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Pipe {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64
            && let Some(pieces) = &self.pieces
        {
            let piece = pieces.recv().map_err(io::Error::other)?.map_err(io::Error::other)?;
            self.pieces.take_if(|_| piece.is_empty());
            self.piece = Cursor::new(piece);
        }
        self.piece.read(into)
    }
}
