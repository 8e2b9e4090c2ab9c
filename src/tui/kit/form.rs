//! Forms, and wizards, which are forms in steps. A dialog gives the fields, and the form owns
//! layout, focus, scrolling and errors.

use std::{collections::HashMap, rc::Rc};

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use super::{
    keys::Input,
    line::LineInput,
    list::Cursor,
    screen::{Action, Screen, View},
    text, theme,
};
use crate::{model::Setting, tui::context::Context};

/// What has been entered, by key. A choice gives its label, and a switch `true` or nothing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Values(HashMap<&'static str, String>);

impl Values {
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn optional(&self, key: &str) -> Option<String> {
        Some(self.get(key).to_owned()).filter(|text| !text.is_empty())
    }
}

type Check = Rc<dyn Fn(&str) -> Result<(), String>>;

pub struct Field {
    key: &'static str,
    label: String,
    hint: String,
    control: Control,
    check: Check,
    error: Option<String>,
}

enum Control {
    Text(Box<LineInput>),
    /// Each option's label and what it means, and the chosen one.
    Choice(Vec<(&'static str, &'static str)>, usize),
    Switch(bool),
    /// Only read: a heading if there is no text.
    Note(String),
}

impl Field {
    fn new(key: &'static str, label: &str, control: Control) -> Self {
        Self {
            key,
            label: label.into(),
            hint: String::new(),
            control,
            check: Rc::new(|_| Ok(())),
            error: None,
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
        Self::text(setting.key, setting.label, text).hint(setting.help).check(check)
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
        Self { check: Rc::new(check), ..self }
    }

    fn value(&self) -> String {
        match &self.control {
            // A delimiter can be a tab or a space.
            Control::Text(input) if input.text().len() == 1 => input.text().into(),
            Control::Text(input) => input.value().into(),
            Control::Choice(options, chosen) => options[*chosen].0.into(),
            Control::Switch(true) => "true".into(),
            Control::Switch(false) | Control::Note(_) => String::new(),
        }
    }

    fn restore(&mut self, value: &str) {
        match &mut self.control {
            Control::Text(input) if input.value() != value => input.replace(value),
            Control::Choice(options, chosen) => {
                *chosen = options.iter().position(|(label, _)| *label == value).unwrap_or(*chosen)
            }
            Control::Switch(on) => *on = !value.is_empty(),
            _ => {}
        }
    }
}

pub type Step = (&'static str, Box<dyn Fn(&Values) -> Vec<Field>>);
type Submit = Box<dyn Fn(&Values, &mut Context)>;

pub struct Form {
    title: String,
    steps: Vec<Step>,
    step: usize,
    fields: Vec<Field>,
    /// What was entered on all steps so far.
    values: Values,
    edited: bool,
    focus: usize,
    scroll: Cursor,
    caret: Option<Position>,
    button: &'static str,
    /// It closes the form, or refuses.
    submit: Submit,
}

impl Form {
    pub fn new(
        title: impl Into<String>,
        fields: Vec<Field>,
        button: &'static str,
        submit: impl Fn(&Values, &mut Context) + 'static,
    ) -> Self {
        let focus = fields.iter().position(|field| !field.key.is_empty()).unwrap_or(0);
        let (title, submit) = (title.into(), Box::new(submit));
        Self {
            title,
            steps: Vec::new(),
            step: 0,
            fields,
            values: Values::default(),
            edited: false,
            focus,
            scroll: Cursor::default(),
            caret: None,
            button,
            submit,
        }
    }

    /// Each step's fields are made from what the steps before it were given.
    pub fn wizard(
        title: &str,
        steps: Vec<Step>,
        button: &'static str,
        submit: impl Fn(&Values, &mut Context) + 'static,
    ) -> Self {
        let first = steps[0].1(&Values::default());
        Self { steps, ..Self::new(title, first, button, submit) }
    }

    fn is_last(&self) -> bool {
        self.step + 1 >= self.steps.len()
    }

    fn keep_values(&mut self) {
        self.values.0.extend(self.fields.iter().map(|field| (field.key, field.value())));
    }

    fn go_to(&mut self, step: usize) {
        self.keep_values();
        (self.step, self.fields) = (step, self.steps[step].1(&self.values));
        for field in &mut self.fields {
            self.values.0.get(field.key).into_iter().for_each(|value| field.restore(value));
        }
        self.focus = self.fields.iter().position(|field| !field.key.is_empty()).unwrap_or(0);
    }

    /// Goes on by one step, or through all that are left. It stops at the first field that is wrong.
    fn advance(&mut self, all_the_way: bool, context: &mut Context) {
        self.fields.iter_mut().for_each(|field| field.error = (field.check)(&field.value()).err());
        if let Some(wrong) = self.fields.iter().position(|field| field.error.is_some()) {
            self.focus = wrong;
        } else if self.is_last() {
            self.keep_values();
            (self.submit)(&self.values, context);
        } else {
            self.go_to(self.step + 1);
            all_the_way.then(|| self.advance(true, context));
        }
    }

    fn step_focus(&mut self, forward: bool) {
        let count = self.fields.len();
        let others = (1..=count)
            .map(|distance| (self.focus + if forward { distance } else { count - distance }) % count);
        self.focus = others.into_iter().find(|&at| !self.fields[at].key.is_empty()).unwrap_or(self.focus);
    }

    fn label_width(&self) -> usize {
        text::widest(
            self.fields
                .iter()
                .filter(|field| !matches!(&field.control, Control::Note(text) if text.is_empty()))
                .map(|field| &field.label),
            0,
            30,
        ) + 2
    }

    /// Each line, with its field and whether it is that field's first.
    fn lines(&self, width: u16) -> Vec<(usize, bool, Line<'static>)> {
        let labels = self.label_width();
        let mut lines = Vec::new();
        for (at, field) in self.fields.iter().enumerate() {
            let (focused, indent) =
                (at == self.focus && !field.key.is_empty(), if field.label.is_empty() { 0 } else { labels });
            let room = width.saturating_sub(indent as u16);
            let radio = |(option, (label, _)): (usize, &(&str, &str)), chosen| {
                Span::styled(
                    format!("({}) {label}   ", if option == chosen { "•" } else { " " }),
                    theme::label(focused && option == chosen),
                )
            };
            let mut own = match &field.control {
                Control::Note(text) if text.is_empty() => {
                    lines.extend([
                        (at, false, Line::default()),
                        (at, false, Line::styled(field.label.clone(), theme::STRONG)),
                    ]);
                    continue;
                }
                Control::Note(text) => text::wrap(text, room, theme::PLAIN),
                Control::Text(_) => vec![Line::default()],
                Control::Choice(options, chosen) => {
                    vec![options.iter().enumerate().map(|option| radio(option, *chosen)).collect()]
                }
                Control::Switch(on) => {
                    vec![Line::styled(if *on { "[x]" } else { "[ ]" }, theme::label(focused))]
                }
            };
            own.extend(
                field.error.iter().flat_map(|error| text::wrap(&format!("✗ {error}"), room, theme::BAD)),
            );
            for (index, line) in own.into_iter().enumerate() {
                let label =
                    text::cell(if index == 0 { &field.label } else { "" }, indent, theme::label(focused));
                let style = line.style;
                lines.push((
                    at,
                    index == 0,
                    std::iter::once(label)
                        .chain(line.spans.into_iter().map(|span| span.patch_style(style)))
                        .collect(),
                ));
            }
        }
        lines
    }

    fn hint(&self) -> &str {
        match self.fields.get(self.focus) {
            Some(Field { control: Control::Choice(options, chosen), .. }) => options[*chosen].1,
            field => field.map_or("", |field| &field.hint),
        }
    }
}

impl Screen for Form {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Next step", |form: &mut Self, context| form.advance(false, context))
            .footer("next")
            .when(|form, _| !form.is_last()),
        Action::new(&["enter"], "Submit", |form: &mut Self, context| form.advance(false, context))
            .footer("submit")
            .when(|form, _| form.is_last()),
        Action::new(&["ctrl-s"], "Submit from any step", |form, context| form.advance(true, context)),
        Action::new(&["tab", "down"], "Next field", |form: &mut Self, _| form.step_focus(true))
            .footer("next field"),
        Action::new(&["shift-tab", "up"], "Previous field", |form, _| form.step_focus(false)),
        Action::new(&["esc"], "Back one step", |form: &mut Self, _| form.go_to(form.step - 1))
            .when(|form, _| form.step > 0),
    ];
}

impl View for Form {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn width(&self) -> u16 {
        76
    }

