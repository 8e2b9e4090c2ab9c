//! Which of a workbook's sheets hold the table.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Workbook, each_cell};
use crate::{
    data::{Error, Field, Result, words},
    model::names::folded,
    parallel::Flow,
};

/// As a `sheet`, it stands for all that have the table's header.
pub const ALL: &str = "*";
const GLANCE_ROWS: u32 = 40;

/// The first rows of a sheet that has any.
struct Glance<'a> {
    name: &'a str,
    /// Each row's cells, with their columns.
    rows: IndexMap<u32, Vec<(u32, String)>>,
}

impl Glance<'_> {
    fn width(&self) -> usize {
        self.rows.values().map(Vec::len).max().unwrap_or(0)
    }

    fn matches(&self, labels: &HashSet<String>) -> usize {
        self.rows.values().flatten().filter_map(|(_, text)| labels.get(text)).collect::<HashSet<_>>().len()
    }

    /// Notes, labels beside values and summaries are small.
    fn could_cover(&self, table: &Self) -> bool {
        let (width, rows) = (self.width(), self.rows.len());
        (width <= 2 && table.width() > width)
            || (table.width() >= width && rows <= 10 && table.rows.len() > 3 * rows)
    }
}

/// The sheets to read, each with the row to start at. The first has most of the source's columns,
/// or else is the first with anything in it. Where only the user can know, it asks.
pub fn choose(
    workbook: &mut Workbook,
    names: &[&str],
    known: &[Field],
    takes_all: bool,
) -> Result<Vec<(String, u32)>> {
    let labels: HashSet<_> =
        known.iter().flat_map(Field::spellings).map(folded).filter(|label| !label.is_empty()).collect();
    let mut sheets = Vec::new();
    for &name in names {
        let mut rows = IndexMap::<u32, Vec<_>>::new();
        each_cell(workbook, name, |(row, column), _, text| {
            rows.entry(row).or_default().push((column, folded(text)));
            Ok(if rows.first().is_some_and(|(first, _)| row.saturating_sub(*first) < GLANCE_ROWS) {
                Flow::More
            } else {
                Flow::Enough
            })
        })?;
        sheets.extend((!rows.is_empty()).then_some(Glance { name, rows }));
    }
    let Some(best) = sheets.iter().rev().max_by_key(|sheet| sheet.matches(&labels)) else {
        return Ok(vec![(names[0].into(), 0)]);
    };
    let ask = |doubt: String, more: &str| {
        Err(Error::input(doubt)
            .hint(format!("name the one to read with `sheet`, or --sheet on import{more}")))
    };
    let header =
        best.rows.values().find(|cells| cells.len() == best.width()).expect("some row is the widest");
    let (mut chosen, names) = (
        vec![(best.name.to_owned(), 0)],
        header.iter().map(|(_, text)| text.clone()).collect::<HashSet<_>>(),
    );
    for other in sheets.iter().filter(|other| other.name != best.name) {
        match other.rows.iter().position(|(_, cells)| cells == header) {
            // One with nothing below its header has nothing to lose.
            Some(at) => {
                chosen.extend(other.rows.get_index(at + 1).map(|(row, _)| (other.name.to_owned(), *row)))
            }
            None if takes_all && other.matches(&names) * 2 > names.len() => {
                return ask(
                    format!(
                        "the columns of `{}` and `{}` are alike, and not the same",
                        best.name, other.name
                    ),
                    "",
                );
            }
            None if best.matches(&labels) == 0 && best.could_cover(other) => {
                return ask(
                    format!("sheet `{}` may be only a cover for the table on `{}`", best.name, other.name),
                    "",
                );
            }
            None => {}
        }
    }
    match chosen.len() > 1 && !takes_all {
        true => ask(
            format!(
                "the sheets {} have the same columns",
                words::some_of(chosen.iter().map(|(name, _)| name))
            ),
            &format!("; `{ALL}` reads them all"),
        ),
        false => Ok(chosen),
    }
}
