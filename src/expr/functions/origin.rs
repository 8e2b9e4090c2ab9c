//! Functions that say where a row came from.

use std::fmt::Write;

use super::{Body, Function, ROW_ID, STRING};

/// The examples are about row 7 of `inbox/us.csv` in the collection `Contacts`.
pub const FUNCTIONS: &[Function] = &[
    Function {
        name: ROW_ID,
        params: &[],
        returns: STRING,
        doc: "An id for a row that has none, from its collection, its file and its place there. Where it is the id, a changed file replaces its earlier version.",
        examples: &[("rowId()", r#""Contacts/inbox/us.csv#000000007""#)],
        body: Body::Origin(|origin, row, out| {
            out.extend([origin.first_name, "/", origin.path]);
            if origin.delivery > 0 {
                let _ = write!(out, "~{}", origin.delivery + 1);
            }
            // Padded, so that a file's records are listed in the order of its rows.
            let _ = write!(out, "#{:09}", origin.rows[row]);
        }),
    },
    Function {
        name: "fileName",
        params: &[],
        returns: STRING,
        doc: "The name of the row's file.",
        examples: &[("fileName()", r#""us.csv""#)],
        body: Body::Origin(|origin, _, out| out.extend(origin.path.rsplit('/').next())),
    },
    Function {
        name: "filePath",
        params: &[],
        returns: STRING,
        doc: "The path of the row's file within its system.",
        examples: &[("filePath()", r#""inbox/us.csv""#)],
        body: Body::Origin(|origin, _, out| out.push_str(origin.path)),
    },
    Function {
        name: "collectionName",
        params: &[],
        returns: STRING,
        doc: "The name of the row's collection.",
        examples: &[("collectionName()", r#""Contacts""#)],
        body: Body::Origin(|origin, _, out| out.push_str(origin.collection)),
    },
];
