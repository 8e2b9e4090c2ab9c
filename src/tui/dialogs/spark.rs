//! Executing a collection on Spark, and viewing what that wrote.

use super::data;
use crate::{
    engine::{Request, Spark},
    tui::{
        context::{Context, Effect, Tone},
        kit::form::{Field, Form},
    },
};

/// Where a collection's last run on Spark wrote to, if that is among the recent runs.
pub fn output_of(collection: &str, context: &Context) -> Option<String> {
    let (overview, number) = (&context.monitor.overview, context.catalog().collections.get(collection)?);
    let last = overview.collections.get(collection).and_then(|status| status.last_run.as_ref());
    last.into_iter()
        .chain(&overview.runs)
        .filter(|run| run.collection == *number)
        .find_map(|run| run.output.clone())
}

pub fn execute(collection: &str, context: &mut Context) {
    let fields = vec![
        Field::text("master", "Master", "").or("local[*]").hint("Such as spark://host:7077, yarn or k8s://https://host."),
        Field::text("output", "Output", "")
            .or(&output_of(collection, context).unwrap_or_else(|| "spark-output".into()))
            .hint("SYSTEM:PATH, or a folder that every executor sees. The records go there as Parquet, and not to this workspace."),
        Field::text("options", "Options", "").ghost("none").hint("For spark-submit, such as --executor-memory 2g"),
        Field::switch("reprocess", "All files", false).hint("Also reads the files that this output has already."),
    ];
    let collection = collection.to_owned();
    context.open(Form::new(
        format!("Execute on Spark · {collection}"),
        fields,
        "Execute",
        move |values, context| {
            let options = values.get("options").split_whitespace().map(String::from).collect();
            let spark = Spark {
                master: values.get("master").into(),
                output: values.get("output").into(),
                options,
                binary: None,
            };
            let reprocess = values.optional("reprocess").is_some();
            context.start_run(&collection, Request { spark: Some(spark), reprocess, ..Request::default() });
            context.effects.push_back(Effect::CloseAll);
        },
    ));
}

pub fn view(entity: String, location: String, context: &mut Context) {
    context.await_work(
        &format!("Fetching {location}… Ctrl-C gives up"),
        move |workspace, cancel| workspace.spark_result(&location, cancel),
        move |(gathered, parts), context| {
            if parts < gathered.manifest.parts {
                context.say(
                    Tone::Warning,
                    format!(
                        "This is only a sample: {parts} of the output's {} parts",
                        gathered.manifest.parts
                    ),
                );
            }
            data::open_result(&entity, gathered, context);
        },
    );
}
