//! Undo and redo of the changes to definitions that were made in this studio.

use super::{
    context::{Context, Tone},
    dialogs::nodes,
    kit::{
        picker,
        screen::{Action, require},
    },
};
use crate::{
    data::{Kind, words},
    workspace::{Applied, Caution},
};

const KEPT: usize = 100;
const UNDO: usize = 0;
const REDO: usize = 1;

/// For each direction, the changes that it takes back, with the words for each. The newest is last.
#[derive(Default)]
pub struct Edits([Vec<(Applied, String)>; 2]);

impl Edits {
    pub fn note(&mut self, applied: &Applied) {
        if !applied.changes.is_empty() {
            let changes = applied.changes.iter().map(|(change, what)| format!("{change} {what}"));
            let surplus = self.0[UNDO].len().saturating_sub(KEPT - 1);
            self.0[UNDO].drain(..surplus);
            self.0[UNDO].push((applied.clone(), words::some_of(changes).replace('`', "")));
            self.0[REDO].clear();
        }
    }
}

pub const fn undo<S>() -> Action<S> {
    Action::new(&["z"], "Undo the last edit", |_, context| turn(UNDO, Caution::default(), context))
        .footer("undo edit")
        .needs(|_, context| require(!context.edits.0[UNDO].is_empty(), "nothing has been edited here"))
}

pub const fn redo<S>() -> Action<S> {
    Action::new(&["Z"], "Redo the edit", |_, context| turn(REDO, Caution::default(), context))
        .footer("redo edit")
        .needs(|_, context| require(!context.edits.0[REDO].is_empty(), "no edit has been undone"))
}

fn turn(direction: usize, caution: Caution, context: &mut Context) {
    let Some((edit, what)) = context.edits.0[direction].last().cloned() else { return };
    let lost_data = !edit.losses.is_empty();
    context.spawn(
        move |workspace| workspace.revert(&edit, caution),
        move |outcome, context| match outcome {
            Ok(applied) => {
                context.edits.0[direction].pop();
                context.edits.0[1 - direction].push((applied.clone(), what.clone()));
                nodes::show(applied, format!("{}: {what}", ["Undone", "Redone"][direction]), context);
                if lost_data {
                    let advice = "Its stored data is gone; executing with All files loads it anew.";
                    context.say(Tone::Warning, format!("The definitions are back. {advice}"));
                }
            }
            Err(error) if error.kind == Kind::DataLoss => {
                let message = format!("This drops, for good:\n{}", error.cause.unwrap_or_default());
                picker::confirm(context, "Drop stored data?", &message, "Drop it", move |context| {
                    turn(direction, Caution { force: true, ..caution }, context)
                });
            }
            Err(error) => context.say(Tone::Bad, error),
        },
    );
    context.hold_keys();
}
