//! A segment: an immutable run of contributions, sorted by id, in compressed blocks.
//!
//! It is three streams of bytes. Ids are apart from values, so that counting and finding records
//! decodes no values, and an index gives each block's first and last id.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use super::codec::Effort;
use super::{
    codec::{Cursor, Packer},
    database::damaged,
};
use crate::data::{Column, Field, Pick, Result, Texts, Type, Value};

/// The numbers of the columns that say where a contribution came from. A segment that lacks a
/// column has it absent throughout, so more can be added below [`FIRST_FIELD`] at any time.
pub const LOAD: u64 = 1;
pub const ROW: u64 = 2;
/// The line less the row, which is nearly always the same and so takes no room.
pub const LINE_OFFSET: u64 = 3;
/// Which of its run's chains of transforms it came through.
pub const ROUTE: u64 = 4;
pub const CREATED: u64 = 5;
pub const UPDATED: u64 = 6;
/// Present only where the contribution is a delete.
pub const DELETED: u64 = 7;
/// When a message was received. It stands in for its load's place and time.
pub const TIME: u64 = 8;
pub const PARTITION: u64 = 9;
/// A Kinesis message's sequence number. A Kafka message has its offset as its line.
pub const SEQUENCE: u64 = 10;
/// Present only where the contribution is a parent's roster: the lines that it has.
pub const ROSTER: u64 = 11;
/// For a record from a document: where each value stands, as JSON.
pub const EVIDENCE: u64 = 12;
pub const FIRST_FIELD: u64 = 32;

/// A read holds about one block of each segment in memory.
const BLOCK_BYTES: usize = 192 << 10;
const BLOCK_ROWS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Ids,
    Values,
    Index,
}

/// Wherever segments' bytes are kept.
pub trait Shelf: Send + Sync {
    fn read(&self, segment: u64, stream: Stream, range: Range<u64>) -> Result<Vec<u8>>;
}

/// Columns by number, with their types.
pub type Layout = Vec<(u64, Type)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Info {
    pub rows: u64,
    /// The length of each stream.
    pub bytes: [u64; 3],
    pub loads: BTreeSet<u64>,
    /// The first and the last time at which its messages were received, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<(i64, i64)>,
    #[serde(with = "stored_layout")]
    pub layout: Layout,
}

impl Info {
    pub fn size(&self) -> u64 {
        self.bytes.iter().sum()
    }

    pub fn has(&self, column: u64) -> bool {
        self.layout.iter().any(|(number, _)| *number == column)
    }
}

/// Rows to be written: their ids, and a column or nothing for each entry of a [`Layout`]. A column of
/// one cell holds for all of them.
pub struct Rows {
    pub ids: Arc<Column>,
    pub columns: Vec<Option<Arc<Column>>>,
}

impl Rows {
    pub fn bytes(&self) -> usize {
        self.columns.iter().flatten().chain([&self.ids]).map(|column| column.bytes()).sum()
    }
}

pub struct Block {
    pub rows: usize,
    ends: [String; 2],
    pub ids: Vec<u8>,
    pub values: Vec<u8>,
}

/// Columns to pick rows from, in the order of a [`Layout`].
pub struct Sources<'a> {
    pub ids: Vec<Option<&'a Column>>,
    pub columns: Vec<Vec<Option<&'a Column>>>,
}

impl<'a> Sources<'a> {
    pub fn of(batches: &'a [Rows], columns: impl IntoIterator<Item = usize>) -> Self {
        let column = |at: usize| batches.iter().map(|batch| batch.columns[at].as_deref()).collect();
        Self {
            ids: batches.iter().map(|batch| Some(&*batch.ids)).collect(),
            columns: columns.into_iter().map(column).collect(),
        }
    }

    /// Encodes the picked rows, which are in id order, in blocks of at most `most_rows`.
    pub fn encode(&self, layout: &Layout, picks: &[Pick], most_rows: usize, effort: Effort) -> Vec<Block> {
        self.encode_parts(layout, &[picks], most_rows, effort)
    }

