//! Presses keys on the real app, and reads an in-memory screen.

mod comforts;
mod documents;
mod history;
mod monkey;

use std::{collections::HashSet, sync::Arc};

use crossterm::event::Event;
use ratatui::{Terminal, backend::TestBackend};
use tokio::{runtime::Runtime, sync::mpsc};

use super::{
    app::{App, Start},
    config::Config,
    context::Message,
    kit::keys,
};
use crate::{
    model::Persistence,
    parallel::STACK_BYTES,
    workspace::{Caution, Workspace, demo},
};

struct Studio {
    app: App,
    messages: mpsc::UnboundedReceiver<Message>,
    size: (u16, u16),
    _runtime: Runtime,
    folder: tempfile::TempDir,
}

fn key(name: &str) -> Event {
    let name = name.replace("C-", "ctrl-").replace("backtab", "shift-tab");
    Event::Key(keys::event(&name).unwrap())
}

impl Studio {
    fn on_the_demo() -> Self {
        Self::configured("")
    }

    fn configured(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtime =
            tokio::runtime::Builder::new_current_thread().thread_stack_size(STACK_BYTES).build().unwrap();
        let (sender, messages) = mpsc::unbounded_channel();
        let app = App::new(
            Arc::new(demo::open(folder.path()).unwrap()),
            Config::parse(config).unwrap(),
            Start::default(),
            runtime.handle().clone(),
            sender,
        );
        let mut studio = Self { app, messages, size: (140, 40), _runtime: runtime, folder };
        studio.settle();
        studio
    }

    /// Changes by other processes are looked for only when a test says so.
    fn settle(&mut self) {
        while !self.app.context.is_idle() {
            if let Some(done @ Message::Done(..)) = self.messages.blocking_recv() {
                self.app.message(done);
            }
        }
    }

    /// Types `keys`, with names in angle brackets, and waits for background work after each.
    fn press(&mut self, keys: &str) -> &mut Self {
        let mut rest = keys;
        while let Some(first) = rest.chars().next() {
            let (name, after) = rest
                .strip_prefix('<')
                .and_then(|named| named.split_once('>'))
                .unwrap_or(rest.split_at(first.len_utf8()));
            self.app.event(key(name));
            self.settle();
            self.screen();
            let offers = self.app.offers();
            let mut keys = HashSet::new();
            assert!(
                offers.iter().flat_map(|offer| &offer.keys).all(|key| keys.insert(key)),
                "a key is bound twice on:\n{}",
                self.screen()
            );
            rest = after;
        }
        self
    }

    fn find(&mut self, node: &str) -> &mut Self {
        self.press(&format!("/{node}<enter>"))
    }

    fn screen(&mut self) -> String {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap();
        let rows = terminal.backend().buffer().content.chunks(self.size.0.max(1).into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n")
            .collect()
    }

    #[track_caller]
    fn shows(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(words), "`{words}` is not on:\n{screen}");
        self
    }

    fn dump(&self) -> String {
        self.app.context.workspace.dump(None).unwrap()
    }

    /// Applies definitions as another process would.
    fn apply_elsewhere(&mut self, text: &str) -> &mut Self {
        let path = self.folder.path().join("other.toml");
        std::fs::write(&path, text).unwrap();
        Workspace::at(self.folder.path()).unwrap().apply(&path, false, None, Caution::default()).unwrap();
        self.app.message(Message::Changed);
        self.settle();
        self
    }
}

#[test]
fn the_canvas_draws_a_shared_node_on_each_branch_and_says_how_each_stands() {
    let mut studio = Studio::on_the_demo();
    insta::assert_snapshot!(studio.screen().lines().skip(2).take(12).collect::<Vec<_>>().join("\n"));
    studio.find("Kunde").press("ll").shows("Rows leaving Billing ▸ AnyContact · 1 reject").shows("1249.90");
}

#[test]
fn an_action_that_is_unavailable_says_why() {
    Studio::on_the_demo().find("AnyContact").press("v").shows("only an entity stores records");
}

#[test]
fn executing_takes_new_files_and_all_files_once_nothing_is_new_or_the_mapping_has_changed() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Support")
        .press("r")
        .shows("(•) New files")
        .press("<enter>")
        .shows("Support completed: 3 read")
        .shows("9 records");
    studio.press("r").shows("(•) All files").press("<esc>");
    std::fs::write(studio.folder.path().join("inbox/crm/more.csv"), "E-mail\nnew@example.com\n").unwrap();
    studio.find("Account-AnyContact").press("<enter><C-d>upperCase(company)<C-s>");
    studio.find("CRM").press("r").shows("(•) All files").shows("The mapping has changed since 1 file loaded");
    studio.press(" ").shows("(•) Chosen files").press("<enter>").shows("CRM completed: 7 read");
}

