//! A document's text, with a form feed between its pages.

use std::io::{Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use mail_parser::{MessageParser, MimeHeaders};
use quick_xml::{escape::resolve_predefined_entity, events::Event};

use super::pdf;
use crate::data::limits;

pub const PAGE_END: char = '\u{c}';
pub const LINE_ENDS: [char; 2] = ['\n', PAGE_END];
/// What stands between the cells of a table's row.
pub(super) const GAP: &str = "  ";

fn extension(path: &str) -> String {
    path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

pub fn too_large() -> String {
    format!("a document, and its text, has at most {} MiB", limits::ROW_BYTES >> 20)
}

/// An error is a reason for a person to read.
pub fn text_of(path: &str, bytes: &[u8]) -> Result<String, String> {
    let text = match (extension(path).as_str(), bytes) {
        ("pdf", _) | (_, [b'%', b'P', b'D', b'F', b'-', ..]) => pdf::text_of(bytes)?,
        ("docx", [0xd0, 0xcf, 0x11, 0xe0, ..]) => {
            return Err("it is encrypted; save it without a password".into());
        }
        (_, [0xd0, 0xcf, 0x11, 0xe0, ..]) => {
            return Err("it is in an old Office format; save it as docx, PDF or eml".into());
        }
        ("docx", _) | (_, [b'P', b'K', 3, 4, ..]) => {
            word(bytes).map_err(|why| format!("it is not a sound docx file: {why}"))?
        }
        ("eml", _) => mail(bytes)?,
        ("html" | "htm" | "xhtml", _) => html(&plain(bytes)?)?,
        ("md" | "markdown", _) => plain(bytes)?.replace("**", "").replace("__", ""),
        _ => plain(bytes)?,
    };
    match text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ") {
        text if text.len() > limits::ROW_BYTES => Err(too_large()),
        text if text.trim().is_empty() => Err("it has no text".into()),
        text => Ok(text),
    }
}

fn plain(bytes: &[u8]) -> Result<String, String> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    Some(detector.guess(None, Utf8Detection::Allow).decode(bytes).0.into_owned())
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| {
            "it is no text, Markdown, HTML, PDF, docx or e-mail file; an image needs text recognition first"
                .into()
        })
}

fn html(source: &str) -> Result<String, String> {
    let config = html2text::config::with_decorator(html2text::render::TrivialDecorator::new())
        .allow_width_overflow()
        .use_doc_css();
    let text = config
        .string_from_read(source.as_bytes(), 2_000)
        .map_err(|why| format!("its HTML cannot be read: {why}"))?;
    let is_border = |line: &&str| !line.is_empty() && line.chars().all(|c| "─┬┴┼ ".contains(c));
    let cells = |line: &str| line.split('│').map(str::trim).collect::<Vec<_>>().join(GAP);
    Ok(text.lines().filter(|line| !is_border(line)).map(cells).collect::<Vec<_>>().join("\n"))
}

/// The main headers and the body, and then each attached PDF or docx file as further pages.
fn mail(bytes: &[u8]) -> Result<String, String> {
    let message = MessageParser::default().parse(bytes).ok_or("it is not an e-mail")?;
    let people = |people: &mail_parser::Address<'_>| {
        let person = |each: &mail_parser::Addr<'_>| {
            format!("{} <{}>", each.name().unwrap_or_default(), each.address().unwrap_or_default())
                .trim()
                .to_owned()
        };
        people.iter().map(person).collect::<Vec<_>>().join(", ")
    };
    let headers = [
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Date", message.date().map(mail_parser::DateTime::to_rfc3339).map(|at| at.replacen('T', " ", 1))),
        ("Subject", message.subject().map(String::from)),
    ];
    let mut text: String =
        headers.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?))).collect();
    for part in message.text_bodies() {
        let body = part.text_contents().unwrap_or_default();
        text.extend(["\n".into(), if part.is_text_html() { html(body)? } else { body.to_owned() }]);
    }
    for (name, part) in message.attachments().filter_map(|part| Some((part.attachment_name()?, part))) {
        if matches!(extension(name).as_str(), "pdf" | "docx") {
            text.push(PAGE_END);
            text.push_str(
                &text_of(name, part.contents()).map_err(|why| format!("its attachment `{name}`: {why}"))?,
            );
        }
    }
    Ok(text)
}

/// Its headers, its body and its footers.
fn word(bytes: &[u8]) -> Result<String, Box<dyn std::error::Error>> {
    let (mut archive, mut text) = (zip::ZipArchive::new(Cursor::new(bytes))?, String::new());
    let numbered = |part: &'static str| (1..=3).map(move |nth| format!("word/{part}{nth}.xml"));
    for name in numbered("header").chain(["word/document.xml".into()]).chain(numbered("footer")) {
        let mut xml = String::new();
        match archive.by_name(&name) {
            Err(zip::result::ZipError::FileNotFound) if !name.contains("document") => continue,
            part => part?.take(limits::ROW_BYTES as u64 + 1).read_to_string(&mut xml)?,
        };
        if xml.len() > limits::ROW_BYTES {
            return Err(too_large().into());
        }
        word_part(&xml, &mut text)?;
    }
    Ok(text)
}

fn word_part(xml: &str, text: &mut String) -> Result<(), Box<dyn std::error::Error>> {
    let (mut reader, mut is_text, mut cells) = (quick_xml::Reader::from_str(xml), false, 0_usize);
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => is_text = true,
                "tc" => cells += 1,
                // Tab stops are no tabs, and a fallback repeats the text box beside it.
                "tabs" | "Fallback" => _ = reader.read_to_end(tag.name())?,
                "tab" => text.push_str(GAP),
                "br" if tag.try_get_attribute("w:type")?.is_some_and(|kind| &*kind.value == "page") => {
                    text.push(PAGE_END)
                }
                "lastRenderedPageBreak" if !text.trim_end_matches('\n').ends_with(PAGE_END) && cells == 0 => {
                    text.push(PAGE_END)
                }
                "br" | "cr" => text.push(if cells > 0 { ' ' } else { '\n' }),
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "t" => is_text = false,
                "tc" => (cells, _) = (cells.saturating_sub(1), text.push(' ')),
                "p" if cells > 0 => text.push(' '),
                "p" | "tr" => text.push('\n'),
                _ => {}
            },
            Event::Text(part) if is_text => text.push_str(&part.xml10_content()),
            Event::GeneralRef(name) if is_text => match name.resolve_char_ref()? {
                Some(character) => text.push(character),
                None => text.push_str(resolve_predefined_entity(&name).unwrap_or_default()),
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
