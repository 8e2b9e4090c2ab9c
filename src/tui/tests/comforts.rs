//! What makes a day in the studio easier: undo, duplicates, grids, the mouse and the user's keys.

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::{buffer::Buffer, layout::Rect, style::Color};

use super::{Config, Studio};

impl Studio {
    #[track_caller]
    fn point(&mut self, kind: MouseEventKind, words: &str) -> &mut Self {
        let screen = self.screen();
        let place =
            |(row, line): (usize, &str)| Some((row as u16, line[..line.find(words)?].chars().count() as u16));
        let (row, column) = screen.lines().enumerate().find_map(place).expect(words);
        self.app.event(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self.settle();
        self
    }

    #[track_caller]
    fn click(&mut self, words: &str) -> &mut Self {
        self.point(MouseEventKind::Down(MouseButton::Left), words)
    }

    #[track_caller]
    fn lacks(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(words), "`{words}` is on:\n{screen}");
        self
    }
}

#[test]
fn undoing_renames_keeps_the_data_and_redoing_brings_them_back() {
    let mut studio = Studio::on_the_demo();
    let before = studio.dump();
    studio
        .find("Contact")
        .press("<enter><down><C-u>tel<C-s>RParty<enter>")
        .find("CRM")
        .press("RSales<enter>");
    let after = studio.dump();
    studio.press("zzz").shows("Undone").press("z").shows("nothing has been edited");
    assert_eq!(studio.dump(), before);
    studio.find("Contact").press("v").shows("record 1 of 8").shows("555-0188").press("<esc>ZZZ");
    assert_eq!(studio.dump(), after);
    studio.find("Party").press("v").shows("555-0188");
}

#[test]
fn undo_asks_before_it_drops_data_and_leaves_another_processs_change_alone() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Support")
        .press("BHelp<enter>")
        .shows("HelpRow")
        .press("<enter><enter>")
        .shows("Help completed: 3 read");
    studio.press("z").shows("Drop stored data?").press("y").lacks("│ HelpRow").shows("8 records");
    studio.press("Z").shows("│ HelpRow").shows("Its stored data is gone");
    studio.apply_elsewhere("canonical.Loose.fields = {}").press("z").shows("changed elsewhere");
    assert!(studio.dump().contains("Loose"));
}

#[test]
fn a_collapsed_system_opens_when_one_of_its_nodes_is_sought() {
    Studio::on_the_demo()
        .find("Kunde")
        .press("-")
        .shows("Exports ▸ 4")
        .lacks("Kunde")
        .find("Account")
        .shows("Kunde");
}

#[test]
fn a_second_source_is_mapped_by_the_look_of_its_values_and_as_the_first_one_is() {
    let mut studio = Studio::on_the_demo();
    let rows = "who,contact,reach\nAda,ADA@example.com,+44 555 0101\n";
    std::fs::write(studio.folder.path().join("inbox/leads.csv"), rows).unwrap();
    studio.apply_elsewhere(
        r#"collection.Leads = { system = "Exports", path = "inbox/leads.csv", source = "Lead" }
        source.Lead.fields = { who = "string", contact = "string", reach = "string" }
        entity.Person.fields = { email = "string", phone = "string", region = "string" }
        transform.First = { from = "Kunde", to = "Person", map = { id = "lowerCase(Mail)", email = "Mail", region = "'EU'" } }"#,
    );
    studio
        .find("Lead")
        .press("tp<enter>Person<enter>")
        .shows("lowerCase(contact) ?")
        .shows("reach ?")
        .lacks("'EU'");
    studio.press("<C-a>").shows("Mapped 3 fields").shows("ada@example.com");
}

#[test]
fn columns_can_be_hidden_and_resized_and_have_a_profile() {
    let mut studio = Studio::on_the_demo();
    studio.find("Contact").press("vl<<").lacks("Harbour Bakery").press(">>>").shows("Harbour Bakery");
    studio.press("-s").lacks("Harbour Bakery").press("+").shows("Harbour Bakery");
    studio
        .press("$hp")
        .shows("Profile of balance")
        .shows("null       4 (50.0%)")
        .shows("greatest   12030")
        .shows("0     │███");
    studio.press("<esc>hp").shows("least      2019-11-20").shows("2019-11-20 │█");
}

#[test]
fn a_filtered_or_sorted_table_acts_on_the_row_that_is_selected() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("CRM")
        .press("r<enter>H")
        .shows("2 rows")
        .press("s<enter>")
        .shows("Run 1 · CRM")
        .press("<esc>");
    studio
        .press("/udy")
        .shows("0 of 2 rows")
        .press("<esc>ls")
        .press("s<enter>")
        .shows("Run ")
        .press("<esc>0pp")
        .shows("distinct   2");
    studio.press("<esc><esc>").find("Billing").press("!/zzz<enter>D").shows("there are no rows");
}

#[test]
fn the_mouse_selects_scrolls_and_presses_what_the_footer_shows() {
    let mut studio = Studio::on_the_demo();
    studio
        .click("Kunde")
        .shows("Rows leaving Billing")
        .click("Kunde")
        .shows("letzteRechnung")
        .click("esc back");
    studio
        .click("3 Monitor")
        .shows("Rows and rejects")
        .click("1 Pipelines")
        .find("Contact")
        .click("v view data");
    studio
        .click("555 0177")
        .shows("record 2 of 8")
        .point(MouseEventKind::ScrollDown, "555-0188")
        .shows("record 3 of 8");
    studio.press("y").shows("Copied phone");
}

#[test]
fn the_users_keys_and_colours_take_the_place_of_the_usual_ones() {
    let mut studio = Studio::configured("keys = { 'view data' = 'Ctrl-V', Rename = ['d'], Save = 'x' }");
    studio
        .find("Contact")
        .press("v")
        .lacks("record 1")
        .press("<C-v>")
        .shows("record 1 of 8")
        .press("<esc>d")
        .shows("Rename entity");
    studio.press("<esc>").find("Account-AnyContact").press("<enter>x").shows("companyx");

    let mut buffer = Buffer::empty(Rect::new(0, 0, 1, 1));
    buffer[(0, 0)].fg = Color::Cyan;
    Config::parse("theme.accent = 'blue'").unwrap().paint(&mut buffer);
    assert_ne!(buffer[(0, 0)].fg, Color::Cyan);
    for (text, words) in [
        ("keys.Renam = 'r'", "did you mean `Rename`"),
        ("keys.Quit = 'super-q'", "is no key"),
        ("theme.accent = 'teal'", "no colour"),
    ] {
        assert!(Config::parse(text).err().unwrap().contains(words), "{text}");
    }
}

#[test]
fn a_collection_no_longer_counts_the_rows_of_a_run_that_is_undone() {
    Studio::on_the_demo()
        .find("Account")
        .shows("✓ 6 rows")
        .press("u<C-s>")
        .shows("is undone")
        .lacks("✓ 6 rows");
}
