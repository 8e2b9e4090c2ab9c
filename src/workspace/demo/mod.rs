//! The sample workspace, whose files are built into the binary.

mod shop;

use std::{fs, path::Path};

pub use shop::Shop;

use super::{Caution, Workspace};
use crate::{
    data::{Error, Result},
    engine::Request,
    parallel::Cancel,
};

macro_rules! demo_files {
    ($($path:literal),*) => { [$(($path, include_bytes!(concat!("../../../demo/contacts/", $path)).as_slice())),*] };
}

const PIPELINE: &str = "pipeline.toml";
const FILES: [(&str, &[u8]); 7] = demo_files!(
    "pipeline.toml",
    "inbox/crm/accounts.csv",
    "inbox/billing/kunden.csv",
    "inbox/support/contacts.jsonl",
    "inbox/invoices/INV-1001.pdf",
    "inbox/invoices/INV-1002.pdf",
    "inbox/invoices/INV-1003.html"
);
/// Support is left for the user to run.
const LOADED: [&str; 3] = ["CRM", "Billing", "Invoices"];

/// Sets the demo up in an empty folder, or opens the one that is already there.
pub fn open(folder: &Path) -> Result<Workspace> {
    let workspace = Workspace::at(folder)?;
    if workspace.exists() && folder.join(FILES[1].0).parent().is_some_and(Path::exists) {
        return Ok(workspace);
    }
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::input(format!("{} is not empty", folder.display()))
            .hint("give the demo a folder of its own"));
    }
    for (path, content) in FILES.map(|(path, content)| (folder.join(path), content)) {
        let written =
            fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, content));
        written.map_err(|cause| Error::io(format!("cannot write {}", path.display()), &cause))?;
    }
    workspace.apply(&folder.join(PIPELINE), false, None, Caution::default())?;
    for collection in LOADED {
        workspace.run(collection, &Request::default(), &Cancel::default(), &|_| {})?;
    }
    Ok(workspace)
}
