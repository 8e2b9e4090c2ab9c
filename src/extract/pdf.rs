//! A PDF's text, in lines as they stand on the page.
//!
//! A damaged file can send the library into endless recursion, which no thread survives. So files are read by
//! child processes, each of which serves one after another.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Mutex, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use pdf_extract::{Dictionary, Document, MediaBox, ObjectId, OutputDev, OutputError, Transform};

use super::document::{GAP, PAGE_END};

/// The command that makes this program a child.
pub const COMMAND: &str = "read-pdfs";
const PATIENCE: Duration = Duration::from_secs(60);
const DAMAGED: &str = "the PDF is damaged";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
static IDLE: Mutex<Vec<(Child, BufReader<ChildStdout>)>> = Mutex::new(Vec::new());

/// Names a program that calls [`serve`] when it is given [`COMMAND`]. Without one, files are read in this process.
pub fn isolate_in(program: PathBuf) {
    let _ = PROGRAM.set(program);
}

pub fn text_of(bytes: &[u8]) -> Result<String, String> {
    let Some(program) = PROGRAM.get() else { return read(bytes) };
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let start = || {
        use std::os::unix::process::CommandExt;
        // In a group of its own, it is not ended by the Ctrl-C that cancels a run.
        let mut child = Command::new(program)
            .arg(COMMAND)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok((child, replies))
    };
    let waiting = idle().pop();
    let (mut child, mut replies) = waiting
        .map_or_else(start, Ok)
        .map_err(|cause: io::Error| format!("the reader of PDFs did not start: {cause}"))?;
    let (requests, mut reply) = (child.stdin.as_mut().expect("it is piped"), String::new());
    let exchanged = requests
        .write_all(&bytes.len().to_le_bytes())
        .and_then(|()| requests.write_all(bytes))
        .and_then(|()| replies.read_line(&mut reply));
    match exchanged.ok().and_then(|_| serde_json::from_str(&reply).ok()) {
        Some(outcome) => {
            idle().push((child, replies));
            outcome
        }
        None => {
            let _ = child.kill().and_then(|()| child.wait());
            Err(format!("{DAMAGED}: reading it crashed, or took over {} seconds", PATIENCE.as_secs()))
        }
    }
}

/// Answers each file on the standard input with a line of JSON, until that closes.
pub fn serve() -> io::Result<()> {
    let ((begin, begun), (end, ended)) =
        (crossbeam_channel::bounded::<()>(1), crossbeam_channel::bounded::<()>(1));
    thread::spawn(move || {
        if begun.iter().any(|()| ended.recv_timeout(PATIENCE).is_err()) {
            std::process::exit(1);
        }
    });
    let (mut requests, mut length) = (io::stdin().lock(), 0_usize.to_le_bytes());
    while requests.read_exact(&mut length).is_ok() {
        let mut bytes = vec![0; usize::from_le_bytes(length)];
        requests.read_exact(&mut bytes)?;
        let outcome = (begin.send(()), read(&bytes), end.send(())).1;
        writeln!(io::stdout(), "{}", serde_json::json!(outcome))?;
    }
    Ok(())
}

fn read(bytes: &[u8]) -> Result<String, String> {
    let attempt = || {
        let locked = || "the PDF is encrypted; save it without a password".to_owned();
        let has_lock = || memchr::memmem::find(bytes, b"/Encrypt").is_some();
        let mut document = Document::load_mem(bytes)
            .map_err(|why| if has_lock() { locked() } else { format!("{DAMAGED}: {why}") })?;
        if document.is_encrypted() {
            document.decrypt("").map_err(|_| locked())?;
        }
        let mut pages = Pages {
            entries: document.page_iter().map(|page| entries(&document, page)).collect(),
            ..Pages::default()
        };
        pdf_extract::output_doc(&document, &mut pages).map_err(|why| format!("{DAMAGED}: {why}"))?;
        match pages.text.pop() {
            None => Err(format!("{DAMAGED}: it has no pages")),
            _ if pages.text.trim().is_empty() => {
                Err("the PDF has no text, only images; it needs text recognition first".into())
            }
            _ => Ok(pages.text),
        }
    };
    std::panic::catch_unwind(attempt).unwrap_or_else(|_| Err(DAMAGED.into()))
}

