//! Why, rules, undo and rejects, by keys.

use super::Studio;

fn small() -> Studio {
    Studio { size: (80, 24), ..Studio::on_the_demo() }
}

#[test]
fn a_rule_shows_what_it_alters_before_it_is_saved_and_why_then_names_it() {
    let mut studio = small();
    studio
        .find("Contact")
        .press("C")
        .shows("CRM: 555-0177")
        .press("<enter>")
        .shows("+43 555 0177   +43 555 0177   555-0177");
    studio
        .press("<esc><esc>sphone<enter>jj<tab>CRM<enter>")
        .shows("0 created · 1 updated")
        .shows("+43 555 0177  555-0177");
    assert!(!studio.dump().contains("prefer"));
    studio.press("<C-s>").shows("Saved entity Contact");
    studio
        .press("vjllw")
        .shows("Rule: prefer CRM")
        .shows("beaten   +43 555 0177  Billing")
        .shows("kunden.csv line 4");
}

#[test]
fn a_run_is_tried_undone_and_redone_each_time_with_its_diff_first() {
    let mut studio = small();
    studio.find("Support").press("<enter>d").shows("1 created · 2 updated").shows("^S runs it");
    studio
        .press("<C-s>")
        .shows("Support completed")
        .press("u")
        .shows("0 created · 2 updated · 0 unchanged · 1 removed");
    studio.press("<C-s>").shows("Run 4 of Support is undone").press("<enter>").shows("undone").press("<esc>");
    studio.press("H").shows("undone").press("u").shows("Redo run 4").press("<C-s>").shows("completed");
    studio.press("d").shows("Diff of run 4").shows("hello@koyo-tea.example");
}

#[test]
fn a_reject_is_corrected_and_replayed() {
    let mut studio = small();
    studio
        .find("Billing")
        .press("!")
        .shows("Kunde.Saldo: `…` is not a number")
        .press("e")
        .shows("`offen` is not a number");
    studio
        .press("<esc><enter>c<C-a>Mühle;buero@muehle.example;;;1.000;<C-s>")
        .shows("1 read · 1 loaded")
        .shows("None of these is waiting");
    studio
        .press("<esc><esc>")
        .find("Contact")
        .press("vlllll")
        .shows("1000")
        .press("w")
        .shows("line 8, as correc");
}

#[test]
fn a_reject_leads_to_its_expression_with_its_row_and_is_replayed_or_dismissed() {
    let mut studio = small();
    studio.apply_elsewhere(
        "transform.Kunde-AnyContact = { from = 'Kunde', to = 'AnyContact', map = { email = 'Mail', balance = '1 / Saldo' } }",
    );
    studio.find("Billing").press("<enter><enter>!").shows("division by zero");
    studio.press("e").shows("Row 1 of 1").shows("shop@lantern").shows("✗ division by zero");
    studio.press("<C-d>Saldo<C-s>r").shows("1 read · 1 loaded").press("x<enter>").shows("Exported 1 reject");
    studio.press("dy").shows("Dismissed 1 reject").shows("No rejects are waiting");
}

#[test]
fn each_parent_look_ups_shared_functions_and_checks_show_their_values_as_they_are_typed() {
    let mut studio = Studio::on_the_demo();
    studio.press("F<C-a>fn twice(n) { 2 * n }<C-s>").shows("Saved the shared functions");
    studio.find("Requester").press("tp<enter><enter>eTicket<enter>city<C-s>");
    studio
        .press("<up><up><up>tickets<enter>account.mailbox<enter><enter><enter>twice(item)<enter>")
        .shows("Row 1 of 3")
        .shows("8022");
    studio.press("lookup('Contact', account.mailbox).city<C-n><C-n>").shows("Köln");
    studio
        .press("<C-s>")
        .find("Ticket")
        .press("Vplaced<tab>city == 'Köln'<tab>l<enter>")
        .shows("Saved entity Ticket");
    studio.find("Support").press("<enter><enter>").shows("1 row failed the check `placed`");
    studio.find("Ticket").press("v").shows("post@morgenrot.example/8204");
}

#[test]
fn a_record_is_erased_from_the_grid() {
    let mut studio = small();
    studio.find("Contact").press("vX<enter>").shows("type erase to confirm").press("erase<enter>");
    studio.shows("Erased 1 stored row and 0 rejects").shows("record 1 of 7");
}