    fn height(&self, width: u16) -> u16 {
        let lines = self.lines(width).len().min(200) as u16;
        4 + if self.steps.is_empty() { lines } else { lines.max(5) + 2 }
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        if !self.steps.is_empty() {
            let names: Vec<_> = self.steps.iter().map(|(name, _)| *name).collect();
            text::put_lines(frame, &mut area, vec![text::tabs(&names, self.step, " › "), Line::default()]);
        }
        let button =
            Line::styled(format!("[ {} ]", if self.is_last() { self.button } else { "Next" }), theme::FOCUS)
                .right_aligned();
        frame.render_widget(button, text::take_last_rows(&mut area, 1));
        text::draw_lines(
            frame,
            text::take_last_rows(&mut area, 2),
            text::wrap(self.hint(), area.width, theme::DIM),
        );
        text::take_last_rows(&mut area, 1);
        let (lines, labels) = (self.lines(area.width), self.label_width());
        self.scroll.at = lines.iter().rposition(|(field, ..)| *field == self.focus).unwrap_or(0);
        self.caret = None;
        for (mut row, (at, is_first, line)) in
            area.rows().zip(&lines[self.scroll.window(lines.len(), area.height.into())])
        {
            frame.render_widget(line, row);
            if let (Control::Text(input), true) = (&self.fields[*at].control, is_first) {
                self.caret = input
                    .draw_labelled(frame, &mut row, (&self.fields[*at].label, labels), *at == self.focus)
                    .or(self.caret);
            }
        }
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        let Some(field) = self.fields.get_mut(self.focus) else { return };
        let before = field.value();
        match (&mut field.control, input.name()) {
            (Control::Text(line), _) => _ = line.input(input),
            (Control::Choice(options, chosen), "right" | "l" | "space") => {
                *chosen = (*chosen + 1) % options.len()
            }
            (Control::Choice(options, chosen), "left" | "h") => {
                *chosen = (*chosen + options.len() - 1) % options.len()
            }
            (Control::Switch(on), "space" | "left" | "right") => *on = !*on,
            _ => {}
        }
        if field.value() != before {
            self.edited = true;
            field.error = field.error.take().and_then(|_| (field.check)(&field.value()).err());
        }
    }

    fn takes_text(&self) -> bool {
        matches!(self.fields.get(self.focus), Some(Field { control: Control::Text(_), .. }))
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}
