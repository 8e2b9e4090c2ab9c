//! Export: all that a grid's query matches, as a file.

use crate::{
    data::{Error, words},
    parallel::Cancel,
    query::{
        Query,
        export::{self, Format},
    },
    tui::{
        context::{Context, Tone},
        kit::form::{Field, Form},
    },
    workspace::{self, Workspace},
};

/// `name` is an entity's, or a virtual table's.
pub fn open(name: &str, is_virtual: bool, query: Query, context: &mut Context) {
    let fields = vec![
        Field::text("file", "File", "")
            .or(&format!("{name}.csv"))
            .hint("All records that match. The name's end picks the format: .csv, .jsonl, .parquet or .xlsx.")
            .check(|path| Format::of_name(path.as_ref()).map(drop)),
        Field::switch("replace", "Replace it", false)
            .hint("Space switches it. Write over a file of that name."),
        Field::note(
            "",
            "It has the columns that are shown. To give a nested field a column of its own, Include it, as in address.city.",
        ),
    ];
    let name = name.to_owned();
    context.open(Form::new("Export", fields, "Export", move |values, context| {
        let (name, query) = (name.clone(), query.clone());
        let (typed, replace) = (values.get("file").to_owned(), values.optional("replace").is_some());
        let write = move |workspace: &Workspace, cancel: &Cancel| {
            let path = workspace::locate(workspace.folder(), &typed)?;
            let format = Format::of_name(&path).map_err(Error::input)?;
            if path.exists() && !replace {
                return Err(Error::input(format!("{} is there already", path.display()))
                    .hint("choose another name, or switch on Replace it"));
            }
            let exported = export::replace_file(&path, |out| match is_virtual {
                true => export::write(
                    &workspace.virtual_table(&name, &query, cancel)?,
                    format,
                    false,
                    out,
                    cancel,
                ),
                false => export::write(&workspace.query(&name, &query)?, format, false, out, cancel),
            })?;
            Ok(format!("Exported {} to {}", words::count(exported.records, "record"), path.display()))
        };
        context.await_work("Exporting… Ctrl-C stops it.", write, |done, context| {
            context.say(Tone::Good, done);
            context.close();
        });
    }));
}
