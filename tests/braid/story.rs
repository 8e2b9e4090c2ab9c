//! The whole story by keystrokes, in a pseudo-terminal: from an empty folder to five contacts.

use std::{
    io::{Read, Write},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::{
    scratch::{BRAID, Scratch, eventually},
    topics::Topic,
};

const US: &str = "firstName,lastName,email,phone
Alice,Anderson,alice@example.com,555-0101
Bob,Brown,bob@example.com,555-0102
Carol,Clark,carol@example.com,555-0103
";
const EU: &str = "fullName,emailAddress,telephone
Derek Dupont,derek@example.eu,+33-555-0201
Eva Engel,eva@example.eu,+49-555-0202
Bob Brown,bob@example.com,+44-555-0203
";
const RECORDS: [[&str; 4]; 5] = [
    ["alice@example.com", "Alice Anderson", "555-0101", "US"],
    ["bob@example.com", "Bob Brown", "+44-555-0203", "EU"],
    ["carol@example.com", "Carol Clark", "555-0103", "US"],
    ["derek@example.eu", "Derek Dupont", "+33-555-0201", "EU"],
    ["eva@example.eu", "Eva Engel", "+49-555-0202", "EU"],
];

pub struct Studio {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::Receiver<Vec<u8>>,
    screen: vt100::Parser,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Studio {
    pub fn open(scratch: &Scratch, cols: u16, rows: u16) -> Self {
        Self::on(scratch, &[], (cols, rows), "This workspace is empty")
    }

    /// Starts braid with `args`, and waits until it shows `words`.
    pub fn on(scratch: &Scratch, args: &[&str], (cols, rows): (u16, u16), words: &str) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(BRAID);
        command.args(args);
        command.cwd(scratch.path());
        command.env_remove("BRAID_WORKSPACE");
        command.env("XDG_CONFIG_HOME", scratch.config.path());
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 8192];
            while reader
                .read(&mut bytes)
                .is_ok_and(|length| length > 0 && sender.send(bytes[..length].to_vec()).is_ok())
            {}
        });
        let (child, keyboard) =
            (pair.slave.spawn_command(command).unwrap(), pair.master.take_writer().unwrap());
        let mut studio = Self {
            child,
            keyboard,
            output,
            screen: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            _terminal: pair.master,
        };
        studio.wait_for(words);
        studio
    }

    /// Types `keys`, in which `^S` is Ctrl-S, and waits until the screen shows `words`.
    #[track_caller]
    pub fn press(&mut self, keys: &str, words: &str) -> &mut Self {
        let mut keys = keys
            .replace("<End>", "\x1b[F")
            .replace("<Home>", "\x1b[H")
            .replace("<Up>", "\x1b[A")
            .replace("<Right>", "\x1b[C")
            .replace("<Down>", "\x1b[B")
            .into_bytes()
            .into_iter();
        let bytes: Vec<u8> = std::iter::from_fn(|| {
            keys.next()
                .and_then(|key| if key == b'^' { keys.next().map(|key| key & 0x1f) } else { Some(key) })
        })
        .collect();
        self.keyboard.write_all(&bytes).unwrap();
        self.wait_for(words)
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) -> &mut Self {
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.screen.screen().contents().contains(words) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.screen.process(&bytes),
                Err(_) => panic!("`{words}` never showed on:\n{}", self.screen.screen().contents()),
            }
        }
        self
    }

    pub fn contents(&self) -> String {
        self.screen.screen().contents()
    }

    pub fn quit(mut self) {
        self.keyboard.write_all(b"q").unwrap();
        assert!(self.child.wait().unwrap().success());
    }

    /// From Choose type of source collection to a described source.
    fn add_collection(&mut self, create: &str, file: &str, source: &str) -> &mut Self {
        self.wait_for("Structured source collection").press("\r", "Set Source File Path");
        self.press("^N", "Create directory").press(&format!("{create}\r"), "Created ");
        self.press("^O", "Upload files from").press(&format!("{file}\r"), "Uploaded 1 file");
        self.press("^S", "Describe data")
            .press("\r", "inferred from 3 rows")
            .press(&format!("{source}^S"), &format!("Saved source {source}"))
    }
}

