//! The commands and their options.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Parser, Subcommand, ValueEnum};

use crate::{
    engine, format,
    model::{Setting, Settings},
};

/// How many changed records of each kind are shown, unless more are asked for.
pub const EXAMPLES: usize = 10;

/// Merges business data from many systems into keyed records. With no command it opens the
/// studio, and with a file in place of a command it first infers a branch for that file.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 done with rejected rows.")]
pub struct Args {
    /// The workspace's folder
    #[arg(short, long, value_name = "DIR", env = "BRAID_WORKSPACE", default_value = ".", global = true)]
    pub workspace: PathBuf,
    /// Report as JSON, one object per line
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the studio on a sample workspace
    Demo {
        /// Where to keep it
        #[arg(value_name = "DIR", default_value = "braid-demo")]
        folder: PathBuf,
    },
    /// Add or update definitions from a pipeline file, all or nothing
    Apply(Apply),
    /// Print the definitions as a pipeline file
    Dump {
        /// Write a file, with paths that start at its folder
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Type-check the definitions, or a pipeline file on top of them
    Check {
        file: Option<PathBuf>,
        /// Also test each system
        #[arg(long)]
        connect: bool,
        /// Read all stored data, and report any damage
        #[arg(long, conflicts_with_all = ["file", "connect"])]
        store: bool,
    },
    /// Infer a whole branch for a file, a folder or a glob, and run it
    Import(Import),
    /// Load the new files, messages or rows of collections, in the order given
    Run(Run),
    /// List the files of collections, and load none
    Sync {
        #[arg(value_name = "COLLECTION", required = true)]
        collections: Vec<String>,
    },
    /// Add a collection's new columns to its source, and stop reporting its missing ones
    Accept {
        collection: String,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Run every schedule and stream that isn't paused, until stopped
    Serve {
        /// Answer /metrics and /health at this address, such as 127.0.0.1:9464
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<String>,
    },
    /// Have schedules and streams run, in the studio as well as in `serve`
    Start {
        #[arg(value_name = "COLLECTION", required = true)]
        collections: Vec<String>,
    },
    /// Keep schedules and streams from running
    Pause {
        #[arg(value_name = "COLLECTION", required = true)]
        collections: Vec<String>,
    },
    /// Show each collection's state, and exit with 1 while any needs attention
    Status,
    /// Show how far each partition of a stream, or a table with a cursor, has been read
    Positions { collection: String },
    /// Move a stream's position or a table's cursor
    Seek(Seek),
    /// Bring copies of entities up to date
    Deliver(Deliver),
    /// Print an entity's records or a virtual table's rows, by id unless told otherwise
    Query(Query),
    /// List past runs, or show one with its files
    Runs {
        run: Option<u64>,
        /// Only those of this collection
        #[arg(long, value_name = "NAME", conflicts_with = "run")]
        collection: Option<String>,
        /// Only the latest N
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Say where each value of a record came from, and what it beat
    Why { entity: String, id: String, field: Option<String> },
    /// List the records in which feeds disagree on a field
    Conflicts {
        entity: String,
        field: Option<String>,
        /// Only the first N
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Compare the records without a run and with it
    Diff {
        run: u64,
        /// Show this many records of each kind
        #[arg(long, value_name = "N", default_value_t = EXAMPLES)]
        limit: usize,
    },
    /// Take a run back, as though it had not happened
    Undo(Turn),
    /// Bring back a run that was undone
    Redo(Turn),
    /// List the rows that are waiting for a fix
    Rejects(Rejects),
    /// Give a reject another text, for a replay to read
    Correct {
        collection: String,
        /// Its key, as `rejects` shows it
        reject: String,
        /// The whole row, in its file's own format
        #[arg(allow_hyphen_values = true)]
        row: String,
    },
    /// Send rejects through the definitions as they are now
    Replay(Replay),
    /// Remove rejects for good
    Dismiss(Dismiss),
    /// Remove one id for good, with its history and its rejects
    Erase {
        entity: String,
        id: String,
        /// Say what would go, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Merge each entity's segments, and give free space back
    Compact,
    /// Copy the store as it is now to a file, while runs go on
    Backup {
        file: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Make a backup this workspace's store
    Restore {
        file: PathBuf,
        /// Replace the store that the workspace has
        #[arg(long)]
        force: bool,
    },
    /// List the functions of expressions and scripts
    Functions {
        /// Only those with this in their name or description, with examples
        search: Option<String>,
    },
    /// Print the JSON Schema of the pipeline file, for editors
    Schema,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// One of the two pipe stages that Spark runs, from standard input to standard output
    #[command(hide = true)]
    Stage {
        job: PathBuf,
        #[command(subcommand)]
        stage: Stage,
    },
    #[command(external_subcommand)]
    Open(Vec<String>),
}

impl Command {
    /// Whether it can change records, so that their copies have to follow.
    pub fn changes_records(&self) -> bool {
        matches!(
            self,
            Self::Apply(Apply { dry_run: false, .. })
                | Self::Import(Import { dry_run: false, .. })
                | Self::Run(Run { dry_run: false, engine: Engine::Embedded, .. })
                | Self::Replay(Replay { dry_run: false, .. })
                | Self::Undo(Turn { dry_run: false, .. })
                | Self::Redo(Turn { dry_run: false, .. })
                | Self::Erase { dry_run: false, .. }
        )
    }
}

#[derive(clap::Args)]
pub struct Apply {
    pub file: PathBuf,
    /// Remove the definitions that the file doesn't have
    #[arg(long)]
    pub prune: bool,
    /// Mark its definitions as a package's, which only `apply` can then change
    #[arg(long, value_name = "NAME")]
    pub package: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead even if stored data is dropped
    #[arg(long)]
    pub force: bool,
}

#[derive(clap::Args)]
pub struct Import {
    /// A file, a folder, or a glob in quotes
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// The entity to load, which is added if there is none
    #[arg(long, value_name = "NAME")]
    pub entity: String,
    /// What makes a record's id [default: a column `id`, else rowId()]
    #[arg(long, value_name = "EXPR")]
    pub id: Option<String>,
    /// Count the rows, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub settings: CollectionFlags,
}

#[derive(clap::Args)]
pub struct Run {
    #[arg(value_name = "COLLECTION", required_unless_present = "all")]
    pub collections: Vec<String>,
    /// Every collection
    #[arg(long, conflicts_with = "collections")]
    pub all: bool,
    /// Only this file; can be repeated
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<String>,
    /// Read loaded files again, in place of what they gave before
    #[arg(long)]
    pub reprocess: bool,
    /// Also try the files that have failed, though they haven't changed
    #[arg(long)]
    pub retry: bool,
    /// Stop a stream once it has caught up, as --all does
    #[arg(long)]
    pub until_idle: bool,
    /// Have a snapshot withdraw what it lacks, even with rejects or if that is over half
    #[arg(long)]
    pub force: bool,
    /// Say what would change, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[arg(long, default_value = "embedded")]
    pub engine: Engine,
    /// Spark's master [default: local[*]]
    #[arg(long, value_name = "URL", help_heading = "On Spark")]
    pub master: Option<String>,
    /// Where the Parquet files go: SYSTEM:PATH, or a folder that every executor sees
    #[arg(long, value_name = "LOCATION", required_if_eq("engine", "spark"), conflicts_with_all = ["dry_run", "files", "force"], help_heading = "On Spark")]
    pub output: Option<String>,
    /// A build of this version of braid for the executors, if they differ from this machine
    #[arg(long, value_name = "FILE", help_heading = "On Spark")]
    pub executor_binary: Option<PathBuf>,
    /// Options for spark-submit
    #[arg(last = true, value_name = "OPTION", help_heading = "On Spark")]
    pub spark_options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Engine {
    Embedded,
    Spark,
}

#[derive(Subcommand)]
pub enum Stage {
    /// A task, as JSON, to parcels of contributions, as Arrow
    Transform,
    /// A part's parcels to its records
    Fold { part: usize },
}

#[derive(clap::Args)]
pub struct Deliver {
    #[arg(value_name = "DELIVERY", required_unless_present = "all")]
    pub deliveries: Vec<String>,
    /// Every delivery
    #[arg(long, conflicts_with = "deliveries")]
    pub all: bool,
    /// Take over a table or a file that braid didn't create, and add the columns that it lacks
    #[arg(long)]
    pub force: bool,
    /// Compare every record, in case someone else has changed the table
    #[arg(long)]
    pub full: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Turn {
    pub run: u64,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Rejects {
    pub collection: Option<String>,
    /// Count them by their cause
    #[arg(long, conflicts_with_all = ["only", "limit", "output"])]
    pub by_cause: bool,
    /// Only this reject, or those of this cause; can be repeated
    #[arg(long, value_name = "KEY")]
    pub only: Vec<String>,
    /// Only the first N
    #[arg(long, value_name = "N", conflicts_with = "output")]
    pub limit: Option<u64>,
    /// Write them to a .csv or .jsonl file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Replay {
    pub collection: String,
    /// Only this reject, or those of this cause; can be repeated
    #[arg(long, value_name = "KEY")]
    pub only: Vec<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Dismiss {
    pub collection: String,
    /// This reject, or those of this cause; can be repeated
    #[arg(long, value_name = "KEY", required_unless_present = "all")]
    pub only: Vec<String>,
    /// All that are waiting
    #[arg(long, conflicts_with = "only")]
    pub all: bool,
    /// Count them, and remove none
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Seek {
    pub collection: String,
    /// earliest, latest, an offset or a number, or a time such as 2026-03-01T09:30Z
    #[arg(allow_hyphen_values = true)]
    pub to: String,
    /// Only this one
    #[arg(long, value_name = "ID")]
    pub partition: Option<String>,
    /// Say where it would go, and move nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Query {
    pub entity: String,
    /// Only the records for which this is true
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub filter: Option<String>,
    /// The fields to show after the id, such as phone,address.city,meta.updated
    #[arg(long, value_name = "A,B")]
    pub include: Vec<String>,
    #[arg(long, value_name = "FIELD")]
    pub order_by: Option<String>,
    /// From the largest down
    #[arg(long)]
    pub desc: bool,
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Print only how many there are
    #[arg(long)]
    pub count: bool,
    /// [default: by the output's extension, else table]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write a file, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// In CSV, put no ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub verbatim: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Jsonl,
    Parquet,
    Xlsx,
}

/// A flag for each setting that says how files are read.
pub struct CollectionFlags(pub Settings);

fn flags() -> impl Iterator<Item = Setting> {
    format::SETTINGS.iter().copied().chain([engine::PATTERN, engine::TOLERANCE])
}

impl clap::Args for CollectionFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(flags().map(|setting| {
            let checked = move |text: &str| setting.accepts(text).map(|()| text.to_owned());
            Arg::new(setting.key)
                .long(setting.key)
                .value_name("VALUE")
                .help(format!("{}: {}", setting.label, setting.help))
                .help_heading("Reading the file")
                .value_parser(checked)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for CollectionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Settings(
            flags()
                .filter_map(|setting| {
                    Some((setting.key.into(), matches.get_one::<String>(setting.key)?.clone()))
                })
                .collect(),
        )))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
