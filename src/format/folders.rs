//! Folders such as `country=NO`, in which Hive and Spark keep a column that their files leave out.

use percent_encoding::percent_decode_str;

use crate::data::{Column, Fault, Field, State, spelling::Spelling};

/// Each column's name, and its value for the whole file.
#[derive(Clone, Default)]
pub struct Folders(pub Vec<(String, String)>);

impl Folders {
    pub fn of(path: &str) -> Self {
        let column = |folder: &str| {
            let (name, value) = folder.split_once('=').filter(|(name, _)| !name.is_empty())?;
            let [name, value] = [name, value.trim_start_matches("__HIVE_DEFAULT_PARTITION__")]
                .map(|text| percent_decode_str(text).decode_utf8().ok().map(String::from));
            name.zip(value)
        };
        Self(path.rsplit('/').skip(1).filter_map(column).collect())
    }

    pub fn value(&self, field: &Field) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, _)| field.spellings().any(|own| own.eq_ignore_ascii_case(name)))
            .map(|(_, value)| value.as_str())
    }

    /// Gives their values to the fields that the file itself has nothing for.
    pub fn fill(
        &self,
        fields: &[Field],
        columns: &mut [Column],
        spelling: &Spelling,
        faults: &mut Vec<Fault>,
    ) {
        for (field, column) in fields.iter().zip(columns).filter(|_| !self.0.is_empty()) {
            let Some(text) = self.value(field).filter(|_| !column.is_provided()) else { continue };
            match spelling.for_field(field).read(text, &field.ty) {
                _ if text.is_empty() => *column = Column::empty(&field.ty, column.len(), State::Null),
                Ok(value) => *column = Column::repeat(&field.ty, value, column.len()),
                Err(reason) => faults.extend((0..column.len()).map(|row| Fault {
                    row,
                    field: field.name.clone(),
                    reason: reason.clone(),
                })),
            }
        }
    }
}
