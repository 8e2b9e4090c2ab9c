//! What a screen is, and its table of actions.
//!
//! An action's key, footer hint, menu item, palette entry and the reason that it is unavailable
//! all come from one entry, so they cannot drift apart.

use std::any::Any;

use ratatui::{
    Frame,
    layout::{Position, Rect},
};

use super::keys::Input;
use crate::tui::context::{Context, Tone};

pub struct Action<S> {
    pub keys: &'static [&'static str],
    pub label: &'static str,
    footer: Option<&'static str>,
    in_menu: bool,
    /// Where this is false the action isn't there at all, and its keys are free.
    applies: fn(&S, &Context) -> bool,
    /// Called on every draw, so it looks only at what is in memory.
    available: fn(&S, &Context) -> Result<(), &'static str>,
    run: fn(&mut S, &mut Context),
}

impl<S> Action<S> {
    pub const fn new(
        keys: &'static [&'static str],
        label: &'static str,
        run: fn(&mut S, &mut Context),
    ) -> Self {
        Self {
            keys,
            label,
            footer: None,
            in_menu: false,
            applies: |_, _| true,
            available: |_, _| Ok(()),
            run,
        }
    }

    pub const fn footer(self, word: &'static str) -> Self {
        Self { footer: Some(word), ..self }
    }

    pub const fn menu(self) -> Self {
        Self { in_menu: true, ..self }
    }

    pub const fn when(self, applies: fn(&S, &Context) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub const fn needs(self, available: fn(&S, &Context) -> Result<(), &'static str>) -> Self {
        Self { available, ..self }
    }
}

pub fn require(condition: bool, why_not: &'static str) -> Result<(), &'static str> {
    condition.then_some(()).ok_or(why_not)
}

/// An action as it stands now.
#[derive(Clone)]
pub struct Offer {
    pub action: usize,
    pub keys: Vec<&'static str>,
    pub label: &'static str,
    pub footer: Option<&'static str>,
    pub in_menu: bool,
    pub unavailable: Option<&'static str>,
}

/// The canvas, or a dialog. The app draws a dialog's frame, and closes it on Esc.
pub trait Screen: View + Sized + 'static {
    const ACTIONS: &'static [Action<Self>];
    /// Those that all screens of its shape have.
    const SHARED: &'static [Action<Self>] = &[];

    fn opened(&mut self, _: &mut Context) {}

    fn has_only_shared(&self) -> bool {
        false
    }
}

pub trait View {
    fn title(&self) -> String;

    /// Its place among the tabs, if it is one and so fills the screen.
    fn tab(&self) -> Option<usize> {
        None
    }

    /// The room that it would like inside its frame. It gets as much of that as there is.
    fn width(&self) -> u16 {
        u16::MAX
    }

    fn height(&self, _width: u16) -> u16 {
        u16::MAX
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, context: &Context);

    /// Where the last draw put the text cursor.
    fn cursor(&self) -> Option<Position> {
        None
    }

    /// Gets whatever no action took.
    fn input(&mut self, input: &Input, context: &mut Context);

    /// Whether printable keys are text just now.
    fn takes_text(&self) -> bool {
        false
    }

    fn opens_by_double_click(&self) -> bool {
        false
    }

    /// Whether leaving would lose something.
    fn has_edits(&self) -> bool {
        false
    }

    /// The workspace's state has changed.
    fn changed(&mut self, _: &mut Context) {}
}

/// Any screen, as the app holds it.
pub trait Layer: View {
    fn offers(&self, context: &Context) -> Vec<Offer>;
    fn act(&mut self, action: usize, context: &mut Context);
    fn as_any(&mut self) -> &mut dyn Any;
}

impl<S: Screen> Layer for S {
    fn offers(&self, context: &Context) -> Vec<Offer> {
        let chosen = |label| context.config.keys_for(label, self.takes_text());
        let all = S::ACTIONS.iter().chain(S::SHARED).enumerate().skip(if self.has_only_shared() {
            S::ACTIONS.len()
        } else {
            0
        });
        let actions: Vec<_> = all.filter(|(_, action)| (action.applies)(self, context)).collect();
        // A key that the user has given to one action is taken from any other.
        let taken: Vec<_> = actions.iter().filter_map(|(_, action)| chosen(action.label)).flatten().collect();
        let offer = |(at, action): (usize, &Action<S>)| {
            let Action { keys, label, footer, in_menu, .. } = *action;
            let usual = || keys.iter().filter(|key| !taken.contains(key)).copied().collect();
            let keys = chosen(label).map_or_else(usual, Vec::from);
            Offer {
                action: at,
                keys,
                label,
                footer,
                in_menu,
                unavailable: (action.available)(self, context).err(),
            }
        };
        actions.into_iter().map(offer).collect()
    }

    fn act(&mut self, action: usize, context: &mut Context) {
        let action = S::ACTIONS.get(action).unwrap_or_else(|| &S::SHARED[action - S::ACTIONS.len()]);
        match require((action.applies)(self, context), "it no longer applies")
            .and_then(|()| (action.available)(self, context))
        {
            Ok(()) => (action.run)(self, context),
            Err(why) => context.say(Tone::Warning, format!("{}: {why}", action.label)),
        }
    }

    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}
