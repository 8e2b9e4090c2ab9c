//! A workspace in a temporary folder, and the commands to use it.

use std::{
    cell::Cell,
    fs,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant, SystemTime},
};

use serde_json::Value;

pub const BRAID: &str = env!("CARGO_BIN_EXE_braid");

/// Two collections, `A` and `B`, in folders of those names, that both feed the entity `T`.
pub const TWO_FEEDS: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.A = { system = "Files", path = "A", source = "Row" }
collection.B = { system = "Files", path = "B", source = "Row" }
source.Row.fields = { key = "string", x = "string", n = "int" }
entity.T.fields = { x = "string", n = "int" }
transform.Row-T = { from = "Row", to = "T", map = { id = "key", x = "x", n = "n" } }
"#;

pub struct Scratch {
    folder: tempfile::TempDir,
    /// Stands for the user's own, where the key of secrets is kept.
    pub config: tempfile::TempDir,
    files_written: Cell<u64>,
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Outcome {
    pub fn objects(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            config: tempfile::tempdir().unwrap(),
            files_written: Cell::new(0),
        }
    }

    pub fn with(pipeline: &str) -> Self {
        let scratch = Self::new();
        scratch.apply(pipeline);
        scratch
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Each file is written a second later than the one before.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.files_written.set(self.files_written.get() + 1);
        let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + self.files_written.get());
        fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BRAID);
        command
            .args(args)
            .current_dir(self.path())
            .env_remove("BRAID_WORKSPACE")
            .env_remove("BRAID_KEY")
            .env_remove("BRAID_MODE")
            .env("XDG_CONFIG_HOME", self.config.path());
        command
    }

    pub fn call(&self, args: &[&str]) -> Outcome {
        self.command(args).output().unwrap().into()
    }

    #[track_caller]
    pub fn expect(&self, status: i32, args: &[&str]) -> Outcome {
        let outcome = self.call(args);
        assert_eq!(outcome.status, status, "braid {args:?}\n{}{}", outcome.out, outcome.err);
        outcome
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.expect(0, args).out
    }

    /// Asserts that the command fails, with a message that has `words` in it.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], words: &str) {
        let err = self.expect(1, args).err;
        assert!(err.contains(words), "expected `{words}` in: {err}");
    }

    #[track_caller]
    pub fn apply(&self, pipeline: &str) -> String {
        self.write("pipeline.toml", pipeline).ok(&["apply", "pipeline.toml"])
    }

    /// The records as CSV, without the header and with ` | ` between them.
    #[track_caller]
    pub fn rows(&self, entity: &str, options: &[&str]) -> String {
        self.ok(&[&["query", entity, "--format", "csv"], options].concat())
            .lines()
            .skip(1)
            .collect::<Vec<_>>()
            .join(" | ")
    }

    /// A run's read, loaded, filtered and rejected rows.
    #[track_caller]
    pub fn run(&self, status: i32, args: &[&str]) -> [u64; 4] {
        let run = &self.expect(status, &[&["run", "--json"], args].concat()).objects()[0];
        ["read", "loaded", "filtered", "rejected"].map(|count| run[count].as_u64().unwrap())
    }
}

/// Waits for something that another process does.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A `braid serve`, which is killed if it hasn't been stopped.
pub struct Server(pub Child);

impl Server {
    pub fn start(scratch: &Scratch, args: &[&str]) -> Self {
        Self(
            scratch
                .command(&[&["serve"], args].concat())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Sends SIGTERM, and gives its log.
    pub fn stop(mut self) -> String {
        assert!(Command::new("kill").arg(self.0.id().to_string()).status().unwrap().success());
        let log = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        assert!(self.0.wait().unwrap().success());
        log
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