    /// The same for several lists of picks, one after the other. No block spans two.
    pub fn encode_parts(
        &self,
        layout: &Layout,
        parts: &[&[Pick]],
        most_rows: usize,
        effort: Effort,
    ) -> Vec<Block> {
        let total = |measure: fn(&Column) -> usize, columns: &[Option<&Column>]| {
            columns.iter().flatten().map(|c| measure(c)).sum::<usize>()
        };
        let bytes = self
            .columns
            .iter()
            .chain([&self.ids])
            .map(|columns| total(Column::bytes, columns))
            .sum::<usize>();
        let rows =
            (BLOCK_BYTES * total(Column::len, &self.ids) / bytes.max(1)).clamp(1, BLOCK_ROWS).min(most_rows);
        // Blocks that started at the same ids in every segment would all be needed at once.
        let first = |picks: &[Pick]| match picks.len() > 4 * rows {
            true => 1 + xxh3_64(&(bytes + picks[0].row as usize).to_le_bytes()) as usize % rows,
            false => 0,
        };
        let lengths: Vec<usize> = self.ids.iter().map(|ids| ids.map_or(0, Column::len)).collect();
        let starts: Vec<u32> = lengths
            .iter()
            .scan(0, |start, &length| Some(std::mem::replace(start, *start + length as u32)))
            .collect();
        let order =
            |picks: &[Pick]| picks.iter().map(|pick| starts[pick.source as usize] + pick.row).collect();
        let orders: Vec<(Vec<u32>, usize)> = parts.iter().map(|picks| (order(picks), first(picks))).collect();
        let cuts: Vec<&[u32]> = orders
            .iter()
            .flat_map(|(order, first)| order[..*first].chunks(rows).chain(order[*first..].chunks(rows)))
            .collect();
        // Joining a column's parts brings it into the cache in order, which costs far less than
        // fetching its cells from memory at random. So the blocks grow a column at a time.
        let joined = |ty: &Type, sources: &[Option<&Column>]| Column::joined(ty, sources, &lengths);
        let all_ids = joined(&Type::String, &self.ids);
        let (ids, mut packer): (Vec<Column>, _) =
            (cuts.iter().map(|rows| all_ids.take(rows)).collect(), Packer::new(effort));
        drop(all_ids);
        let start = |ids: &Column| {
            let (ends, mut bytes) = ([0, ids.len() - 1].map(|row| ids.get(row).to_string()), Vec::new());
            packer.put(ids, None, &mut bytes);
            Block { rows: ids.len(), ends, ids: sealed(bytes), values: Vec::new() }
        };
        let mut blocks: Vec<Block> = ids.iter().map(start).collect();
        for ((_, ty), sources) in layout.iter().zip(&self.columns) {
            let first =
                sources.iter().flatten().find(|source| !source.is_empty()).map(|source| source.get(0));
            let only = first.filter(|value| {
                !matches!(value, Value::Double(_))
                    && sources.iter().all(|source| source.is_some_and(|source| source.is_all(*value)))
            });
            let (column, mut packer) = (only.is_none().then(|| joined(ty, sources)), Packer::new(effort));
            for ((block, rows), ids) in blocks.iter_mut().zip(&cuts).zip(&ids) {
                match &column {
                    Some(column) => packer.put_rows(column, rows, ids.texts(), &mut block.values),
                    None => packer.put(
                        &Column::repeat(ty, only.unwrap_or(Value::Null), rows.len()),
                        None,
                        &mut block.values,
                    ),
                }
            }
        }
        blocks.into_iter().map(|block| Block { values: sealed(block.values), ..block }).collect()
    }
}

/// A whole segment as one run of bytes: its ids, its values, and its index.
pub fn packed(info: Info, blocks: &[Block]) -> (Info, Vec<u8>) {
    let mut index = Index::default();
    blocks.iter().for_each(|block| index.push(block));
    let index = index.encode();
    let streams: [Vec<&[u8]>; 3] = [
        blocks.iter().map(|block| &*block.ids).collect(),
        blocks.iter().map(|block| &*block.values).collect(),
        vec![&index],
    ];
    let bytes = streams.each_ref().map(|pieces| pieces.iter().map(|piece| piece.len() as u64).sum());
    (
        Info { rows: blocks.iter().map(|block| block.rows as u64).sum(), bytes, ..info },
        streams.concat().concat(),
    )
}

/// Ends the bytes with their checksum.
pub(super) fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes.shrink_to_fit();
    bytes
}

/// The bytes before their checksum.
pub(super) fn checked(bytes: &[u8]) -> Result<&[u8]> {
    match bytes.split_last_chunk() {
        Some((body, checksum)) if xxh3_64(body).to_le_bytes() == *checksum => Ok(body),
        _ => Err(damaged("a block doesn't match its checksum")),
    }
}

