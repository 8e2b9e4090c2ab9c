//! What other programs read about braid: its man page, shell completions and JSON Schema.

use clap_complete::Shell;
use clap_mangen::Man;

use super::{Status, command, output::Output};
use crate::{
    data::{Error, Result},
    workspace::json_schema,
};

pub fn schema(out: &mut Output) -> Result<Status> {
    out.text(&format!("{:#}\n", json_schema())).map(|()| Status::Done)
}

pub fn completions(shell: Shell, out: &mut Output) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "braid", &mut script);
    out.text(&String::from_utf8_lossy(&script)).map(|()| Status::Done)
}

/// One page, with a section for each command.
pub fn man(out: &mut Output) -> Result<Status> {
    let render = || {
        let (mut page, whole) = (Vec::new(), Man::new(command()));
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        whole.render_options_section(&mut page)?;
        for each in command().get_subcommands() {
            let (mut section, man) = (Vec::new(), Man::new(each.clone().disable_help_flag(true)));
            man.render_synopsis_section(&mut section)?;
            man.render_description_section(&mut section)?;
            man.render_options_section(&mut section)?;
            let section = String::from_utf8_lossy(&section)
                .replace(".SH SYNOPSIS", &format!(".SH \"BRAID {}\"", each.get_name().to_uppercase()));
            page.extend(section.replace(".SH DESCRIPTION", ".PP").replace(".SH OPTIONS\n", "").bytes());
        }
        whole.render_extra_section(&mut page).map(|()| page)
    };
    let page = render().map_err(|cause| Error::io("cannot write the man page", &cause))?;
    out.text(&String::from_utf8_lossy(&page)).map(|()| Status::Done)
}
