//! Order by, in bounded memory.
//!
//! Each record gets a text key that sorts as its value does. Sorted runs of them go to a
//! temporary file as segments, and the store's own merge reads those back in order.

use std::{collections::BTreeSet, fmt::Write as _, sync::Arc};

use super::{Ordered, Reading, Table};
use crate::{
    data::{Column, Field, Pick, Result, Texts, Type, Value, sort_texts},
    parallel::{Cancel, Flow},
    store::{
        KeyRange, Merged, Scan, Scratch,
        segment::{Effort, FIRST_FIELD, Info, Layout, Rows, Segment, Sources},
    },
};

const RUN_BYTES: usize = 24 << 20;

/// The records of a query, sorted and set aside.
pub struct Spill {
    scan: Scan,
    fields: Arc<[Field]>,
    descending: bool,
}

fn write(
    scratch: &Arc<Scratch>,
    batches: &[Rows],
    layout: &Layout,
    reading: &Reading,
) -> Result<Arc<Segment>> {
    let picks: Vec<Pick> = batches
        .iter()
        .enumerate()
        .flat_map(|(at, batch)| (0..batch.ids.len()).map(move |row| Pick::new(at, row)))
        .collect();
    let keys: Vec<&str> = batches
        .iter()
        .filter_map(|batch| batch.ids.texts())
        .flat_map(|keys| (0..keys.len()).map(|row| keys.get(row)))
        .collect();
    let picks: Vec<Pick> = leading(&keys, reading).into_iter().map(|at| picks[at as usize]).collect();
    let blocks = Sources::of(batches, 0..layout.len()).encode(layout, &picks, usize::MAX, Effort::Quick);
    scratch.write(Info { layout: layout.clone(), ..Info::default() }, &blocks)
}

/// The positions of the keys that could be within the limit, in ascending order of key.
fn leading(keys: &[&str], reading: &Reading) -> Vec<u32> {
    let mut order = sort_texts(keys).order;
    let surplus = order.len().saturating_sub(usize::try_from(reading.limit).unwrap_or(usize::MAX));
    order.drain(if reading.descending { 0..surplus } else { order.len() - surplus..order.len() });
    order
}

impl Spill {
    pub fn of(reading: &Reading, cancel: &Cancel, progress: &mut dyn FnMut(f64)) -> Result<Self> {
        let layout: Layout =
            (FIRST_FIELD..).zip(reading.fields.iter().map(|field| field.ty.clone())).collect();
        let keyed = |merged: Merged<'_>| {
            cancel.check()?;
            let mut folded = reading.matching(&merged)?;
            let by = reading
                .evaluate(&folded, &reading.order.iter().chain(&reading.shown[..1]).collect::<Vec<_>>())?;
            let mut keys = Texts::default();
            (0..folded.len()).for_each(|row| {
                keys.push_with(|out| put_key(by[0].get(row), by[1].get(row), reading.descending, out))
            });
            let mut keys = Column::from_texts(keys);
            if reading.limit < folded.len() as u64 {
                let texts: Vec<&str> = keys
                    .texts()
                    .into_iter()
                    .flat_map(|keys| (0..keys.len()).map(|row| keys.get(row)))
                    .collect();
                let (mut kept, mut keep) = (leading(&texts, reading), vec![false; folded.len()]);
                kept.sort_unstable();
                kept.iter().for_each(|&row| keep[row as usize] = true);
                folded.retain(&keep);
                keys = keys.take(&kept);
            }
            let columns = reading.evaluate(&folded, &reading.shown.iter().collect::<Vec<_>>())?;
            Ok((
                Rows { ids: Arc::new(keys), columns: columns.into_iter().map(Some).collect() },
                merged.progress,
            ))
        };
        let (scratch, mut segments) = (Arc::default(), Vec::new());
        let (mut run, mut bytes) = (Vec::new(), 0);
        reading.entity.scan.each(&reading.range, false, keyed, |(rows, done)| {
            progress(done);
            bytes += rows.bytes();
            run.push(rows);
            if bytes > RUN_BYTES {
                segments.push(write(&scratch, &std::mem::take(&mut run), &layout, reading)?);
                bytes = 0;
            }
            Ok(Flow::More)
        })?;
        segments.push(write(&scratch, &run, &layout, reading)?);
        let scan = Scan::new(segments, BTreeSet::new(), &layout);
        Ok(Self { scan, fields: reading.fields.clone(), descending: reading.descending })
    }
}

impl Ordered for Spill {
    fn each<T: Send>(
        &self,
        range: &KeyRange,
        keys_only: bool,
        work: impl Fn(Table, f64) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<Flow>,
    ) -> Result<()> {
        let part = |merged: Merged<'_>| {
            let mut picks: Vec<Pick> = merged.groups().flatten().collect();
            if self.descending {
                picks.reverse();
            }
            let field = |(at, field): (usize, &Field)| {
                Ok(Arc::new(Column::gather(&field.ty, &merged.column(at)?, &picks)))
            };
            let columns = match keys_only {
                true => vec![Arc::new(Column::gather(&Type::String, &merged.ids()?, &picks))],
                false => self.fields.iter().enumerate().map(field).collect::<Result<_>>()?,
            };
            work(Table::new(self.fields.clone(), columns), merged.progress)
        };
        self.scan.each(range, self.descending, part, take)
    }
}

/// Nulls come last in either direction. The id settles ties, and makes every key distinct.
pub(super) fn put_key(value: Value<'_>, id: Value<'_>, descending: bool, out: &mut String) {
    out.push(if value.is_null() == descending { 'a' } else { 'b' });
    let mut put_word =
        |word: u64| out.extend((0..10).rev().map(|digit| char::from((word >> (7 * digit)) as u8 & 0x7f)));
    match value {
        Value::Null => {}
        Value::Int(word) | Value::Date(word) | Value::DateTime(word) => put_word(word as u64 ^ 1 << 63),
        Value::Double(double) if double < 0.0 => put_word(!double.to_bits()),
        Value::Double(double) => put_word(double.to_bits() | 1 << 63),
        Value::Decimal(decimal) => {
            let (unit, digits) = (10_i128.pow(decimal.scale()), decimal.mantissa());
            let fraction = digits.rem_euclid(unit) * 10_i128.pow(28 - decimal.scale());
            let _ = write!(out, "{:025x}{fraction:024x}", digits.div_euclid(unit) + (1 << 97));
        }
        Value::Text(text) if !text.contains('\0') => out.extend([text, "\0\x01"]),
        other => out.extend([&other.to_string().replace('\0', "\0\x02"), "\0\x01"]),
    }
    id.print(out);
}
