//! Standard output that never makes its writer wait, and messages.

use std::{
    fs::File,
    io::{self, Read, Write},
    thread::{self, JoinHandle},
};

use crossbeam_channel::{Sender, unbounded};

use crate::data::{
    Error, Result,
    words::{inert_json, printable},
};

const PIECE_BYTES: usize = 64 << 10;
/// How many pieces may wait in memory for a slow reader, before the rest waits in a file.
const PIECES_IN_MEMORY: usize = 8;

/// One labelled message on standard error.
pub fn tell(label: &str, message: &str) {
    let mut labels = std::iter::once(format!("{label}:"));
    for line in message.lines() {
        let _ = writeln!(io::stderr(), "{:>6} {}", labels.next().unwrap_or_default(), printable(line));
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::io("cannot write the output", &cause)
}

enum Piece {
    Bytes(Vec<u8>),
    /// A handle for reading the spool, and then how much more there is in it.
    Spool(File),
    Spooled(u64),
}

/// A query holds the store as it was, which keeps other processes from reusing space. So what a
/// pager hasn't taken yet waits here, and the query finishes.
pub struct Output {
    pub json: bool,
    pending: Vec<u8>,
    copier: Option<(Sender<Piece>, JoinHandle<io::Result<()>>)>,
    spool: Option<File>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, pending: Vec::new(), copier: None, spool: None }
    }

    pub fn text(&mut self, text: &str) -> Result<()> {
        self.write_all(if self.json { inert_json(text) } else { text.into() }.as_bytes()).map_err(unwritable)
    }

    pub fn line(&mut self, line: &str) -> Result<()> {
        self.text(&format!("{}\n", printable(line)))
    }

    /// One line of a report, in whichever form was asked for.
    pub fn report(&mut self, object: serde_json::Value, line: &str) -> Result<()> {
        if self.json { self.text(&format!("{object}\n")) } else { self.line(line) }
    }

    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        let copied = self.copier.map(|(pieces, copier)| (drop(pieces), copier.join().unwrap_or(Ok(()))).1);
        copied.unwrap_or(Ok(())).and(flushed).map_err(unwritable)
    }

    fn hand_over(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let (pieces, _) = self.copier.get_or_insert_with(|| {
            let (pieces, queued) = unbounded();
            (pieces, thread::spawn(move || copy(queued)))
        });
        // The copier only stops early when it cannot write, and `finish` then has the real cause.
        let send = |piece| pieces.send(piece).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
        if pieces.len() < PIECES_IN_MEMORY {
            return send(Piece::Bytes(bytes));
        }
        let spool = match &mut self.spool {
            Some(spool) => spool,
            unopened => {
                let file = tempfile::NamedTempFile::new()?;
                send(Piece::Spool(file.reopen()?))?;
                unopened.insert(file.into_file())
            }
        };
        spool.write_all(&bytes).and_then(|()| send(Piece::Spooled(bytes.len() as u64)))
    }
}

fn copy(pieces: impl IntoIterator<Item = Piece>) -> io::Result<()> {
    let (mut out, mut spool) = (io::stdout().lock(), None);
    for piece in pieces {
        match (piece, &mut spool) {
            (Piece::Bytes(bytes), _) => out.write_all(&bytes)?,
            (Piece::Spool(file), _) => spool = Some(file),
            (Piece::Spooled(length), spool) => spool
                .iter()
                .try_for_each(|file: &File| io::copy(&mut file.take(length), &mut out).map(drop))?,
        }
        out.flush()?;
    }
    Ok(())
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= PIECE_BYTES {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = std::mem::take(&mut self.pending);
        if bytes.is_empty() { Ok(()) } else { self.hand_over(bytes) }
    }
}
