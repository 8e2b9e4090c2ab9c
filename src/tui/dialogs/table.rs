//! A collection that reads a database: Select Table, executing it, and its cursor.

use super::{changes, data, nodes};
use crate::{
    data::words,
    engine::{Plan, Request},
    model::{
        Collection, Definition, NodeKind, System, names,
        tables::{CURSOR, LOOK_BACK, MODE, QUERY, TABLE},
    },
    tui::{
        context::{Context, Tone},
        kit::{
            form::{Field, Form, Preview, Previewed, Values},
            picker::{Item, Picker},
        },
    },
    workspace::Save,
};

const FROM: &str = "from";
const A_TABLE: &str = "Table or view";
const A_QUERY: &str = "Query";
const LOAD: &str = "Load Data";
const WHOLE: &str = "(none: read the whole table)";

/// The fields that say what is read. With no `tables` to pick from, the name is typed.
pub fn fields(collection: &Collection, tables: Vec<String>) -> Vec<Field> {
    let given = |key| collection.settings.get(key).unwrap_or_default();
    let is_query = !given(QUERY.key).is_empty() || (tables.is_empty() && given(TABLE.key).is_empty());
    let table = match tables.is_empty() {
        true => Field::setting(TABLE.required(), given(TABLE.key)),
        false => {
            Field::pick(TABLE.key, TABLE.label, tables, given(TABLE.key)).hint("Type to search the list.")
        }
    };
    let modes = [LOAD, "Virtual Table"].into_iter().zip(MODE.choices.iter().map(|(_, help)| *help)).collect();
    let cursors =
        [WHOLE, given(CURSOR.key)].into_iter().filter(|name| !name.is_empty()).map(String::from).collect();
    vec![
        Field::choice(
            FROM,
            "Read",
            vec![(A_TABLE, "All of its rows"), (A_QUERY, "What a SELECT gives")],
            is_query.into(),
        ),
        table.only_with(FROM, &[A_TABLE]),
        Field::setting(QUERY.required(), given(QUERY.key)).only_with(FROM, &[A_QUERY]),
        Field::choice(MODE.key, MODE.label, modes, collection.is_virtual().into()),
        Field::pick(CURSOR.key, CURSOR.label, cursors, given(CURSOR.key))
            .hint(CURSOR.help)
            .only_with(MODE.key, &[LOAD]),
        Field::setting(LOOK_BACK, given(LOOK_BACK.key)).only_with(MODE.key, &[LOAD]),
    ]
}

/// Puts what was entered in [`fields`] into a collection.
pub fn enter(values: &Values, collection: &mut Collection) {
    let (settings, cursor) =
        (&mut collection.settings, Some(values.get(CURSOR.key)).filter(|name| *name != WHOLE));
    // A form's line has none of a query's line breaks, so one that wasn't edited stays as it is.
    let is_same_query = settings
        .get(QUERY.key)
        .is_some_and(|query| query.split_whitespace().eq(values.get(QUERY.key).split_whitespace()));
    values.apply(if is_same_query { &[TABLE] } else { &[TABLE, QUERY] }, settings);
    settings.set(MODE.key, if values.get(MODE.key) == LOAD { "" } else { "virtual" });
    settings.set(CURSOR.key, cursor.unwrap_or_default());
    settings.set(LOOK_BACK.key, cursor.map_or("", |_| values.get(LOOK_BACK.key)));
}

/// The first rows, and the columns that could be a cursor.
pub fn preview(system: System) -> Preview {
    Preview::new(0, vec![TABLE.key, QUERY.key], move |values| {
        let (system, mut collection) = (system.clone(), Collection::default());
        values.apply(&[TABLE, QUERY], &mut collection.settings);
        Box::new(move |workspace, cancel| {
            if !collection.is_table() {
                return Ok(Previewed {
                    title: "Its first rows will show here.".into(),
                    ..Previewed::default()
                });
            }
            let table = workspace.table_of(&system, &collection, [""; 2])?.sample(None, cancel)?.table();
            let could_rise = table.fields.iter().filter(|field| !field.ty.is_nested());
            let mut cursors: Vec<_> =
                could_rise.map(|field| (!field.ty.is_time(), !field.ty.is_number(), field.label())).collect();
            cursors.sort_by_key(|(no_time, no_number, _)| (*no_time, *no_number));
            let cursors = [WHOLE]
                .into_iter()
                .chain(cursors.into_iter().map(|(.., name)| name))
                .map(String::from)
                .collect();
            Ok(Previewed {
                title: format!("{}, first rows", words::count(table.fields.len(), "column")),
                options: vec![(CURSOR.key, cursors)],
                ghosts: Vec::new(),
                table,
            })
        })
    })
}

