//! Keys, clicks, pastes and sizes at random, from a seed.

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use xxhash_rust::xxh3::xxh3_64;

use super::{Studio, key};
use crate::{data::Error, parallel::Cancel, tui::context::Outside, workspace};

const NAMED: [&str; 16] = [
    "enter",
    "enter",
    "esc",
    "esc",
    "tab",
    "backtab",
    "up",
    "down",
    "left",
    "right",
    "home",
    "end",
    "backspace",
    "pagedown",
    "f1",
    "space",
];
const PASTES: [&str; 7] = ["", "a\r\nb", "\x1b[2J\x07", "漢字👩‍👩‍👧e\u{301}", "concat(name, 'x')", "'", "\t\0"];
/// A paste or a key here could name a file or a host outside the test's folder.
const OUTWARD: [&str; 7] =
    ["Data Source", "Upload", "Export", "Pick a file", "Edit system", "Delivery", "Browse"];
const PER_WORKSPACE: u64 = 2_500;

fn play(seed: u64, steps: u64) {
    let mut studio = Studio::on_the_demo();
    for step in 0..steps {
        let chance = xxh3_64(&[seed, step].map(u64::to_le_bytes).concat());
        let (pick, other) = ((chance >> 8) as usize & 0xffff, (chance >> 32) as u16);
        let offered: Vec<_> = studio.app.offers().into_iter().flat_map(|offer| offer.keys).collect();
        let mouse = |kind| {
            Event::Mouse(MouseEvent {
                kind,
                column: pick as u16 % 150,
                row: other % 45,
                modifiers: KeyModifiers::NONE,
            })
        };
        let event = match chance % 100 {
            _ if OUTWARD.iter().any(|title| studio.app.title().contains(title)) => key("esc"),
            0..35 => key(NAMED[pick % NAMED.len()]),
            35..65 if !offered.is_empty() => key(offered[pick % offered.len()]),
            35..82 => key(&char::from(b'!' + (pick % 94) as u8).to_string()),
            82..86 => key(&format!("ctrl-{}", char::from(b'a' + (pick % 26) as u8))),
            86..90 => Event::Paste(PASTES[pick % PASTES.len()].into()),
            90..94 => mouse(MouseEventKind::Down(MouseButton::Left)),
            94..96 => mouse(MouseEventKind::ScrollDown),
            _ => {
                studio.size =
                    [(80, 24), (pick as u16 % 130, other % 40), (pick as u16 % 251, other % 71)][pick % 3];
                Event::Resize(studio.size.0, studio.size.1)
            }
        };
        studio.app.event(event);
        match studio.app.take_outside() {
            Some(Outside::Edit { then, .. }) => {
                studio.app.resume(|context| then(Err(Error::input("there is no editor")), context))
            }
            _ => studio.app.resume(|_| {}),
        }
        studio.settle();
        assert!(
            !studio.screen().contains("failed unexpectedly"),
            "a job panicked at step {step} of seed {seed}"
        );
    }
    let workspace = &studio.app.context.workspace;
    assert_eq!(workspace::check(&workspace.catalog().unwrap().pipeline).errors, [""; 0], "seed {seed}");
    assert_eq!(workspace.check_store(&Cancel::default()).unwrap().faults, [""; 0], "seed {seed}");
}

#[test]
fn a_few_random_keys_spoil_nothing() {
    play(0, 1_500);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_random_keys_spoil_nothing() {
    std::thread::scope(|scope| {
        for first in [1, 2] {
            crate::parallel::spawn(scope, move || {
                (first..=100_000 / PER_WORKSPACE).step_by(2).for_each(|seed| play(seed, PER_WORKSPACE))
            });
        }
    });
}
