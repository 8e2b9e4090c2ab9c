//! Takes a file out of gzip, zstd or zip, and tells by its first bytes what it is.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;

use super::{
    Options,
    source::{Content, Input, Source, piped, unreadable},
    workbook,
};
use crate::data::{Error, Result, limits, words};

/// More than this many wrappings around one file is a trick, and no habit of anyone's.
const LAYERS: usize = 4;
/// Small files can pack tighter than the limit, and are harmless.
const FREE_BYTES: u64 = 16 << 20;

/// Starting a thread takes longer than unpacking a file under this size.
const PIPED_BYTES: u64 = 64 << 10;

pub enum Unpacked {
    /// With the name of what was inside.
    Text(Input, String),
    Workbook(Box<dyn Content>, workbook::Kind),
    Parquet(Box<dyn Content>),
    Avro(Input),
}

fn damaged(cause: zip::result::ZipError) -> Error {
    Error::input("the zip cannot be read").caused_by(cause)
}

pub fn unpack(mut content: Box<dyn Content>, name: &str, options: &Options) -> Result<Unpacked> {
    let size = content
        .seek(SeekFrom::End(0))
        .and_then(|size| content.rewind().map(|()| size))
        .map_err(unreadable)?;
    let most = FREE_BYTES.max(size.saturating_mul(limits::EXPANSION));
    let unpacking = |input: Input| {
        let mut input = Bounded { input, left: most };
        if size < PIPED_BYTES {
            Ok(Box::new(input) as Input)
        } else {
            piped(move |out| io::copy(&mut input, out).map(drop).map_err(unreadable))
        }
    };
    let (mut source, mut name) = (Source::Stored(content), name.to_owned());
    for _ in 0..LAYERS {
        let inner_name = name.rsplit_once('.').map_or(name.as_str(), |(inner, _)| inner).to_owned();
        let (input, inner_name) = match source.magic().map_err(unreadable)?.as_slice() {
            [0x1f, 0x8b, ..] => {
                (unpacking(Box::new(flate2::read::MultiGzDecoder::new(source.in_order())))?, inner_name)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (unpacking(Box::new(zstd::Decoder::new(source.in_order()).map_err(unreadable)?))?, inner_name)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Ok(Unpacked::Workbook(source.in_any_order()?, workbook::Kind::Xls));
            }
            // The byte after the name starts a page or the footer, and a header such as `PAR1,PAR2` has text there.
            [b'P', b'A', b'R', b'1', next] if !next.is_ascii_graphic() && !next.is_ascii_whitespace() => {
                return Ok(Unpacked::Parquet(source.in_any_order()?));
            }
            [b'O', b'b', b'j', 1, ..] => return Ok(Unpacked::Avro(source.in_order())),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                let mut archive = ZipArchive::new(BufReader::new(source.in_any_order()?)).map_err(damaged)?;
                if archive.decompressed_size().is_some_and(|size| size > most.into()) {
                    return Err(too_large());
                }
                if let Some(kind) = workbook::Kind::of_zip(|name| archive.index_for_name(name).is_some()) {
                    return Ok(Unpacked::Workbook(archive.into_inner().into_inner(), kind));
                }
                let member = only_member(&archive, options)?;
                let name = member.clone();
                let copy = move |out: &mut dyn io::Write| {
                    let input = archive.by_name(&name).map_err(damaged)?;
                    io::copy(&mut Bounded { input, left: most }, out).map(drop).map_err(unreadable)
                };
                (piped(copy)?, member)
            }
            _ => return Ok(Unpacked::Text(source.in_order(), name)),
        };
        (source, name) = (Source::Streamed(input), inner_name);
    }
    Err(Error::input(format!("the file is packed {LAYERS} times or more")))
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

fn too_large() -> Error {
    Error::input(format!("the archive expands more than {} times", words::grouped(limits::EXPANSION)))
}

/// Fails once it has given too much.
struct Bounded<R> {
    input: R,
    left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(into)?;
        self.left = self.left.checked_sub(length as u64).ok_or_else(|| io::Error::other(too_large()))?;
        Ok(length)
    }
}