#[test]
fn view_data_filters_includes_and_orders() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Contact")
        .press("v")
        .shows("record 1 of 8")
        .press("/balanc")
        .shows("balance decimal")
        .press("<tab> > 1<tab>city<tab>balance desc<enter>");
    studio.shows("record 1 of 3").press("<enter>").shows("city     Tromsø         Tromsø");
}

#[test]
fn view_data_reaches_every_record_of_a_large_entity() {
    let mut studio = Studio::on_the_demo();
    let rows: String =
        (0..9_000).map(|row| format!("{row:04}@z.example,Firm {:04}\n", 8_999 - row)).collect();
    std::fs::write(studio.folder.path().join("inbox/crm/more.csv"), format!("E-mail,Company\n{rows}"))
        .unwrap();
    studio
        .find("CRM")
        .press("r<enter>")
        .find("Contact")
        .press("v/contains(id, '@z.')<enter>G")
        .shows("record 9,000 of 9,000")
        .shows("8999@z.example");
    studio
        .press("lsG")
        .shows("0000@z.example")
        .press("sG")
        .shows("8999@z.example")
        .press("g")
        .shows("Firm 8999");
}

#[test]
fn renaming_a_field_keeps_its_column_its_mappings_and_its_values() {
    let mut studio = Studio::on_the_demo();
    studio.find("Account").press("<enter><C-u>firm<C-s>").find("Contact").press("<enter><down><C-u>tel<C-s>");
    let dump = studio.dump();
    assert!(dump.contains(r#"firm = { type = "string", alias = "company", was = "company" }"#), "{dump}");
    assert!(dump.contains("name = \"firm\"") && dump.contains("tel = \"phone\""), "{dump}");
    studio.press("RParty<enter>v").shows("Party · record 1 of 8").shows("555-0188");
}

#[test]
fn the_schema_and_code_tabs_update_each_other_and_reset_undoes_both() {
    let mut studio = Studio::on_the_demo();
    studio.find("AnyContact").press("<enter><tab>js<enter><C-t>").shows(r#"name = "json""#);
    studio
        .press("<end><enter>vip = \"bool\"")
        .shows("did you mean `boolean`?")
        .press("<C-t>")
        .shows("[canonical.AnyContact.fields]");
    studio
        .press("<left>ean<C-t>")
        .shows("vip             boolean")
        .press("<C-r>y")
        .shows("name            string")
        .press("<esc>")
        .shows("Rows leaving");
}

#[test]
fn inferring_again_adds_new_columns_and_keeps_chosen_types() {
    let mut studio = Studio::on_the_demo();
    std::fs::write(studio.folder.path().join("inbox/crm/more.csv"), "E-mail,Zip\nnew@example.com,60614\n")
        .unwrap();
    studio.find("Account").press("<enter><C-f>").shows("Inference added or changed `Zip`");
    studio
        .press("<down><down><down><down><down><down><tab>str<enter><C-f>")
        .shows("suit the rows as they are")
        .press("<C-s>");
    studio.press("<enter><C-f><C-s>");
    assert!(studio.dump().contains("Zip = \"string\""));
}

#[test]
fn a_transform_with_no_id_asks_and_then_shows_as_unfinished() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Account")
        .press("tt<enter><enter>eFirm<C-s><C-s>")
        .shows("Save without an id?")
        .press("y")
        .shows("not ready");
    studio.press("r").shows("doesn't map `id`");
}

#[test]
fn one_undo_brings_back_a_script_that_was_typed_over() {
    Studio::on_the_demo()
        .find("Requester-AnyContact")
        .press("<enter><C-a>x<C-z>")
        .shows("tickets: row.tickets.len()");
}

#[test]
fn saving_a_dialog_unchanged_changes_nothing() {
    let mut studio = Studio::on_the_demo();
    let odd = studio
        .dump()
        .replace(
            "[source.Kunde.fields]",
            "[source.Kunde]\ndescription = \"two\\nlines\"\n[source.Kunde.fields]",
        )
        .replace("name = \"Firma\"", "name = \"trim(\\nFirma)\"")
        .replace("path = \"inbox/support\"", "path = \"inbox/support\"\ndelimiter = \"\\t\"");
    let before = studio.apply_elsewhere(&odd).dump();
    for node in
        ["Exports", "Support", "Kunde", "Requester", "Kunde-AnyContact", "Requester-AnyContact", "Contact"]
    {
        studio.find(node).press("e<C-s>").shows("Saved");
    }
    assert_eq!(studio.dump(), before);
}

#[test]
fn a_mistake_is_refused_where_it_is_typed_and_leaving_asks_first() {
    let mut studio = Studio::on_the_demo();
    let before = studio.dump();
    studio
        .find("Account-AnyContact")
        .press("<enter><C-d>trim(compny)")
        .shows("did you mean `company`?")
        .press("<C-s>")
        .shows("Fix this first");
    studio
        .press("<esc>")
        .shows("Leave without saving?")
        .press("<enter>")
        .shows("trim(compny)")
        .press("<esc>y");
    assert_eq!(studio.dump(), before);
}

#[test]
fn a_canonical_can_lead_to_a_second_canonical_and_a_second_entity() {
    let mut studio = Studio::on_the_demo();
    studio.find("AnyContact").press("tp<enter><enter>cPlace<enter>city<C-s><C-a><C-s>");
    studio.press("<enter>p<enter><enter>eCity<C-s>city<C-s>").find("Billing").press("r<enter>");
    studio.find("City").press("v").shows("record 1 of 3").shows("Köln");
}

#[test]
fn deleting_says_what_else_goes_and_an_entity_needs_its_name() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Billing")
        .press("d")
        .shows("what collection `Billing` loaded from 1 file")
        .press("y")
        .shows("6 records");
    studio
        .find("Contact")
        .press("d")
        .shows("transform `AnyContact-Contact`")
        .press("<enter>")
        .shows("type Contact");
    studio.press("Contact<enter>").shows("Deleted entity Contact").shows("Map fields");
}

#[test]
fn another_processs_change_shows_and_saving_over_it_asks() {
    let mut studio = Studio::on_the_demo();
    studio.find("Contact").press("p<right>");
    studio.apply_elsewhere(
        &studio
            .dump()
            .replace("[entity.Contact.fields]", "[entity.Contact]\ncommit-size = 5\n[entity.Contact.fields]"),
    );
    studio.press("<enter>").shows("has been changed or deleted since").press("y");
    assert_eq!(studio.app.context.pipeline().schemas["Contact"].persistence, Persistence::Replace);
    studio.apply_elsewhere("canonical.Loose.fields = {}").shows("Loose");
}

#[test]
fn properties_show_what_was_detected_beside_a_preview_that_follows_each_setting() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Billing")
        .press("e<right>")
        .shows("Next runs")
        .press("<tab>0 9 * * 1")
        .shows("09:00:00 UTC")
        .press("<C-t>")
        .shows("; (detected)")
        .shows("Köln");
    studio
        .press("<tab><tab><tab><tab><tab><tab><tab><tab><tab>Köln")
        .shows("Preview of inbox/billing/kunden.csv");
    assert_eq!(studio.screen().matches("Köln").count(), 1, "it is null in the preview");
    studio.press("<C-t><tab>*.csv<enter>").shows("press S to start it").press("P").shows("Paused Billing");
    let dump = studio.dump();
    assert!(
        ["schedule = \"0 9 * * 1\"", "nulls = \"Köln\"", "pattern = \"*.csv\""]
            .iter()
            .all(|line| dump.contains(line)),
        "{dump}"
    );
}

