//! PostgreSQL and MariaDB, checked with their own clients and with DuckDB.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
};

use super::{unique, variable};
use crate::scratch::{Scratch, eventually};

/// A database of the test's own, on one of the two servers.
struct Database {
    kind: &'static str,
    name: String,
}

impl Database {
    fn new(kind: &'static str, scratch: &Scratch) -> Self {
        let name = unique(scratch);
        Self { kind, name: kind.into() }.sql(&format!("CREATE DATABASE {name}"));
        Self { kind, name }
    }

    fn url(&self) -> String {
        format!(
            "{}://tester:tester-secret@localhost:{}/{}",
            self.kind,
            variable(&self.kind.to_uppercase()),
            self.name
        )
    }

    fn system(&self, name: &str) -> String {
        let (kind, url, authority) = (self.kind, self.url(), variable("SQL_CA"));
        format!(
            "system.{name} = {{ kind = \"{kind}\", url = \"{url}\", tls = \"verify\", ca-file = \"{authority}\" }}\n"
        )
    }

    fn client(&self) -> Child {
        let mut command = Command::new(if self.kind == "postgres" { "psql" } else { "mariadb" });
        match self.kind {
            "postgres" => command.args(["-XqAtF,", "-vON_ERROR_STOP=1", &self.url()]).env("PGTZ", "UTC"),
            _ => command
                .args([
                    "--no-defaults",
                    "-NBn",
                    "-h127.0.0.1",
                    "-utester",
                    "-ptester-secret",
                    "--default-character-set=utf8mb4",
                ])
                .args(["-P", &variable("MYSQL"), &self.name]),
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    /// The rows as `Scratch::rows` gives them.
    fn sql(&self, statements: &str) -> String {
        let mut client = self.client();
        writeln!(client.stdin.take().unwrap(), "{statements};").unwrap();
        let output = client.wait_with_output().unwrap();
        assert!(output.status.success(), "{statements}");
        String::from_utf8(output.stdout)
            .unwrap()
            .trim_end()
            .replace('\n', " | ")
            .replace('\t', ",")
            .replace("NULL", "")
    }
}

fn duckdb(scratch: &Scratch, select: &str) -> String {
    let script = "import duckdb, sys; print(' | '.join(','.join('' if v is None else str(v) for v in row) for row in duckdb.sql(sys.argv[1]).fetchall()))";
    let output =
        Command::new("python").args(["-c", script, select]).current_dir(scratch.path()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim_end().into()
}

const PEOPLE: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.Crm = { system = "Pg", table = "crm", source = "CrmRow" }
collection.Shop = { system = "My", query = "SELECT * FROM buyers;", cursor = "changed", source = "Buyer" }
collection.Fair = { system = "Files", path = "fair.csv", source = "Card" }
source.CrmRow.fields = { email = "string", city = "string" }
source.Buyer.fields = { mail = "string", spent = "decimal", gone = "boolean", changed = "datetime" }
source.Card.fields = { address = "string", town = "string" }
canonical.Person.fields = { email = "string", city = "string", spent = "decimal" }
entity.Contact.fields = { city = { type = "string", alias = "Home Town" }, spent = "decimal" }
transform.A = { from = "CrmRow", to = "Person", map = { email = "email", city = "city" } }
transform.B = { from = "Buyer", to = "Person", delete-when = "gone", map = { email = "lowerCase(mail)", spent = "spent" } }
transform.C = { from = "Card", to = "Person", map = { email = "address", city = "town" } }
transform.D = { from = "Person", to = "Contact", map = { id = "email", city = "city", spent = "spent" } }
delivery.ToPg = { entity = "Contact", system = "Pg", table = "contact's \"copy\"" }
delivery.ToMy = { entity = "Contact", system = "My", table = "contacts" }
delivery.ToFile = { entity = "Contact", system = "Files", path = "out/contacts.parquet" }
"#;

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn two_tables_and_a_file_merge_and_every_copy_follows() {
    let scratch = Scratch::new();
    let (pg, my) = (Database::new("postgres", &scratch), Database::new("mysql", &scratch));
    pg.sql("CREATE TABLE crm (email text, city text); INSERT INTO crm VALUES ('a', 'Köln'), ('b', 'Oslo'), ('c', 'Rome')");
    my.sql(
        "CREATE TABLE buyers (mail varchar(9), spent decimal(9,2), gone boolean, changed timestamp DEFAULT now() ON UPDATE now());
         INSERT INTO buyers (mail, spent, gone) VALUES ('A', 1.10, false), ('d', 4.00, false)",
    );
    scratch
        .write("fair.csv", "address,town\nb,L'Aquila\ne,😀\n")
        .apply(&[pg.system("Pg"), my.system("My"), PEOPLE.into()].concat());
    let all_hold = |args: &[&str], expected: &str| {
        scratch.ok(args);
        assert_eq!(scratch.rows("Contact", &[]), expected);
        assert_eq!(
            pg.sql(r#"SELECT id, "Home Town", spent FROM "contact's ""copy""" ORDER BY id"#),
            expected
        );
        assert_eq!(my.sql("SELECT id, `Home Town`, round(spent, 2) FROM contacts ORDER BY id"), expected);
        assert_eq!(
            duckdb(&scratch, r#"SELECT id, "Home Town", spent FROM 'out/contacts.parquet'"#),
            expected
        );
    };
    all_hold(&["run", "Crm", "Shop", "Fair"], "a,Köln,1.10 | b,L'Aquila, | c,Rome, | d,,4.00 | e,😀,");
    pg.sql("DELETE FROM crm WHERE email = 'c'; UPDATE crm SET city = 'köln' WHERE email = 'a'");
    my.sql("UPDATE buyers SET spent = 2.20 WHERE mail = 'A'; UPDATE buyers SET gone = true WHERE mail = 'd'");
    all_hold(&["run", "Crm", "Shop"], "a,köln,2.20 | b,Oslo, | e,😀,");
    all_hold(&["undo", "4"], "a,Köln,2.20 | b,L'Aquila, | c,Rome, | e,😀,");
    scratch.write("rule.toml", r#"entity.Contact = { survivorship = { prefer = ["Crm"] }, fields = { city = { type = "string", alias = "Home Town" }, spent = "decimal" } }"#);
    all_hold(&["apply", "rule.toml"], "a,Köln,2.20 | b,Oslo, | c,Rome, | e,😀,");
}

fn first_row(scratch: &Scratch, database: &Database) -> String {
    scratch.apply(&format!("{}collection.V = {{ system = \"Db\", table = \"t\", mode = \"virtual\", timezone = \"Europe/Berlin\" }}", database.system("Db")));
    scratch.ok(&["query", "V", "--json", "--limit", "1"])
}

const BY_ID: &str = r#"
collection.T = { system = "Db", table = "t", source = "Row" }
source.Row.fields = { id = "int", n = "decimal", day = "date" }
entity.E.fields = { n = "decimal", day = "date" }
transform.M = { from = "Row", to = "E", map = { id = "id", n = "n", day = "day" } }
"#;

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_values_arrive_exactly_or_reject_their_row() {
    let scratch = Scratch::new();
    let pg = Database::new("postgres", &scratch);
    pg.sql(
        r#"CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, n numeric, day date, f real, wall timestamp,
           at timestamptz, j jsonb, tags text[], ats timestamptz[], u uuid, m mood, b bytea, span interval, ok bool);
           INSERT INTO t VALUES (1, 1234567890123456789.012300, '1999-12-31', 0.1, '2026-07-01 12:00', '2026-07-01 12:00:00.000001+02',
           '{"a": [1, null]}', '{"x,y",NULL}', '{2026-01-01 00:00+01}', '00000000-0000-0000-0000-00000000000a', 'calm', 'hi', '1 day', true);
           INSERT INTO t (id, n, day) VALUES (2, 'NaN', NULL), (3, 1, 'infinity'), (4, 1e40, NULL)"#,
    );
    assert_eq!(
        first_row(&scratch, &pg),
        r#"{"id":1,"n":1234567890123456789.012300,"day":"1999-12-31","f":0.1,"wall":"2026-07-01T10:00:00Z","at":"2026-07-01T10:00:00.000001Z","j":{"a":[1,null]},"tags":["x,y",null],"ats":["2025-12-31T23:00:00Z"],"u":"00000000-0000-0000-0000-00000000000a","m":"calm","b":"aGk=","span":"1 day","ok":true}
"#
    );
    let filter =
        "wall == '2026-07-01T10:00Z' && m == 'calm' && startsWith(upperCase(u), '0') && span != 'x\\\\'";
    assert_eq!(scratch.ok(&["query", "V", "--count", "--filter", filter]), "1\n");
    scratch.apply(BY_ID);
    assert_eq!(scratch.run(3, &["T"]), [4, 1, 0, 3]);
    let rejects = scratch.ok(&["rejects"]);
    assert!(
        rejects.contains("`NaN` is not a number") && rejects.contains("`infinity` is not a date"),
        "{rejects}"
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_values_arrive_exactly_or_reject_their_row() {
    let scratch = Scratch::new();
    let my = Database::new("mysql", &scratch);
    my.sql(
        r#"CREATE TABLE t (id int PRIMARY KEY, n decimal(30,4), day date, u bigint unsigned, wall datetime(6), at timestamp NULL,
           span time, b varbinary(9), flag bit(1), s varchar(9) CHARSET latin1);
           INSERT INTO t VALUES (1, 0.1, '1999-12-31', 18446744073709551615, '2026-07-01 12:00:00.5', '2026-07-01 12:00:00', '-100:00:01', 'hi', 1, 'é\\');
           INSERT INTO t (id, day) VALUES (2, '0000-00-00'), (3, '2026-00-10')"#,
    );
    assert_eq!(
        first_row(&scratch, &my),
        r#"{"id":1,"n":0.1000,"day":"1999-12-31","u":18446744073709551615,"wall":"2026-07-01T10:00:00.5Z","at":"2026-07-01T03:00:00Z","span":"-100:00:01","b":"aGk=","flag":true,"s":"é\\"}
"#
    );
    assert_eq!(
        scratch.ok(&[
            "query",
            "V",
            "--count",
            "--filter",
            r"s == 'é\\' && s != 'É\\' && at < '2026-07-01T04:00Z'"
        ]),
        "1\n"
    );
    scratch.apply(BY_ID);
    assert_eq!(scratch.run(3, &["T"]), [3, 1, 0, 2]);
    assert!(scratch.ok(&["rejects"]).contains("0000-00-00"));
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn an_untrusted_certificate_a_wrong_password_and_a_write_are_refused() {
    for kind in ["postgres", "mysql"] {
        let scratch = Scratch::new();
        let database = Database::new(kind, &scratch);
        let system = database.system("Db");
        for (wrong, words) in [
            (system.replace("localhost", "127.0.0.1"), "is not trusted"),
            (format!("{} }}", system.split(", ca-file").next().unwrap()), "is not trusted"),
            (system.replace("tester-secret", "mistyped"), "signing in to"),
        ] {
            scratch.apply(&wrong);
            let err = scratch.expect(1, &["check", "--connect"]).err;
            assert!(err.contains(words) && !err.contains("mistyped") && !err.contains("-secret"), "{err}");
        }
        database.sql("CREATE SEQUENCE s");
        let next = if kind == "postgres" { "nextval('s')" } else { "nextval(s)" };
        scratch.apply(&format!(
            "{system}{}",
            BY_ID.replace("table = \"t\"", &format!("query = \"SELECT {next} AS id\""))
        ));
        assert!(scratch.expect(1, &["run", "T"]).err.to_lowercase().replace('-', " ").contains("read only"));
    }
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn with_writers_that_commit_out_of_order_the_entity_ends_equal_to_the_table() {
    for kind in ["postgres", "mysql"] {
        let scratch = Scratch::new();
        let database = Database::new(kind, &scratch);
        database.sql("CREATE TABLE t (id int PRIMARY KEY, n int, at timestamp NULL)");
        scratch.apply(&format!(
            "{}{}",
            database.system("Db"),
            BY_ID
                .replace("table = \"t\"", "table = \"t\", cursor = \"at\"")
                .replace("day = \"date\" }\nentity", "day = \"date\", at = \"datetime\" }\nentity")
        ));
        // Each writer takes its time at the start of a transaction, and the slower ones commit long after.
        let start = |writer: usize| {
            let (mut client, sleep) =
                (database.client(), if kind == "postgres" { "pg_sleep" } else { "sleep" });
            let steps = (0..24 >> writer).map(|step| {
                let (id, pause) = (writer * 100 + step, 0.1 * f64::from(1 << writer));
                let earlier = writer * 100 + step / 2;
                format!("BEGIN; INSERT INTO t VALUES ({id}, 0, now()); UPDATE t SET n = n + 1, at = now() WHERE id = {earlier}; SELECT {sleep}({pause}); COMMIT;\n")
            });
            client.stdin.take().unwrap().write_all(steps.collect::<String>().as_bytes()).unwrap();
            client
        };
        let (mut writers, mut runs_with_rows): (Vec<_>, _) = ((0..4).map(start).collect(), 0);
        while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
            runs_with_rows += scratch.run(0, &["T"])[0].min(1);
        }
        scratch.ok(&["run", "T"]);
        assert!(runs_with_rows > 2);
        let table = database.sql("SELECT id, n FROM t ORDER BY concat(id, '')");
        assert_eq!((table.split(" | ").count(), scratch.rows("E", &["--include", "n"])), (45, table));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_connection_changes_nothing_and_the_next_try_catches_up() {
    let scratch = Scratch::new();
    let pg = Database::new("postgres", &scratch);
    pg.sql(
        "CREATE TABLE rows AS SELECT id, 1 AS n FROM generate_series(1, 30000) id; CREATE TABLE pause AS SELECT 0 AS seconds;
         CREATE VIEW t AS SELECT id, n FROM rows WHERE id < 30000 OR (SELECT pg_sleep(seconds) IS NOT NULL FROM pause)",
    );
    scratch.apply(&format!(
        "{}{BY_ID}delivery.Copy = {{ entity = \"E\", system = \"Db\", table = \"copy\" }}",
        pg.system("Db")
    ));
    scratch.ok(&["run", "T"]);
    let cut = |args: &[&str]| {
        let braid = scratch.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let sleeping = "FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
        eventually("it is midway", || pg.sql(&format!("SELECT pg_terminate_backend(pid) {sleeping}")) == "t");
        let output = braid.wait_with_output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("broke"),
            "{output:?}"
        );
    };
    pg.sql("UPDATE rows SET n = 2; DELETE FROM rows WHERE id = 1; UPDATE pause SET seconds = 60");
    cut(&["run", "T"]);
    assert_eq!(scratch.ok(&["query", "E", "--count", "--filter", "n == 1"]), "30000\n");
    pg.sql(
        "UPDATE pause SET seconds = 0; CREATE FUNCTION nap() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END' LANGUAGE plpgsql;
         CREATE TRIGGER nap AFTER UPDATE ON copy EXECUTE FUNCTION nap()",
    );
    cut(&["run", "T"]);
    assert_eq!(pg.sql("SELECT count(*), max(n) FROM copy; DROP TRIGGER nap ON copy"), "30000,1");
    assert_eq!(scratch.ok(&["deliver", "Copy"]), "Copy: 0 inserted · 29,999 updated · 1 deleted\n");
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_table_that_was_taken_over_gets_values_exactly_or_not_at_all() {
    for (kind, tags) in [("postgres", "text[]"), ("mysql", "json")] {
        let scratch = Scratch::new();
        let database = Database::new(kind, &scratch);
        database
            .sql(&format!("CREATE TABLE theirs (id varchar(9) PRIMARY KEY, n numeric(5, 2), tags {tags})"));
        scratch
            .write("t.jsonl", r#"{"id":"a","n":1.2,"tags":["x,\"y"]}"#)
            .ok(&["import", "t.jsonl", "--entity", "T"]);
        scratch.apply(&format!(
            "{}delivery.Copy = {{ entity = \"T\", system = \"Db\", table = \"theirs\" }}",
            database.system("Db")
        ));
        assert!(scratch.ok(&["deliver", "Copy", "--dry-run"]).contains("1 inserted"));
        scratch.ok(&["deliver", "Copy", "--force"]);
        scratch
            .write("t.jsonl", r#"{"id":"a","n":1.239}"#)
            .refuses(&["run", "--all"], "`n` of `theirs` would round");
        let first = if kind == "postgres" { "tags[1]" } else { "json_value(tags, '$[0]')" };
        assert_eq!(database.sql(&format!("SELECT n, {first} FROM theirs")), "1.20,x,\"y");
    }
}
