//! Forms, and those in several steps or tabs. A dialog gives the fields, and the form owns
//! layout, focus, scrolling and errors.

mod field;
mod preview;

pub use field::{Field, Values};
pub use preview::{Preview, Previewed};
use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
};

use self::field::{Control, LONG};
use super::{
    keys::Input,
    list::Cursor,
    picker::{Item, Picker},
    screen::{Action, Screen, View},
    text, theme,
};
use crate::{data::Result, model::Settings, tui::context::Context};

const WIDTH: u16 = 76;
/// The room for the fields, when there is a preview beside them.
const NARROW: u16 = 42;

pub type Step = (&'static str, Box<dyn Fn(&Values) -> Vec<Field>>);
type Submit = Box<dyn Fn(&Values, &mut Context)>;

pub struct Form {
    title: String,
    steps: Vec<Step>,
    step: usize,
    /// Whether the steps can be taken in any order, and any of them submits.
    is_tabbed: bool,
    fields: Vec<Field>,
    /// What has been entered on all steps so far.
    values: Values,
    edited: bool,
    shows_secrets: bool,
    focus: usize,
    scroll: Cursor,
    /// As last drawn, for the mouse.
    field_of_line: Vec<usize>,
    caret: Option<Position>,
    preview: Option<Preview>,
    /// Opens a dialog that fills fields in.
    filler: Option<Submit>,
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
        let (title, submit) = (title.into(), Box::new(submit));
        let mut form = Self {
            title,
            steps: Vec::new(),
            step: 0,
            is_tabbed: false,
            fields: Vec::new(),
            values: Values::default(),
            edited: false,
            shows_secrets: false,
            focus: 0,
            scroll: Cursor::default(),
            field_of_line: Vec::new(),
            caret: None,
            preview: None,
            filler: None,
            button,
            submit,
        };
        form.show(fields);
        form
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

    pub fn tabbed(mut self, preview: Preview) -> Self {
        (0..self.steps.len()).rev().for_each(|step| self.go_to(step));
        Self { is_tabbed: true, ..self.beside(preview) }
    }

    pub fn beside(self, preview: Preview) -> Self {
        Self { preview: Some(preview), ..self }
    }

    pub fn focused_on(mut self, key: &str) -> Self {
        self.focus = (0..self.fields.len())
            .find(|&at| self.takes_focus(at) && self.fields[at].key == key)
            .unwrap_or(self.focus);
        self
    }

    pub fn filled_by(self, filler: impl Fn(&Values, &mut Context) + 'static) -> Self {
        Self { filler: Some(Box::new(filler)), ..self }
    }

    /// Sets fields of any step.
    pub fn fill(&mut self, values: impl IntoIterator<Item = (&'static str, String)>, context: &mut Context) {
        self.values.0.extend(values);
        let (fields, focus) = (std::mem::take(&mut self.fields), self.focus);
        self.show(fields);
        (self.focus, self.edited) = (if self.takes_focus(focus) { focus } else { self.focus }, true);
        self.refresh_preview(false, context);
    }

    /// Goes to the first field that `is_meant` picks by its key, on any step.
    pub fn return_to(&mut self, is_meant: impl Fn(&str) -> bool) {
        for step in 0..self.steps.len() {
            self.go_to(step);
            if let Some(at) =
                (0..self.fields.len()).find(|&at| self.takes_focus(at) && is_meant(self.fields[at].key))
            {
                return self.focus = at;
            }
        }
    }

    fn show_preview(&mut self, shown: Result<Previewed>, _: &mut Context) {
        for (key, listed) in shown.iter().flat_map(|shown| &shown.options) {
            if let Some(Control::Pick(options, _)) =
                self.fields.iter_mut().find(|field| field.key == *key).map(|field| &mut field.control)
            {
                options.clone_from(listed);
            }
        }
        self.preview.iter_mut().zip([shown]).for_each(|(preview, shown)| preview.shown = Some(shown));
    }

    fn focused(&self) -> Option<&Control> {
        self.fields.get(self.focus).map(|field| &field.control)
    }

    fn is_on_list(&self) -> bool {
        matches!(self.focused(), Some(Control::Choice(options, _)) if options.len() > LONG)
    }

    fn open_picker(&mut self, typed: Option<&Input>, context: &mut Context) {
        let Some(Field { key, label, control: Control::Pick(options, _), .. }) = self.fields.get(self.focus)
        else {
            return;
        };
        let (key, options, items) =
            (*key, options.clone(), options.iter().map(|option| Item::new(option, "")).collect());
        let picker = Picker::new(
            label,
            items,
            context.reply(move |form: &mut Self, at: usize, context| {
                form.fill([(key, options[at].clone())], context)
            }),
        );
        context.open(typed.into_iter().fold(picker, Picker::after));
    }

    fn is_last(&self) -> bool {
        self.is_tabbed || self.step + 1 >= self.steps.len()
    }

    fn is_shown(&self, field: &Field) -> bool {
        field.only_with.is_none_or(|(key, values)| {
            values.contains(&self.values.get(key))
                || self.values.get(key).starts_with(Settings::FROM_ENVIRONMENT)
        })
    }

    fn takes_focus(&self, at: usize) -> bool {
        !self.fields[at].key.is_empty() && self.is_shown(&self.fields[at])
    }

    /// A field that isn't shown counts as empty. It comes after the one that decides that.
    fn keep_values(&mut self) {
        for field in &self.fields {
            let value = if self.is_shown(field) { field.value() } else { String::new() };
            self.values.0.insert(field.key, value);
        }
    }

    fn show(&mut self, fields: Vec<Field>) {
        self.fields = fields;
        for field in &mut self.fields {
            self.values.0.get(field.key).into_iter().for_each(|value| field.restore(value));
        }
        self.keep_values();
        self.focus = (0..self.fields.len()).find(|&at| self.takes_focus(at)).unwrap_or(0);
    }

    fn go_to(&mut self, step: usize) {
        self.step = step;
        self.show(self.steps[step].1(&self.values));
    }

    /// Moves to the first field that is wrong, if any is.
    fn is_valid(&mut self) -> bool {
        let shown: Vec<usize> =
            (0..self.fields.len()).filter(|&at| self.is_shown(&self.fields[at])).collect();
        shown.iter().for_each(|&at| self.fields[at].validate(&self.values));
        shown
            .into_iter()
            .find(|&at| self.fields[at].error.is_some())
            .map(|wrong| self.focus = wrong)
            .is_none()
    }

    /// Goes on by one step, or through all that are left.
    fn advance(&mut self, all_the_way: bool, context: &mut Context) {
        match self.is_valid() {
            true if self.is_last() => (self.submit)(&self.values, context),
            true => {
                self.go_to(self.step + 1);
                all_the_way.then(|| self.advance(true, context));
            }
            false => {}
        }
    }

    fn switch_tab(&mut self, forward: bool) {
        if self.is_valid() {
            self.go_to((self.step + if forward { 1 } else { self.steps.len() - 1 }) % self.steps.len());
        }
    }

    fn step_focus(&mut self, forward: bool) {
        let count = self.fields.len();
        let mut others = (1..=count)
            .map(|distance| (self.focus + if forward { distance } else { count - distance }) % count);
        self.focus = others.find(|&at| self.takes_focus(at)).unwrap_or(self.focus);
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
        let (labels, mut lines) = (self.label_width(), Vec::new());
        for (at, field) in self.fields.iter().enumerate().filter(|(_, field)| self.is_shown(field)) {
            if matches!(&field.control, Control::Note(text) if text.is_empty()) {
                lines.extend([
                    (at, false, Line::default()),
                    (at, false, Line::styled(field.label.clone(), theme::STRONG)),
                ]);
                continue;
            }
            let (focused, indent) =
                (at == self.focus && !field.key.is_empty(), if field.label.is_empty() { 0 } else { labels });
            for (index, line) in field
                .lines(width.saturating_sub(indent as u16), focused, &self.values)
                .into_iter()
                .enumerate()
            {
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

    fn refresh_preview(&mut self, anyway: bool, context: &mut Context) {
        self.preview.iter_mut().for_each(|preview| preview.refresh(&self.values, anyway, context));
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
        Action::new(&["tab"], "Next field", |form: &mut Self, _| form.step_focus(true))
            .when(|form, _| form.is_on_list()),
        Action::new(&["shift-tab"], "Previous field", |form: &mut Self, _| form.step_focus(false))
            .when(|form, _| form.is_on_list()),
        Action::new(&["tab", "down"], "Next field", |form: &mut Self, _| form.step_focus(true))
            .footer("next field")
            .when(|form, _| !form.is_on_list()),
        Action::new(&["shift-tab", "up"], "Previous field", |form: &mut Self, _| form.step_focus(false))
            .when(|form, _| !form.is_on_list()),
        Action::new(&["space"], "Pick from the list", |form: &mut Self, context| {
            form.open_picker(None, context)
        })
        .footer("list")
        .when(|form, _| matches!(form.focused(), Some(Control::Pick(..)))),
        Action::new(&["f5"], "Refresh the preview", |form: &mut Self, context| {
            form.refresh_preview(true, context)
        })
        .footer("refresh")
        .when(|form, _| form.preview.as_ref().is_some_and(|preview| preview.step == form.step)),
        Action::new(&["ctrl-a"], "Auto-Map Fields", |form: &mut Self, context| {
            form.filler.iter().for_each(|open| open(&form.values, context))
        })
        .footer("auto-map fields")
        .when(|form, _| form.filler.is_some() && !form.is_on_list()),
        Action::new(&["ctrl-t", "pagedown"], "Next tab", |form: &mut Self, _| form.switch_tab(true))
            .footer("next tab")
            .when(|form, _| form.is_tabbed),
        Action::new(&["pageup"], "Previous tab", |form: &mut Self, _| form.switch_tab(false))
            .when(|form, _| form.is_tabbed),
        Action::new(&["ctrl-r"], "Show or hide what is typed for a secret", |form: &mut Self, _| {
            form.shows_secrets ^= true
        })
        .footer("show secret")
        .when(|form, _| form.fields.iter().any(|field| field.is_secret && form.is_shown(field))),
        Action::new(&["esc"], "Back one step", |form: &mut Self, _| form.go_to(form.step - 1))
            .when(|form, _| form.step > 0 && !form.is_tabbed),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.refresh_preview(false, context);
    }
}

impl View for Form {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn width(&self) -> u16 {
        if self.preview.is_some() {
            130
        } else if self.is_on_list() {
            96
        } else {
            WIDTH
        }
    }

    fn height(&self, width: u16) -> u16 {
        let lines = self.lines(width).len().min(200) as u16;
        let lines = lines.max(if self.preview.is_some() { 14 } else { 0 });
        4 + if self.steps.is_empty() { lines } else { lines.max(5) + 2 }
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        if !self.steps.is_empty() {
            let names: Vec<_> = self.steps.iter().map(|(name, _)| *name).collect();
            text::put_lines(
                frame,
                &mut area,
                vec![
                    text::tabs(&names, self.step, if self.is_tabbed { " " } else { " › " }),
                    Line::default(),
                ],
            );
        }
        let button =
            Line::styled(format!("[ {} ]", if self.is_last() { self.button } else { "Next" }), theme::FOCUS)
                .right_aligned();
        frame.render_widget(button, text::take_last_rows(&mut area, 1));
        text::draw_lines(
            frame,
            text::take_last_rows(&mut area, 2),
            text::wrap(self.fields.get(self.focus).map_or("", Field::help), area.width, theme::DIM),
        );
        text::take_last_rows(&mut area, 1);
        let preview = self.preview.as_ref().filter(|preview| preview.step == self.step);
        if let Some(preview) = preview {
            let room = usize::from(NARROW.max(area.width * 2 / 5));
            let fields = text::take_cells(&mut area, room);
            text::take_cells(&mut area, 2);
            preview.draw(frame, std::mem::replace(&mut area, fields));
        }
        let (lines, labels) = (self.lines(area.width), self.label_width());
        self.field_of_line = lines.iter().map(|(field, ..)| *field).collect();
        self.scroll.at = lines.iter().rposition(|(field, ..)| *field == self.focus).unwrap_or(0);
        self.caret = None;
        for (mut row, (at, is_first, line)) in
            area.rows().zip(&lines[self.scroll.window_in(lines.len(), area)])
        {
            frame.render_widget(line, row);
            let field = &mut self.fields[*at];
            if let (Control::Text(input), true) = (&mut field.control, is_first) {
                input.masked = field.is_secret
                    && !self.shows_secrets
                    && !input.text().starts_with(Settings::FROM_ENVIRONMENT);
                preview
                    .filter(|_| self.is_tabbed)
                    .into_iter()
                    .for_each(|preview| input.ghost = preview.ghost(field.key).into());
                self.caret = input
                    .draw_labelled(frame, &mut row, (&field.label, labels), *at == self.focus)
                    .or(self.caret);
            }
        }
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        if let Input::Click(_) = input {
            let fields = std::mem::take(&mut self.field_of_line);
            if self.scroll.navigate(input, fields.len(), true)
                && self.fields.get(fields[self.scroll.at]).is_some()
                && self.takes_focus(fields[self.scroll.at])
            {
                self.focus = fields[self.scroll.at];
            }
        } else if matches!(self.focused(), Some(Control::Pick(..))) && input.character().is_some() {
            self.open_picker(Some(input), context);
        } else if self.fields.get_mut(self.focus).is_some_and(|field| field.input(input, &self.values)) {
            self.edited = true;
            self.keep_values();
            self.refresh_preview(false, context);
        }
    }

    fn takes_text(&self) -> bool {
        matches!(
            self.fields.get(self.focus),
            Some(Field { control: Control::Text(_) | Control::Pick(..), .. })
        )
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}