#[test]
fn run_status_leads_to_a_failed_file_which_can_be_retried() {
    let mut studio = Studio::on_the_demo();
    let path = studio.folder.path().join("inbox/crm/more.csv");
    std::fs::write(&path, "E-mail\n\"new@example.com\n").unwrap();
    studio
        .find("CRM")
        .press("r<enter>i")
        .shows("Last Processed")
        .shows("1 file could not be loaded")
        .press("<enter>")
        .shows("Files · failed")
        .shows("never closed");
    std::fs::write(&path, "E-mail,Zip\nnew@example.com,60614\n").unwrap();
    studio
        .press("r")
        .shows("CRM completed: 1 read")
        .shows("There are none")
        .press("<esc><esc>")
        .shows("columns differ");
    studio.press("A").shows("Accepted").shows("✓ 7 rows");
    assert!(studio.dump().contains("Zip = \"int\""));
}

#[test]
fn the_monitor_leads_from_a_collection_to_its_runs_files_and_rejects() {
    let mut studio = Studio::on_the_demo();
    studio
        .press("3")
        .shows("1 reject")
        .press("/rej<enter>")
        .shows("! Billing: 1 reject waiting")
        .press("t")
        .shows("these collections · 7 days");
    studio
        .press("<enter>")
        .shows("Runs · Billing")
        .press("<enter>")
        .shows("inbox/billing/kunden.csv")
        .press("<enter>")
        .shows("Rejects · inbox/billing/kunden.csv")
        .shows("Saldo");
    studio
        .press("<esc><esc><esc>2jjj")
        .shows("Fields of AnyContact")
        .shows("Kunde")
        .shows("Firma")
        .press("<enter>")
        .shows("Rows leaving");
}
