pub fn open(_: crate::workspace::Workspace) -> crate::data::Result<()> { Ok(()) }
