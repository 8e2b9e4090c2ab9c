//! Functions that say where a row came from.

use std::fmt::Write;

use super::{Accepts, Body, Function, ROW_ID, Returns, STRING};
use crate::data::{Type, Value, messages::as_text, time};

fn text<'a>(bytes: Option<&[u8]>, out: &'a mut String) -> Value<'a> {
    bytes.map_or(Value::Null, |bytes| {
        out.push_str(&as_text(bytes));
        Value::Text(out)
    })
}

/// The examples are about row 7 of `inbox/us.csv` in the collection `Contacts`, and about
/// the message that it would be in a stream.
pub const FUNCTIONS: &[Function] = &[
    Function {
        name: ROW_ID,
        params: &[],
        returns: STRING,
        doc: "An id for a row that has none, from its collection, its file and its place there, or its partition and offset. Where it is the id, a changed file replaces its earlier version.",
        examples: &[("rowId()", r#""Contacts/inbox/us.csv#000000007""#)],
        body: Body::Origin(|origin, row, out| {
            out.extend([origin.first_name, "/", origin.path]);
            if origin.delivery > 0 {
                let _ = write!(out, "~{}", origin.delivery + 1);
            }
            // Padded, so that a file's records are listed in the order of its rows.
            let Some(carriers) = origin.carriers else {
                let _ = write!(out, "#{:09}", origin.rows[row]);
                return;
            };
            let (message, nth) = (carriers.message(origin.rows[row]), carriers.locate(origin.rows[row]).1);
            let _ = write!(out, "/{}#{:012}", message.partition, message.offset);
            if nth > 0 {
                let _ = write!(out, ".{nth}");
            }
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
    Function {
        name: "messageKey",
        params: &[],
        returns: STRING,
        doc: "The key of the row's message. An Avro record comes as JSON, and bytes that are no text in Base64.",
        examples: &[("messageKey()", r#""dev-7""#)],
        body: Body::Message(|messages, at, _, out| text(messages.get(at).key, out)),
    },
    Function {
        name: "messageTime",
        params: &[],
        returns: Returns::Type(Type::DateTime),
        doc: "The time that the producer or the broker gave the row's message.",
        examples: &[("messageTime()", r#""1970-01-01T00:00:01Z""#)],
        body: Body::Message(|messages, at, _, _| {
            messages
                .get(at)
                .time
                .and_then(|at| time::checked_instant(at).ok())
                .map_or(Value::Null, Value::DateTime)
        }),
    },
    Function {
        name: "messageHeader",
        params: &[Accepts::Text.named("name")],
        returns: STRING,
        doc: "A header of the row's message, or null if it has none of that name.",
        examples: &[("messageHeader('trace')", r#""t1""#), ("messageHeader('other')", "null")],
        body: Body::Message(|messages, at, args, out| text(messages.header(at, args.text(0)), out)),
    },
    Function {
        name: "messagePartition",
        params: &[],
        returns: STRING,
        doc: "The partition or shard of the row's message.",
        examples: &[("messagePartition()", r#""2""#)],
        body: Body::Message(|messages, at, _, out| text(Some(messages.get(at).partition.as_bytes()), out)),
    },
    Function {
        name: "messageOffset",
        params: &[],
        returns: STRING,
        doc: "The offset or sequence number of the row's message.",
        examples: &[("messageOffset()", r#""41""#)],
        body: Body::Message(|messages, at, _, out| {
            text(Some(messages.get(at).offset.to_string().as_bytes()), out)
        }),
    },
];
