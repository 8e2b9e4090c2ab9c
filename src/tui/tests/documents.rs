//! From a folder of PDFs to files and to records.

use super::Studio;
use crate::{model::Destination, workspace::Caution};

const BILLS: &str = r#"
system.Exports = { kind = "folder", root = "." }
collection.Bills = { system = "Exports", path = "inbox/invoices", pattern = "*.pdf", unstructured = true }
entity.Bill.fields = { number = "string", total = "decimal" }
"#;

fn with_bills(package: Option<&str>) -> Studio {
    let mut studio = Studio::on_the_demo();
    let path = studio.folder.path().join("bills.toml");
    std::fs::write(&path, BILLS).unwrap();
    studio.app.context.workspace.apply(&path, false, package, Caution::default()).unwrap();
    studio.app.context.refresh();
    studio.settle();
    studio
}

#[test]
fn rules_are_typed_beside_a_document_and_load_to_either_destination() {
    let mut studio = with_bills(None);
    studio.find("Bills").shows("Documents of Bills").press("<right><enter><C-n>Bill<enter>");
    studio.press("Invoice no").shows("2 of 2 · INV-1001").press("<tab>").shows("2 of 2 · INV-1002");
    studio
        .press("<down>aftr = 'x'")
        .shows("did you mean `after`")
        .press("<C-u>Total due")
        .shows("2 of 2 · 75.00");
    studio.press("<C-s>").shows("Bills Load").press("<enter>").shows("__source_collection_extraction_dump__");
    studio
        .press("<C-s>")
        .find("Bills")
        .press("r<C-s>")
        .find("Bill")
        .press("b<enter><enter>")
        .shows("INV-1001,1360.00");

    studio.press("<esc><esc><left><enter><tab>").shows("New").press("<C-s>");
    assert_eq!(
        studio.app.context.pipeline().extractors["BillsExtractor"].destination,
        Destination::DataModel
    );
    studio.find("Bill").press("v").shows("No records to display.").press("<esc>");
    studio.press("dBill<enter>").find("Bills").press("<right>").shows("Entity Extractor");
    assert!(studio.app.context.pipeline().extractor_of("Bills").is_none());
}

#[test]
fn a_name_that_is_no_entitys_blocks_loading_to_the_data_model() {
    let mut studio = with_bills(None);
    studio.find("Bills").press("<right><enter><C-n>Account<enter>Bill to<C-u>line = 1<C-s><enter><tab>");
    studio.shows("Not Entity").shows("are not entity types").press("<C-s>").shows("Configure Load");
}

#[test]
fn what_a_package_defines_is_not_deleted_or_edited() {
    let mut studio = with_bills(Some("billing"));
    studio.find("Bill").press("d").shows("it comes from a package");
    studio
        .find("Bills")
        .press("<right><enter><C-n>Bill<enter>Invoice no<C-s>")
        .shows("comes from the package `billing`");
}

#[test]
fn one_of_several_entities_is_deleted_and_a_new_root_is_chosen() {
    let mut studio = Studio::on_the_demo();
    studio
        .find("Invoices")
        .press("e<C-t>")
        .shows("Documents need no settings")
        .shows("INV-1002.pdf")
        .press("<C-s>");
    studio.find("InvoiceLine").press("dInvoiceLine<enter>").shows("Invoices Load");
    studio
        .find("InvoiceFields")
        .press("<right><enter><tab><C-o><C-n>out<enter>")
        .shows("Root URL  out")
        .press("<C-s>");
    let (_, extractor) = studio.app.context.pipeline().extractor_of("Invoices").unwrap();
    assert_eq!(
        (extractor.entities.len(), extractor.root(), extractor.destination),
        (1, "out", Destination::External)
    );
}
