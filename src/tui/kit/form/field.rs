//! The kinds of field that a form can have.

use std::{collections::HashMap, rc::Rc};

use ratatui::text::{Line, Span};

use crate::{
    model::{Setting, Settings},
    tui::kit::{keys::Input, line::LineInput, text, theme},
};

/// A choice of more options than this has a line for each.
pub(super) const LONG: usize = 4;

/// What has been entered, by key. A choice gives its label, and a switch `true` or nothing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Values(pub(super) HashMap<&'static str, String>);

impl Values {
    /// Puts what was entered for some settings into `settings`. A choice that is left at its default isn't written.
    pub fn apply(&self, declared: &[Setting], settings: &mut Settings) {
        for setting in declared {
            let value = self.get(setting.key);
            let is_default = setting.choices.first().is_some_and(|(default, _)| *default == value)
                && settings.get(setting.key) != Some(value);
            if !(setting.secret && value == Settings::STORED) {
                settings.set(setting.key, if is_default { "" } else { value });
            }
        }
    }

    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn optional(&self, key: &str) -> Option<String> {
        Some(self.get(key).to_owned()).filter(|text| !text.is_empty())
    }
}

type Check = Rc<dyn Fn(&str, &Values) -> Result<(), String>>;

pub struct Field {
    pub(super) key: &'static str,
    pub(super) label: String,
    hint: String,
    pub(super) control: Control,
    check: Check,
    pub(super) error: Option<String>,
    /// It is there only while this other field has one of these values.
    pub(super) only_with: Option<(&'static str, &'static [&'static str])>,
    pub(super) is_secret: bool,
}

pub(super) enum Control {
    Text(Box<LineInput>),
    /// Each option's label and what it means, and the chosen one.
    Choice(Vec<(&'static str, &'static str)>, usize),
    /// One of many, which are listed in a picker.
    Pick(Vec<String>, String),
    Switch(bool),
    /// Only read: a heading if there is no text.
    Note(String),
    /// A note that follows what is entered.
    Live(fn(&Values) -> String),
}

impl Field {
    fn new(key: &'static str, label: &str, control: Control) -> Self {
        Self {
            key,
            label: label.into(),
            hint: String::new(),
            control,
            check: Rc::new(|_, _| Ok(())),
            error: None,
            only_with: None,
            is_secret: false,
        }
    }

    pub fn text(key: &'static str, label: &str, text: &str) -> Self {
        Self::new(key, label, Control::Text(Box::new(LineInput::new(text))))
    }

    pub fn choice(
        key: &'static str,
        label: &str,
        options: Vec<(&'static str, &'static str)>,
        chosen: usize,
    ) -> Self {
        Self::new(key, label, Control::Choice(options, chosen))
    }

    pub fn pick(key: &'static str, label: &str, options: Vec<String>, chosen: &str) -> Self {
        let chosen =
            options.iter().find(|option| *option == chosen).or(options.first()).cloned().unwrap_or_default();
        Self::new(key, label, Control::Pick(options, chosen))
    }

    pub fn switch(key: &'static str, label: &str, on: bool) -> Self {
        Self::new(key, label, Control::Switch(on))
    }

    pub fn note(label: &str, text: &str) -> Self {
        Self::new("", label, Control::Note(text.into()))
    }

    pub fn heading(label: &str) -> Self {
        Self::note(label, "")
    }

    pub fn setting(setting: Setting, text: &str) -> Self {
        let check = move |text: &str| match text {
            "" if setting.required => Err("this is needed".into()),
            "" => Ok(()),
            _ => setting.accepts(text),
        };
        let from_environment = text.starts_with(Settings::FROM_ENVIRONMENT);
        let field = match setting.choices {
            [_, ..] if !from_environment => Self::choice(
                setting.key,
                setting.label,
                setting.choices.into(),
                setting.choices.iter().position(|(value, _)| *value == text).unwrap_or(0),
            ),
            _ if setting.secret && !from_environment && !text.is_empty() => {
                Self::text(setting.key, setting.label, "").or(Settings::STORED)
            }
            _ => Self::text(setting.key, setting.label, text),
        };
        let hint = if setting.secret {
            format!("{}. It is stored encrypted; env:NAME reads a variable instead.", setting.help)
        } else {
            setting.help.into()
        };
        Self { only_with: setting.only_with, is_secret: setting.secret, ..field.hint(&hint).check(check) }
    }

    pub fn live(label: &str, text: fn(&Values) -> String) -> Self {
        Self::new("", label, Control::Live(text))
    }

    pub fn only_with(self, key: &'static str, values: &'static [&'static str]) -> Self {
        Self { only_with: Some((key, values)), ..self }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// The value that an empty field stands for.
    pub fn or(mut self, default: &str) -> Self {
        if let Control::Text(input) = &mut self.control {
            input.placeholder = default.into();
        }
        self
    }

    /// What to show while the field is empty.
    pub fn ghost(mut self, ghost: &str) -> Self {
        if let Control::Text(input) = &mut self.control {
            input.ghost = ghost.into();
        }
        self
    }

    pub fn check(self, check: impl Fn(&str) -> Result<(), String> + 'static) -> Self {
        self.check_among(move |text, _| check(text))
    }

    /// For a check that depends on other fields.
    pub fn check_among(self, check: impl Fn(&str, &Values) -> Result<(), String> + 'static) -> Self {
        Self { check: Rc::new(check), ..self }
    }

    pub(super) fn value(&self) -> String {
        match &self.control {
            // A delimiter can be a tab or a space.
            Control::Text(input) if input.text().len() == 1 => input.text().into(),
            Control::Text(input) => input.value().into(),
            Control::Choice(options, chosen) => options[*chosen].0.into(),
            Control::Pick(_, chosen) => chosen.clone(),
            Control::Switch(true) => "true".into(),
            Control::Switch(false) | Control::Note(_) | Control::Live(_) => String::new(),
        }
    }

    pub(super) fn validate(&mut self, values: &Values) {
        self.error = (self.check)(&self.value(), values).err();
    }

    pub(super) fn help(&self) -> &str {
        if let Control::Choice(options, chosen) = &self.control { options[*chosen].1 } else { &self.hint }
    }

    /// True if its value changed.
    pub(super) fn input(&mut self, input: &Input, values: &Values) -> bool {
        let before = self.value();
        match (&mut self.control, input.name()) {
            (Control::Text(line), _) => _ = line.input(input),
            (Control::Choice(options, chosen), "right" | "l" | "space" | "down" | "j") => {
                *chosen = (*chosen + 1) % options.len()
            }
            (Control::Choice(options, chosen), "left" | "h" | "up" | "k") => {
                *chosen = (*chosen + options.len() - 1) % options.len()
            }
            (Control::Pick(options, chosen), key @ ("left" | "right")) if !options.is_empty() => {
                let at = options.iter().position(|option| option == chosen).unwrap_or(0)
                    + if key == "right" { 1 } else { options.len() - 1 };
                chosen.clone_from(&options[at % options.len()]);
            }
            (Control::Switch(on), "space" | "left" | "right") => *on = !*on,
            _ => {}
        }
        if self.error.is_some() {
            self.validate(values);
        }
        self.value() != before
    }

    /// What stands right of its label. A text input is drawn over its first line.
    pub(super) fn lines(&self, room: u16, focused: bool, values: &Values) -> Vec<Line<'static>> {
        let mut lines = match &self.control {
            Control::Note(text) => text::wrap(text, room, theme::PLAIN),
            Control::Live(text) => text::wrap(&text(values), room, theme::DIM),
            Control::Text(_) => vec![Line::default()],
            Control::Switch(on) => vec![Line::styled(if *on { "[x]" } else { "[ ]" }, theme::label(focused))],
            Control::Pick(_, chosen) => vec![Line::styled(
                format!("‹ {} ›", text::fit(chosen, room.saturating_sub(4).into())),
                theme::label(focused),
            )],
            Control::Choice(options, chosen) if options.len() > LONG => {
                let width = text::widest(options.iter().map(|(label, _)| label), 0, 30) + 6;
                let line = |(option, (label, help)): (usize, &(&str, &str))| {
                    Line::from(vec![
                        text::cell(
                            &format!("({}) {label}", if option == *chosen { "•" } else { " " }),
                            width,
                            theme::label(option == *chosen),
                        ),
                        Span::styled(text::fit(help, usize::from(room).saturating_sub(width)), theme::DIM),
                    ])
                };
                options.iter().enumerate().map(line).collect()
            }
            Control::Choice(options, chosen) => {
                let mut lines = vec![Line::default()];
                for (option, (label, _)) in options.iter().enumerate() {
                    let radio = Span::styled(
                        format!("({}) {label}   ", if option == *chosen { "•" } else { " " }),
                        theme::label(focused && option == *chosen),
                    );
                    match lines
                        .last_mut()
                        .filter(|line| option == 0 || line.width() + radio.width() <= usize::from(room) + 3)
                    {
                        Some(line) => line.push_span(radio),
                        None => lines.push(radio.into()),
                    }
                }
                lines
            }
        };
        lines.extend(self.error.iter().flat_map(|error| text::wrap(&format!("✗ {error}"), room, theme::BAD)));
        lines
    }

    pub(super) fn restore(&mut self, value: &str) {
        match &mut self.control {
            Control::Text(input) if input.value() != value => input.replace(value),
            Control::Choice(options, chosen) => {
                *chosen = options.iter().position(|(label, _)| *label == value).unwrap_or(*chosen)
            }
            Control::Pick(_, chosen) => *chosen = value.into(),
            Control::Switch(on) => *on = !value.is_empty(),
            _ => {}
        }
    }
}
