//! `query`.

use std::io::{IsTerminal, Write};

use super::{
    Status, args,
    output::{Output, tell},
    table::Printer,
};
use crate::{
    data::{Error, Kind, Result, words},
    model::names,
    parallel::Cancel,
    query::{
        Query, Records, Table,
        export::{self, Format, replace_file},
    },
    workspace::Workspace,
};

pub fn query(workspace: &Workspace, args: args::Query, out: &mut Output) -> Result<Status> {
    let include = args.include.iter().flat_map(|text| names::listed(text)).collect();
    let query = Query {
        filter: args.filter.clone(),
        include,
        order_by: args.order_by.clone(),
        descending: args.desc,
        limit: args.limit,
    };
    if workspace.catalog()?.pipeline.is_virtual_table(&args.entity) {
        return print(&workspace.virtual_table(&args.entity, &query, &Cancel::default())?, &args, out);
    }
    print(&workspace.query(&args.entity, &query)?, &args, out)
}

fn print(reading: &impl Records, args: &args::Query, out: &mut Output) -> Result<Status> {
    let (cancel, json) = (Cancel::default(), out.json);
    let format = match (args.format, &args.output) {
        (Some(args::Format::Table), _) => None,
        (Some(args::Format::Csv), _) => Some(Format::Csv),
        (Some(args::Format::Jsonl), _) => Some(Format::JsonLines),
        (Some(args::Format::Parquet), _) => Some(Format::Parquet),
        (Some(args::Format::Xlsx), _) => Some(Format::Workbook),
        (None, Some(path)) if !args.count && Format::of_name(path).is_ok() => Format::of_name(path).ok(),
        (None, _) if json => Some(Format::JsonLines),
        (None, Some(path)) if !args.count => {
            return Err(Error::new(
                Kind::Usage,
                format!("the name {} doesn't say which format to write", path.display()),
            )
            .hint("end it in .csv, .jsonl, .parquet or .xlsx, or add --format"));
        }
        (None, _) => None,
    };
    let write = |out: &mut dyn Write| match format {
        _ if args.count => {
            let count = reading.count(&cancel)?;
            put(out, &if json { format!("{{\"count\":{count}}}\n") } else { format!("{count}\n") })
        }
        None => table(reading, out, &cancel),
        Some(format) => {
            let guarded = export::write(reading, format, args.verbatim, out, &cancel)?.guarded;
            if guarded > 0 {
                tell(
                    "note",
                    &format!(
                        "{} that a spreadsheet would run got a ' in front; --verbatim leaves that out",
                        words::count(guarded, "cell")
                    ),
                );
            }
            Ok(())
        }
    };
    match &args.output {
        Some(path) => replace_file(path, write)?,
        None if std::io::stdout().is_terminal() && format.is_some_and(|format| !format.is_text()) => {
            return Err(
                Error::new(Kind::Usage, "this format is not for a terminal").hint("name a file with -o")
            );
        }
        None if std::io::stdout().is_terminal() => write(&mut Harmless(out))?,
        None => write(out)?,
    }
    Ok(Status::Done)
}

fn put(out: &mut dyn Write, text: &str) -> Result<()> {
    out.write_all(text.as_bytes()).map_err(|cause| Error::io("cannot write the records", &cause))
}

fn table(reading: &impl Records, out: &mut dyn Write, cancel: &Cancel) -> Result<()> {
    let mut printer =
        Printer::new(reading.fields().iter().map(|field| (field.label(), field.ty.is_number())));
    let cells = |table: &Table| {
        (0..table.rows)
            .map(|row| table.columns.iter().map(|column| column.get(row).to_string()).collect())
            .collect::<Vec<_>>()
    };
    reading.run(cancel, cells, |rows| rows.into_iter().try_for_each(|row| put(out, &printer.push(row))))?;
    put(out, &printer.finish())
}

/// Keeps control characters in data from a terminal. Whole lines of text are written to it.
struct Harmless<'a>(&'a mut dyn Write);

impl Write for Harmless<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let shown: Vec<_> = String::from_utf8_lossy(bytes)
            .split('\n')
            .map(|line| words::printable(line).into_owned())
            .collect();
        self.0.write_all(shown.join("\n").as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