pub(super) fn unsealed(mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    bytes.truncate(checked(&bytes)?.len());
    Ok(bytes)
}

/// Where each block is, and which ids it holds.
#[derive(Default)]
pub struct Index {
    pub(super) first: Texts,
    pub(super) last: Texts,
    rows: Vec<i64>,
    /// Where each block ends among the ids, and among the values.
    ends: [Vec<i64>; 2],
}

impl Index {
    pub fn push(&mut self, block: &Block) {
        self.first.push(&block.ends[0]);
        self.last.push(&block.ends[1]);
        self.rows.push(block.rows as i64);
        for (ends, bytes) in self.ends.iter_mut().zip([&block.ids, &block.values]) {
            ends.push(ends.last().unwrap_or(&0) + bytes.len() as i64);
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = (self.rows.len() as u64).to_le_bytes().to_vec();
        let texts = [&self.first, &self.last].map(|texts| Column::from_texts(texts.clone()));
        let words = [&self.rows, &self.ends[0], &self.ends[1]]
            .map(|words| Column::from_words(Type::Int, words.clone()));
        texts
            .iter()
            .chain(&words)
            .for_each(|column| Packer::new(Effort::Quick).put(column, None, &mut bytes));
        sealed(bytes)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(bytes);
        let blocks = cursor.length()?;
        let mut texts = || cursor.frame()?.column(&Type::String, blocks, None)?.texts().cloned();
        let (first, last) = (texts()?, texts()?);
        let mut words = || Some(cursor.frame()?.column(&Type::Int, blocks, None)?.words().to_vec());
        Some(Self { first, last, rows: words()?, ends: [words()?, words()?] })
    }
}

/// A segment that is ready to be read.
pub struct Segment {
    pub(super) shelf: Arc<dyn Shelf>,
    pub number: u64,
    pub info: Info,
    pub(super) index: Index,
}

pub(super) fn undecodable() -> crate::data::Error {
    damaged("a block cannot be decoded")
}

impl Segment {
    pub fn open(shelf: Arc<dyn Shelf>, number: u64, info: Info) -> Result<Self> {
        let bytes = unsealed(shelf.read(number, Stream::Index, 0..info.bytes[Stream::Index as usize])?)?;
        Ok(Self { shelf, number, info, index: Index::decode(&bytes).ok_or_else(undecodable)? })
    }

    pub(super) fn rows_in(&self, block: usize) -> usize {
        self.index.rows[block] as usize
    }

    pub(super) fn read(&self, stream: Stream, block: usize) -> Result<Vec<u8>> {
        let ends = &self.index.ends[stream as usize];
        let start = block.checked_sub(1).map_or(0, |before| ends[before]);
        unsealed(self.shelf.read(self.number, stream, start as u64..ends[block] as u64)?)
    }
}

/// A type is stored as its name, as a list of one type, or as its fields' names and types.
mod stored_layout {
    use indexmap::IndexMap;
    use serde::{Deserializer, Serializer, de::Error};

    use super::{Deserialize, Field, Layout, Serialize, Type};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Named(String),
        List([Box<Stored>; 1]),
        Object(IndexMap<String, Stored>),
    }

    fn stored(ty: &Type) -> Stored {
        match ty {
            Type::List(item) => Stored::List([Box::new(stored(item))]),
            Type::Object(fields) => {
                Stored::Object(fields.iter().map(|field| (field.name.clone(), stored(&field.ty))).collect())
            }
            named => Stored::Named(named.to_string()),
        }
    }

    fn restored(stored: Stored) -> Result<Type, String> {
        Ok(match stored {
            Stored::Named(name) => name.parse()?,
            Stored::List([item]) => Type::list(restored(*item)?),
            Stored::Object(fields) => Type::Object(
                fields
                    .into_iter()
                    .map(|(name, ty)| Ok(Field::new(name, restored(ty)?)))
                    .collect::<Result<_, String>>()?,
            ),
        })
    }

    pub fn serialize<S: Serializer>(layout: &Layout, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(layout.iter().map(|(number, ty)| (number, stored(ty))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Layout, D::Error> {
        let columns = Vec::<(u64, Stored)>::deserialize(deserializer)?;
        columns
            .into_iter()
            .map(|(number, ty)| Ok((number, restored(ty).map_err(D::Error::custom)?)))
            .collect()
    }
}