impl Drop for Studio {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

/// Keys that add a system if need be, and end in Choose type of source collection.
type Connect<'a> = &'a dyn Fn(&mut Studio, &Scratch);

const IN_ONE_FOLDER: [Connect<'static>; 2] = [
    &|studio, _| {
        studio
            .press("\r", "Add Data Source")
            .press("\r", "Root folder")
            .press("Exports\r", "needs no credentials");
        studio.press("\r", "Save & Test").press("\r", "The test passed").press("\r", "Choose type");
    },
    &|studio, _| _ = studio.press("<Home>mc", "Choose type"),
];

pub const PROJECTIONS: [&str; 3] = ["^Aemail\rconcat(firstN\t, ' ', lastName)\r\r\r'US'", "^A'EU'", "^A"];

/// `style` picks the kind of transform, and `mappings` are the keys that fill in each of the three.
pub fn tell_the_story(size: (u16, u16), systems: [Connect<'_>; 2], style: &str, mappings: [&str; 3]) {
    let (scratch, downloads) = (Scratch::new(), Scratch::new());
    downloads.write("us_contacts.csv", US).write("eu_contacts.csv", EU);
    let download = |name: &str| downloads.path().join(name).display().to_string();
    let mut studio = Studio::open(&scratch, size.0, size.1);

    systems[0](&mut studio, &scratch);
    studio.add_collection("inbox/USContacts", &download("us_contacts.csv"), "ContactSourceUS");
    systems[1](&mut studio, &scratch);
    studio.add_collection("EUContacts", &download("eu_contacts.csv"), "ContactSourceEU");

    studio.press("k\r", "Choose a Transform Type").press(style, "Map & Clean Fields · ContactSourceUS");
    studio
        .press("\r", "Create new target")
        .press("\r", "Choose Target Type")
        .press("c", "Define Shared Model");
    studio.press(
        "CanonicalContact\rcontactId\rfullName\remail\rphone\rregion^S",
        "ContactSourceUS → CanonicalContact",
    );
    studio
        .press(mappings[0], "Alice Anderson")
        .press("^P", "Carol Clark")
        .press("^C^S", "Saved transform ContactSourceUS-CanonicalContact");

    studio
        .press("j<End>\r", "Choose a Transform Type")
        .press(&format!("{style}\rCanon\r"), "ContactSourceEU → CanonicalContact");
    studio.press(mappings[1], "+33-555-0201").press("^S", "Saved transform ContactSourceEU-CanonicalContact");

    studio
        .press(&format!("\r{style}\r\re"), "Define Target Entity")
        .press("Contact\rfullName\remail\rphone\rregion^S", "CanonicalContact → Contact");
    studio.press(mappings[2], "Derek Dupont").press("^S", "Saved transform CanonicalContact-Contact");

    studio
        .press("kr", "Configure Runtime Parameters · USContacts")
        .press("\r", "USContacts completed: 3 read · 3 loaded");
    studio
        .press("jr", "Configure Runtime Parameters · EUContacts")
        .press("\r", "EUContacts completed: 3 read · 3 loaded");
    studio.press("<End>v", "Contact · record 1 of 5").wait_for("+49-555-0202");
    let screen = studio.screen.screen().contents();
    for record in RECORDS {
        assert!(
            screen.lines().any(|line| record.iter().all(|value| line.contains(value))),
            "{record:?} is not on:\n{screen}"
        );
    }

    studio.keyboard.write_all(b"\x03q").unwrap();
    assert!(studio.child.wait().unwrap().success());
    let expected = RECORDS.map(|[email, name, phone, region]| [email, name, email, phone, region].join(","));
    assert_eq!(scratch.rows("Contact", &[]), expected.join(" | "));
}

#[test]
fn with_projections_on_a_small_terminal() {
    tell_the_story((80, 24), IN_ONE_FOLDER, "p", PROJECTIONS);
}

#[test]
fn with_transformers_on_a_large_terminal() {
    let script = |fields: &str| format!("^Afn transform(row) {{\r#{{ {} }}\r}}", fields.replace(", ", ",\r"));
    let us = script(
        "contactId: row.email, fullName: row.firstName + \" \" + row.lastName, email: row.email, phone: row.phone, region: \"US\"",
    );
    let eu = script(
        "contactId: row.emailAddress, fullName: row.fullName, email: row.emailAddress, phone: row.telephone, region: \"EU\"",
    );
    // The starter function already says all that the last transform has to.
    tell_the_story((140, 40), IN_ONE_FOLDER, "t", [&us, &eu, ""]);
}

#[test]
fn sixty_keys_lead_from_an_empty_workspace_to_the_merged_contacts() {
    let scratch = Scratch::new();
    scratch.write("inbox/US/us.csv", US).write("inbox/EU/eu.csv", EU);
    // Names and expressions are in braces, and don't count.
    let steps = [
        ("\r^S", "The test passed"),
        ("\r\r", "US/"),
        ("<Down>\r", "us.csv"),
        ("^S", "Describe data"),
        ("\r", "inferred from 3 rows"),
        ("^S", "Saved source"),
        ("\rp\r\re", "Define Target Entity"),
        ("{Contact}\r{fullName}\r{email}\r{phone}\r{region}^S", "email ?"),
        ("^A{lowerCase(email)}\r{concat(firstName, ' ', lastName)}\r\r\r{'US'}^S", "Saved transform"),
        ("\r", "Configure Runtime Parameters"),
        ("\r", "US completed"),
        ("hc\r", "EU/"),
        ("\r", "eu.csv"),
        ("^S\r", "inferred from 3 rows"),
        ("^S", "Saved source"),
        ("\rp\r{Contact}\r", "lowerCase(emailAddress) ?"),
        ("^A{'EU'}^S", "Saved transform"),
        ("\r", "Configure Runtime Parameters"),
        ("\r", "EU completed"),
        ("<End>v", "record 1 of 5"),
    ];
    let (mut studio, mut presses) = (Studio::open(&scratch, 100, 30), 0);
    for (keys, words) in steps {
        let counted: String = keys.split(['{', '}']).step_by(2).collect();
        presses += counted.replace("<Down>", ".").replace("<End>", ".").replace('^', "").len();
        studio.press(&keys.replace(['{', '}'], ""), words);
    }
    println!("{presses} keys");
    assert!(presses <= 60);
    let expected = RECORDS.map(|[email, name, phone, region]| [email, name, email, phone, region].join(","));
    assert_eq!(scratch.rows("Contact", &[]), expected.join(" | "));
}

#[test]
fn the_demos_orders_keep_arriving_after_it_is_opened_again() {
    let scratch = Scratch::new();
    let count = || scratch.ok(&["query", "Order", "--count"]).trim().parse::<u64>().unwrap();
    for _ in 0..2 {
        let mut studio = Studio::on(&scratch, &["demo", "."], (140, 40), "Try it");
        let before = count();
        eventually("orders arrived", || count() > before);
        studio.press("/Orders\r", "in this run");
        studio.quit();
    }
    assert!(scratch.call(&["status"]).out.contains("inactive"));
}

#[test]
fn a_file_in_place_of_a_command_opens_the_studio_on_its_branch() {
    let scratch = Scratch::new();
    scratch.write("us contacts.csv", US);
    Studio::on(&scratch, &["us contacts.csv"], (120, 30), "Enter loads it")
        .wait_for("Alice")
        .press("\r", "Configure Runtime")
        .press("\r", "3 loaded");
    assert!(scratch.expect(2, &["qurey", "Contact"]).err.contains("did you mean `query`?"));
}

/// `connect` goes from the list of connectors to the Review step.
pub fn tell_the_stream_story(stream: &str, connect: &dyn Fn(&mut Studio), produce: &dyn Fn(&str)) {
    let reading = |device: &str, level: i32| format!("{{\"device id\":\"{device}\",\"level\":{level}}}\n");
    produce(&[reading("d1", 10), reading("d2", 20)].concat());
    let scratch = Scratch::new();
    let mut studio = Studio::open(&scratch, 110, 30);
    connect(studio.press("\r", "Add Data Source"));
    studio.press("\r", "Select Message Stream").press(&format!("Readings\t\t\t\t{stream}\r"), "2 messages");
    studio.press("^S", "Successfully added stream: Readings").press("\r", "inferred from 2 rows");
    studio.press("Reading^S", "Saved source Reading").press("\r", "Choose a Transform Type");
    studio.press("p\r\re", "Define Target Entity").press("Device\rlevel^S", "Reading → Device");
    studio.press("^A", "string d1").press("^S", "Saved transform Reading-Device");

    studio.press("<Home><Right>r", "2 in this run");
    produce(&[reading("d3", 30), "not JSON\n".into()].concat());
    studio.wait_for("4 in this run").wait_for("offset");
    studio.press("r", "Pipeline paused successfully").press("i", "Inactive").wait_for("Manual");
    studio.press("^C<End>v", "Device · record 1 of 3");
    assert_eq!(scratch.rows("Device", &[]), "d1,10 | d2,20 | d3,30");
}

#[test]
fn with_a_stream() {
    let topic = Topic::mocked(2);
    let connect = |studio: &mut Studio| {
        let properties = format!("bootstrap.servers={}\rsecurity.protocol=PLAINTEXT", topic.endpoint);
        studio.press("jjjj\r^A", "Auto-Map Fields").press(&format!("{properties}^S"), "Fill fields");
        studio.press("^S", "Filled 2").press("\r\r", "The list of streams is the test");
    };
    tell_the_stream_story(&topic.name, &connect, &|lines| {
        _ = topic.send(1, &lines.lines().collect::<Vec<_>>())
    });
}
