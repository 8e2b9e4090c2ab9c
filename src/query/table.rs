//! Records or rows in memory.

use std::sync::Arc;

use super::Records;
use crate::{
    data::{Column, Field, Result, Type, Value},
    parallel::Cancel,
};

/// Some records or rows, as a column for each field.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub fields: Arc<[Field]>,
    pub columns: Vec<Arc<Column>>,
    pub rows: usize,
}

impl Table {
    pub fn new(fields: Arc<[Field]>, columns: Vec<Arc<Column>>) -> Self {
        Self { fields, rows: columns.first().map_or(0, |column| column.len()), columns }
    }

    pub fn empty(fields: Arc<[Field]>) -> Self {
        let columns = fields.iter().map(|field| Arc::new(Column::new(&field.ty))).collect();
        Self::new(fields, columns)
    }

    /// A table of the given columns, for a report.
    pub fn of<const N: usize, T>(
        fields: [(&str, Type); N],
        items: impl IntoIterator<Item = T>,
        row: impl Fn(&T, &mut dyn FnMut([Value<'_>; N])),
    ) -> Self {
        let mut columns = fields.each_ref().map(|(_, ty)| Column::new(ty));
        items.into_iter().for_each(|item| {
            row(&item, &mut |values| {
                columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value))
            })
        });
        Self::new(fields.map(|(name, ty)| Field::new(name, ty)).into(), columns.map(Arc::new).into())
    }

    /// Without the columns that are absent throughout.
    pub fn provided(&self) -> Self {
        let used = |at: &usize| self.rows == 0 || self.columns[*at].is_provided();
        let (fields, columns): (Vec<_>, Vec<_>) = (0..self.columns.len())
            .filter(used)
            .map(|at| (self.fields[at].clone(), self.columns[at].clone()))
            .unzip();
        Self::new(fields.into(), columns)
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self {
            fields: self.fields.clone(),
            columns: self.columns.iter().map(|column| Arc::new(column.take(rows))).collect(),
            rows: rows.len(),
        }
    }

    /// The rows in the order of a column, as Order by has them. Equal ones keep their order.
    pub fn order_by(&self, column: usize, descending: bool) -> Vec<u32> {
        let key = |row: &u32| {
            let mut key = String::new();
            super::sort::put_key(
                self.columns[column].get(*row as usize),
                Value::Text(""),
                descending,
                &mut key,
            );
            key
        };
        let mut rows: Vec<u32> = (0..self.rows as u32).collect();
        match descending {
            true => rows.sort_by_cached_key(|row| std::cmp::Reverse(key(row))),
            false => rows.sort_by_cached_key(key),
        }
        rows
    }

    /// Adds some rows of a table with the same fields.
    pub fn append(&mut self, other: &Self, rows: std::ops::Range<usize>) {
        for (column, from) in self.columns.iter_mut().zip(&other.columns) {
            let column = Arc::make_mut(column);
            rows.clone().for_each(|row| column.push_from(from, row));
        }
        self.rows += rows.len();
    }
}

impl Records for Table {
    fn fields(&self) -> &Arc<[Field]> {
        &self.fields
    }

    fn count(&self, _: &Cancel) -> Result<u64> {
        Ok(self.rows as u64)
    }

    fn run<T: Send>(
        &self,
        _: &Cancel,
        render: impl Fn(&Table) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        take(render(self))
    }
}
