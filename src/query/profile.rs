//! What one column holds. The figures are exact, and the memory is bounded, because equal values
//! are counted while they pass in order.

use std::{cmp::Reverse, sync::Arc};

use super::{Records, Table};
use crate::{
    data::{Column, Field, Result, Type, Value, time::DAY},
    parallel::Cancel,
};

const TOP: usize = 8;
const BINS: usize = 12;

#[derive(Clone, Debug)]
pub struct Profile {
    pub field: Field,
    pub rows: u64,
    pub nulls: u64,
    pub distinct: u64,
    pub least: Option<String>,
    pub greatest: Option<String>,
    /// The most frequent values, with how often each occurs.
    pub top: Vec<(String, u64)>,
    /// How many values there are in each of some equal steps.
    bins: Vec<u64>,
    /// The least and the greatest measure.
    span: (f64, f64),
    /// The value that is passing, and how many times it has.
    passing: (String, u64),
}

/// Where a value lies in the histogram: a number or a time by its size, and text by its length.
fn measure(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Text(text) => Some(text.chars().count() as f64),
        other => other.as_instant().map(|micros| micros as f64).or(other.as_double()),
    }
}

fn values(column: &Column) -> impl Iterator<Item = Value<'_>> {
    (0..column.len()).map(|row| column.get(row)).filter(|value| !value.is_null())
}

impl Profile {
    /// Of the last field of some records, which are given twice: in any order, and ordered by it.
    pub fn of(records: &impl Records, ordered: &impl Records, cancel: &Cancel) -> Result<Self> {
        let last = records.fields().len() - 1;
        let (mut profile, column) =
            (Self::new(&records.fields()[last]), |table: &Table| Arc::clone(&table.columns[last]));
        records.run(cancel, column, |column| {
            profile.survey(&column);
            Ok(())
        })?;
        ordered.run(cancel, column, |column| {
            profile.tally(&column);
            Ok(())
        })?;
        Ok(profile.finished())
    }

    pub fn of_table(table: &Table, column: usize) -> Self {
        let (mut profile, ordered) =
            (Self::new(&table.fields[column]), table.columns[column].take(&table.order_by(column, false)));
        profile.survey(&ordered);
        profile.tally(&ordered);
        profile.finished()
    }

    fn new(field: &Field) -> Self {
        Self {
            field: field.clone(),
            rows: 0,
            nulls: 0,
            distinct: 0,
            least: None,
            greatest: None,
            top: Vec::new(),
            bins: Vec::new(),
            span: (f64::INFINITY, f64::NEG_INFINITY),
            passing: Default::default(),
        }
    }

    fn survey(&mut self, column: &Column) {
        self.rows += column.len() as u64;
        self.nulls += (column.len() - values(column).count()) as u64;
        self.span = values(column)
            .filter_map(measure)
            .fold(self.span, |(least, most), at| (least.min(at), most.max(at)));
    }

    /// The width of a bin, which is whole for whole numbers, lengths and days.
    fn step(&self) -> f64 {
        // Dividing first keeps the widest span of doubles finite.
        let step = self.span.1 / BINS as f64 - self.span.0 / BINS as f64;
        match self.field.ty {
            Type::Double | Type::Decimal => step.max(f64::MIN_POSITIVE),
            Type::Date => ((step / DAY as f64).floor() + 1.0) * DAY as f64,
            _ => step.floor() + 1.0,
        }
    }

    fn tally(&mut self, ordered: &Column) {
        let (mut text, step) = (String::new(), self.step());
        for value in values(ordered) {
            if let Some(at) = measure(value) {
                let bin = (((at - self.span.0) / step) as usize).min(BINS - 1);
                self.bins.resize(self.bins.len().max(bin + 1), 0);
                self.bins[bin] += 1;
            }
            text.clear();
            match value {
                // 1.5 and 1.50 are one value.
                Value::Decimal(decimal) => Value::Decimal(decimal.normalize()).print(&mut text),
                other => other.print(&mut text),
            }
            if self.passing.0 != text || self.passing.1 == 0 {
                self.count_passing();
                std::mem::swap(&mut self.passing.0, &mut text);
            }
            self.passing.1 += 1;
        }
    }

    fn count_passing(&mut self) {
        let (text, times @ 1..) = (&self.passing.0, std::mem::take(&mut self.passing.1)) else { return };
        self.distinct += 1;
        self.least.get_or_insert_with(|| text.clone());
        if self.top.get(TOP - 1).is_none_or(|(_, fewest)| times > *fewest) {
            self.top.push((text.clone(), times));
            self.top.sort_by_key(|(_, times)| Reverse(*times));
            self.top.truncate(TOP);
        }
    }

    fn finished(mut self) -> Self {
        self.count_passing();
        Self { greatest: self.least.is_some().then(|| self.passing.0.clone()), ..self }
    }

    /// Where each bin starts, and how many values it has.
    pub fn histogram(&self) -> Vec<(String, u64)> {
        let start = |bin: usize| {
            let at = self.span.0 + self.step() * bin as f64;
            let decimals = (1.0 - self.step().log10()).ceil().clamp(0.0, 12.0) as usize;
            match self.field.ty {
                Type::Date => Value::Date(at as i64 / DAY).to_string(),
                Type::DateTime => Value::DateTime(at as i64 / 1_000_000 * 1_000_000).to_string(),
                Type::Double | Type::Decimal if self.bins.len() > 1 => format!("{at:.decimals$}"),
                _ => at.to_string(),
            }
        };
        self.bins.iter().enumerate().map(|(bin, count)| (start(bin), *count)).collect()
    }
}