/// What has been typed into a page's form, each with the corners of its box.
fn entries(document: &Document, page: ObjectId) -> Vec<([f64; 4], String)> {
    let entry = |widget: &Dictionary| {
        let parent = || widget.get_deref(b"Parent", document)?.as_dict()?.get_deref(b"V", document);
        let value =
            pdf_extract::decode_text_string(widget.get_deref(b"V", document).or_else(|_| parent()).ok()?)
                .ok()?;
        let corners = widget
            .get_deref(b"Rect", document)
            .ok()?
            .as_array()
            .ok()?
            .iter()
            .map(|at| at.as_float().ok().map(f64::from));
        Some((
            corners.collect::<Option<Vec<_>>>()?.try_into().ok()?,
            value.split_whitespace().collect::<Vec<_>>().join(" "),
        ))
    };
    document.get_page_annotations(page).into_iter().flatten().filter_map(entry).collect()
}

struct Glyph {
    x: f64,
    y: f64,
    width: f64,
    size: f64,
    text: std::ops::Range<usize>,
}

#[derive(Default)]
struct Pages {
    text: String,
    /// Of the page in hand, in the order that they were drawn.
    glyphs: Vec<Glyph>,
    letters: String,
    /// Of this page and those after it.
    entries: std::collections::VecDeque<Vec<([f64; 4], String)>>,
}

impl OutputDev for Pages {
    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        Ok(())
    }

    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _: f64,
        size: f64,
        letters: &str,
    ) -> Result<(), OutputError> {
        // Along the direction of writing and across it, so that a turned page reads like any other.
        let (scale, start) = (at.m11.hypot(at.m12).max(f64::MIN_POSITIVE), self.letters.len());
        let (cos, sin) = (at.m11 / scale, at.m12 / scale);
        for letter in letters.chars().filter(|letter| !letter.is_control()) {
            match ["ff", "fi", "fl", "ffi", "ffl"].get((letter as usize).wrapping_sub('ﬀ' as usize)) {
                Some(ligature) => self.letters.push_str(ligature),
                None => self.letters.push(letter),
            }
        }
        let (x, y, size) = (at.m31 * cos + at.m32 * sin, at.m32 * cos - at.m31 * sin, (size * scale).abs());
        self.glyphs.push(Glyph { x, y, width: width * size, size, text: start..self.letters.len() });
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        for ([left, bottom, _, top], value) in self.entries.pop_front().unwrap_or_default() {
            // It joins the line that runs through its box, which is its label's.
            let y = self
                .glyphs
                .iter()
                .map(|glyph| glyph.y)
                .find(|y| (bottom - 2.0..top).contains(y))
                .unwrap_or(bottom);
            self.glyphs.push(Glyph {
                x: left,
                y,
                width: 0.0,
                size: 8.0,
                text: self.letters.len()..self.letters.len() + value.len(),
            });
            self.letters.push_str(&value);
        }
        self.glyphs.sort_by(|a, b| b.y.total_cmp(&a.y));
        for line in self.glyphs.chunk_by_mut(|a, b| a.y - b.y < 0.4 * a.size.min(b.size)) {
            line.sort_by(|a, b| a.x.total_cmp(&b.x));
            let (mut last, mut is_spaced): (Option<&Glyph>, _) = (None, false);
            for glyph in &*line {
                let letters = &self.letters[glyph.text.clone()];
                if letters.trim().is_empty() {
                    is_spaced |= !letters.is_empty();
                    continue;
                }
                match last.map(|last| (last, (glyph.x - last.x - last.width) / glyph.size)) {
                    // Some programs make bold type by drawing it twice.
                    Some((last, _))
                        if glyph.x - last.x < 0.2 * last.width
                            && self.letters[last.text.clone()] == *letters =>
                    {
                        continue;
                    }
                    Some((_, gap)) if gap > 0.9 => self.text.push_str(GAP),
                    Some((_, gap)) if gap > 0.15 || is_spaced => self.text.push(' '),
                    _ => {}
                }
                self.text.push_str(letters);
                (last, is_spaced) = (Some(glyph), false);
            }
            self.text.push('\n');
        }
        self.text.push(PAGE_END);
        self.glyphs.clear();
        self.letters.clear();
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
