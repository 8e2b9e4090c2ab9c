//! Hands a job to `spark-submit`, and waits for it.

use std::{
    fs, io,
    net::{TcpStream, ToSocketAddrs},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{Connections, Folded, Input, Job};
use crate::{
    data::{Error, Kind, Result},
    engine::Spark,
};

const DRIVER: &str = include_str!("../../assets/spark_driver.py");
const REACH_WITHIN: Duration = Duration::from_secs(5);
/// How long Spark gets to stop a job that is cancelled.
const GRACE: Duration = Duration::from_secs(20);

/// Spark would go on trying a master that isn't there for a minute, and then say little.
fn reach(master: &str) -> Result<()> {
    let Some(addresses) = master.strip_prefix("spark://") else { return Ok(()) };
    let answers = |address: &str| {
        address
            .to_socket_addrs()
            .into_iter()
            .flatten()
            .any(|at| TcpStream::connect_timeout(&at, REACH_WITHIN).is_ok())
    };
    match addresses.split(',').any(answers) {
        true => Ok(()),
        false => Err(Error::new(Kind::Unavailable, format!("the Spark master at {master} doesn't answer"))
            .hint("check its host and port")),
    }
}

/// The cause of a failure, from Spark's log.
fn explain(log: &Path) -> Error {
    let text = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let said = text
        .rsplit_once("<braid>")
        .and_then(|(_, rest)| rest.split_once("</braid>"))
        .map(|(said, _)| said.trim_start_matches("error: "));
    let no_arrow = text
        .contains("No module named 'pyarrow'")
        .then_some("Python needs pyarrow, here and on each executor");
    let last = || {
        text.lines().rfind(|line| {
            !line.starts_with(char::is_whitespace) && (line.contains("Exception") || line.contains("Error"))
        })
    };
    let cause = said.or(no_arrow).or_else(last).unwrap_or("it gave no reason");
    let cause: Vec<_> = cause.lines().map(|line| line.trim().trim_start_matches("cause: ")).collect();
    Error::input(format!("the Spark job failed, and its log is {}", log.display()))
        .caused_by(cause.join(": ").replace(": hint: ", "; "))
}

/// `progress` is told the share of the tasks that are done, and says whether to go on.
pub fn submit(
    spark: &Spark,
    job: &Job,
    inputs: &[Input],
    connections: &Connections,
    log: &Path,
    progress: &dyn Fn(f64) -> bool,
) -> Result<Vec<Folded>> {
    reach(&spark.master)?;
    let failed = |cause: io::Error| Error::io("cannot prepare the Spark job", &cause);
    let scratch = tempfile::Builder::new().prefix("braid-spark").tempdir().map_err(failed)?;
    let path = |name| scratch.path().join(name);
    let prepare = || {
        fs::write(path("driver.py"), DRIVER)?;
        fs::write(path("job.json"), serde_json::to_vec(job)?)?;
        fs::write(path("inputs.json"), serde_json::to_vec(inputs)?)?;
        fs::write(path("running"), "")?;
        fs::copy(spark.binary.clone().map_or_else(std::env::current_exe, Ok)?, path("braid"))?;
        fs::File::create(log).and_then(|log| Ok((log.try_clone()?, log)))
    };
    let (out, err) = prepare().map_err(failed)?;
    let program = std::env::var_os("SPARK_HOME")
        .map_or("spark-submit".into(), |home| PathBuf::from(home).join("bin/spark-submit"));
    let mut child = Command::new(&program)
        .args(["--name", "braid", "--master", &spark.master])
        .args(&spark.options)
        // The driver reads this machine's files, and takes the secrets from this process.
        .args(["--deploy-mode", "client"])
        .args([&path("driver.py"), scratch.path()])
        .arg(job.manifest.parts.to_string())
        .env(Connections::VARIABLE, connections.encoded())
        .stdin(Stdio::null())
        .stdout(out)
        .stderr(err)
        .spawn()
        .map_err(|cause| {
            Error::io(format!("cannot start {}", program.display()), &cause)
                .hint("install Spark 4 and pyarrow, as with `pip install pyspark pyarrow`, or set SPARK_HOME")
        })?;

    let (mut done, mut stopping) = (0.0, None::<Instant>);
    while child.try_wait().map_err(failed)?.is_none() {
        done = fs::read_to_string(path("progress")).ok().and_then(|share| share.parse().ok()).unwrap_or(done);
        if !progress(done) {
            let _ = fs::remove_file(path("running"));
            let _ = (stopping.get_or_insert_with(Instant::now).elapsed() > GRACE).then(|| child.kill());
        }
        thread::sleep(Duration::from_millis(100));
    }
    if stopping.is_some() || !progress(done) {
        return Err(Error::cancelled());
    }
    let results = fs::read_to_string(path("results.jsonl")).ok();
    let results = results.and_then(|text| {
        text.lines().map(|line| serde_json::from_str(line).ok()).collect::<Option<Vec<_>>>()
    });
    results.filter(|parts| parts.len() == job.manifest.parts).ok_or_else(|| explain(log))
}
