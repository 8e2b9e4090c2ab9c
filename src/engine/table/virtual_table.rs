//! A table that is queried where it is. Its database filters, orders and pages.

use std::sync::Arc;

use super::TableInlet;
use crate::{
    connector::sql::{Dialect, Intent, filter::Columns},
    data::{Error, Field, Kind, Result},
    expr::syntax,
    format::{Decoder, table::Stated},
    parallel::Cancel,
    query::{Query, Records, Table},
};

pub struct VirtualTable {
    inlet: TableInlet,
    dialect: Dialect,
    /// The columns that are shown, and their fields.
    stated: Arc<[Stated]>,
    fields: Arc<[Field]>,
    /// The relation with its condition, and the order.
    from: String,
    order: String,
    limit: u64,
}

impl VirtualTable {
    pub fn open(inlet: TableInlet, query: &Query, cancel: &Cancel) -> Result<Self> {
        let (mut session, selection) = inlet.open(cancel)?;
        let (dialect, all) = (session.dialect(), Stated::fields(&selection.stated)?);
        let columns = Columns {
            dialect,
            fields: &all,
            stated: &selection.stated,
            zone: inlet.options.spelling.zone.as_ref(),
        };
        let usage =
            |option: &'static str| move |why: String| Error::new(Kind::Usage, format!("{option}: {why}"));
        let place = |name: &String| {
            Field::position(&all, name).or_else(|why| selection.column(name).map_err(|_| why))
        };
        let condition = |text: &str| {
            let tree = Query::check_filter(text, &all)
                .and_then(|_| syntax::parse(text))
                .map_err(|mistake| mistake.message)?;
            columns.condition(&tree).map(|condition| format!(" WHERE {condition}"))
        };
        let condition = query.filter.as_deref().filter(|text| !text.trim().is_empty()).map(condition);
        let shown: Vec<usize> = match query.include.is_empty() {
            true => (0..all.len()).collect(),
            false => query.include.iter().map(place).collect::<Result<_, _>>().map_err(usage("include"))?,
        };
        let direction = if query.descending { " DESC" } else { "" };
        let chosen = query.order_by.as_ref().map(place).transpose().map_err(usage("order by"))?.map(|at| {
            let column = &selection.stated[at];
            format!("{} IS NULL, {}{direction}", dialect.name(&column.name), columns.ordered(column))
        });
        // Pages agree with each other only if the order leaves no tie.
        let key = selection.table.as_ref().map(|table| session.list(&dialect.list_key(table))).transpose()?;
        let ties: Vec<String> = match key.filter(|key| !key.is_empty()) {
            Some(key) => key.iter().map(|name| dialect.name(name)).collect(),
            None => selection.stated.iter().take(16).map(|column| columns.ordered(column)).collect(),
        };
        let order: Vec<_> =
            chosen.into_iter().chain(ties.iter().map(|each| format!("{each}{direction}"))).collect();
        Ok(Self {
            from: format!(
                "{}{}",
                selection.from,
                condition.transpose().map_err(usage("filter"))?.unwrap_or_default()
            ),
            order: order.join(", "),
            stated: shown.iter().map(|&at| selection.stated[at].clone()).collect(),
            fields: shown.iter().map(|&at| all[at].clone()).collect(),
            limit: query.limit.unwrap_or(i64::MAX as u64),
            dialect,
            inlet,
        })
    }

    /// `lenient` shows a value that its type cannot hold as null, where otherwise that fails.
    fn read(
        &self,
        start: u64,
        rows: u64,
        lenient: bool,
        cancel: &Cancel,
        mut take: impl FnMut(Table) -> Result<()>,
    ) -> Result<()> {
        let Self { from, order, .. } = self;
        let names: Vec<_> = self.stated.iter().map(|column| self.dialect.name(&column.name)).collect();
        let select =
            format!("SELECT {} FROM {from} ORDER BY {order} LIMIT {rows} OFFSET {start}", names.join(", "));
        let reader = self.inlet.reader(&self.stated);
        let decoder = Decoder::new(&reader, &self.fields, self.fields.clone());
        self.inlet.database.open(Intent::Read, cancel)?.read(&select, &self.stated, &mut |cells| {
            let decoded = decoder.decode(&reader.layout.split(cells.into_chunk(1)));
            if let Some(fault) = decoded.faults.first().filter(|_| !lenient) {
                return Err(Error::input(format!("a value of `{}` cannot be represented", fault.field))
                    .caused_by(&fault.reason)
                    .hint("leave the column out, or cast it to text in a `query`"));
            }
            take(Table::new(self.fields.clone(), decoded.columns.into_iter().map(Arc::new).collect()))
        })
    }

    pub fn page(&self, start: u64, rows: usize, cancel: &Cancel) -> Result<Table> {
        let mut page = Table::empty(self.fields.clone());
        self.read(start, rows as u64, true, cancel, |table| {
            page.append(&table, 0..table.rows);
            Ok(())
        })?;
        Ok(page)
    }
}

impl Records for VirtualTable {
    fn fields(&self) -> &Arc<[Field]> {
        &self.fields
    }

    fn count(&self, cancel: &Cancel) -> Result<u64> {
        let mut session = self.inlet.database.open(Intent::Read, cancel)?;
        Ok(session.count(&self.from)?.min(self.limit))
    }

    fn run<T: Send>(
        &self,
        cancel: &Cancel,
        render: impl Fn(&Table) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.read(0, self.limit, false, cancel, |table| take(render(&table)))
    }
}