fn name(values: &Values) -> String {
    let table = values.get(TABLE.key).rsplit('.').next().unwrap_or_default();
    values.optional("name").unwrap_or_else(|| names::for_node(table, "Query"))
}

pub fn add(system_name: &str, context: &mut Context) {
    let collection = Collection { system: system_name.into(), ..Collection::default() };
    let system = context.pipeline().systems[system_name].clone();
    let open = move |(tables, system), context: &mut Context| {
        let is_free = nodes::name_check(NodeKind::Collection, None, context);
        let own = Field::text("name", "Name", "")
            .ghost("the table's")
            .check_among(move |_, values| is_free(&name(values)));
        let (title, mut fields) =
            (format!("Select Table · {}", collection.system), fields(&collection, tables));
        fields.push(own);
        let save = move |values: &Values, context: &mut Context| {
            let mut collection = collection.clone();
            enter(values, &mut collection);
            nodes::save(Save::new(name(values), Definition::Collection(collection)), context);
        };
        context.open(Form::new(title, fields, "Save", save).beside(preview(system)).focused_on(TABLE.key));
    };
    context.await_work(
        "Connecting…",
        move |workspace, cancel| workspace.tables(&system, cancel).map(|tables| (tables, system)),
        open,
    );
}

pub fn execute(name: &str, context: &mut Context) {
    let (name, collection) = (name.to_owned(), &context.pipeline().collections[name]);
    if let Err(error) = Plan::compile(context.pipeline(), &name) {
        return context.say(if collection.is_virtual() { Tone::Warning } else { Tone::Bad }, error);
    }
    let (usual, again) = match collection.has_cursor() {
        true => (
            ("New rows", "those from the cursor on"),
            ("All rows", "also withdraws the rows that were deleted"),
        ),
        false => (
            ("Whole table", "loads it if anything has changed"),
            ("Reprocess", "loads it even if nothing has"),
        ),
    };
    let items = vec![
        Item::new(usual.0, usual.1).key("r"),
        Item::new(again.0, again.1).key("a"),
        Item::new("Forced", "withdraws what it lacks, even with rejects or if that is over half").key("f"),
        Item::new("Dry run", "says what would change").key("d"),
    ];
    context.open(Picker::menu(
        format!("Configure Runtime Parameters · {name}"),
        items,
        move |at, context| match at {
            3 => changes::dry_run(&name, Request::default(), context),
            _ => {
                context.start_run(&name, Request { reprocess: at > 0, force: at == 2, ..Request::default() })
            }
        },
    ));
}

pub fn view(name: &str, context: &mut Context) {
    let (catalog, name) = (context.catalog().clone(), name.to_owned());
    context.await_work(
        "Connecting…",
        move |workspace, cancel| {
            workspace.table(&catalog, &name)?.fields(cancel).map(|fields| (name, fields))
        },
        |(name, fields), context| data::open_virtual(&name, fields, context),
    );
}

pub fn cursor(name: &str, context: &mut Context) {
    let name = name.to_owned();
    context.await_work(
        "",
        move |workspace, _| workspace.cursor(&name).map(|cursor| (name, cursor)),
        |(name, cursor), context| {
            let column = context.pipeline().collections[&name].settings.get(CURSOR.key).unwrap_or_default();
            let now = cursor.map_or("at the start: the next run reads every row".into(), |cursor| cursor.to_string());
            let to = Field::text("to", "Move to", "")
                .hint("earliest, latest, a number or a time. Going back reads rows again, and going on skips them.")
                .check(|text| (!text.is_empty()).then_some(()).ok_or_else(|| "say where to".into()));
            let fields = vec![Field::note("Column", column), Field::note("Cursor", &now), to];
            context.open(Form::new(format!("Cursor · {name}"), fields, "Move", move |values, context| {
                let (name, to) = (name.clone(), values.get("to").to_owned());
                context.await_work("", move |workspace, _| workspace.move_cursor(&name, &to, false), |[_, moved], context| {
                    context.say(Tone::Good, format!("Moved the cursor to {}", moved.map_or("the start".into(), |to| to.to_string())));
                    context.close();
                });
            }));
        },
    );
}
