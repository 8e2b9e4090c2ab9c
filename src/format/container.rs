//! Takes a file out of whatever it is packed in: gzip, zstd, zip or a workbook.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use zip::ZipArchive;

use super::{Options, workbook};
use crate::data::{Error, Result, limits, words};

/// More than this many wrappings around one file is a trick, and no habit of anyone's.
const LAYERS: usize = 4;
/// Small files can pack tighter than the limit, and are harmless.
const FREE_BYTES: u64 = 16 << 20;

pub type Input = Box<dyn Read + Send>;

pub struct Unpacked {
    pub input: Input,
    /// The name of what is inside.
    pub name: String,
    /// For a workbook, whose `input` is CSV: the sheet, and how many sheets it has.
    pub sheet: Option<(String, usize)>,
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::input("reading stopped").caused_by(cause)
}

pub fn unpack(input: Input, name: &str, options: &Options) -> Result<Unpacked> {
    let packed = Arc::new(AtomicU64::new(0));
    let (mut input, mut name): (Input, _) = (Box::new(Counted(input, packed.clone())), name.to_owned());
    let bounded = |input: Input| -> Input { Box::new(Bounded { input, given: 0, packed: packed.clone() }) };
    for _ in 0..LAYERS {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic).map_err(unreadable)?;
        input = Box::new(io::Cursor::new(magic.clone()).chain(input));
        let inner_name = name.rsplit_once('.').map_or(name.as_str(), |(inner, _)| inner).to_owned();
        (input, name) = match magic.as_slice() {
            [0x1f, 0x8b, ..] => (bounded(Box::new(flate2::read::MultiGzDecoder::new(input))), inner_name),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                (bounded(Box::new(zstd::Decoder::new(input).map_err(unreadable)?)), inner_name)
            }
            [0xd0, 0xcf, 0x11, 0xe0] => return workbook::as_csv(spool(input)?, workbook::Kind::Xls, options),
            b"PK\x03\x04" | b"PK\x05\x06" => {
                let mut archive = ZipArchive::new(BufReader::new(spool(input)?)).map_err(unreadable)?;
                let size = archive.decompressed_size().unwrap_or(0);
                check_expansion(size.try_into().unwrap_or(u64::MAX), &packed).map_err(unreadable)?;
                if let Some(kind) = workbook::Kind::of_zip(|name| archive.index_for_name(name).is_some()) {
                    return workbook::as_csv(archive.into_inner().into_inner(), kind, options);
                }
                let member = only_member(&archive, options)?;
                let content = archive.by_name(&member).map_err(unreadable)?;
                (
                    Box::new(spool(Bounded { input: content, given: 0, packed: packed.clone() })?) as Input,
                    member,
                )
            }
            _ => return Ok(Unpacked { input, name, sheet: None }),
        };
    }
    Err(Error::input(format!("the file is packed {LAYERS} times or more")))
}

/// A zip's table of contents is at its end, so it has to be somewhere that can be read in any order.
fn spool(mut input: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile().map_err(unreadable)?;
    io::copy(&mut BufReader::with_capacity(256 << 10, &mut input), &mut file)
        .and_then(|_| file.rewind())
        .map_err(unreadable)?;
    Ok(file)
}

fn only_member(archive: &ZipArchive<impl Read + Seek>, options: &Options) -> Result<String> {
    let is_data = |path: &str| {
        !path.ends_with('/')
            && !path.split('/').any(|part| part == "__MACOSX" || (part.starts_with('.') && part.len() > 1))
    };
    let members: Vec<String> =
        archive.file_names().flatten().filter(|path| is_data(path)).map(String::from).collect();
    let wanted = |path: &&String| {
        options.member.as_ref().is_none_or(|glob| {
            glob.is_match(path) || path.rsplit('/').next().is_some_and(|name| glob.is_match(name))
        })
    };
    match members.iter().filter(wanted).collect::<Vec<_>>().as_slice() {
        [only] => Ok((*only).clone()),
        _ if members.is_empty() => Err(Error::input("the archive holds no file")),
        _ => Err(Error::input(format!("the archive holds {}", words::some_of(&members)))
            .hint("set the collection's `member` to just one of them")),
    }
}

fn check_expansion(bytes: u64, packed: &AtomicU64) -> io::Result<()> {
    let most = FREE_BYTES.max(packed.load(Ordering::Relaxed).saturating_mul(limits::EXPANSION));
    let refusal = || {
        io::Error::other(format!("the archive expands more than {} times", words::grouped(limits::EXPANSION)))
    };
    (bytes <= most).then_some(()).ok_or_else(refusal)
}

/// Counts the bytes of the file as it is stored.
struct Counted(Input, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|length| _ = self.1.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

/// Fails once it has given too much for the bytes that were read.
struct Bounded<R> {
    input: R,
    given: u64,
    packed: Arc<AtomicU64>,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(into)?;
        self.given += length as u64;
        check_expansion(self.given, &self.packed).map(|()| length)
    }
}
