//! Hashes and encodings. They work on a value's text, as UTF-8.

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::Md5;
use sha2::{Digest, Sha256, Sha512};

use super::{Accepts, Body, Call, Function, Param, STRING, TEXT};
use crate::data::Value;

const VALUE: Param = Accepts::Printed.named("value");

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "md5",
        params: &[VALUE],
        returns: STRING,
        doc: "The MD5 hash, in hexadecimal.",
        examples: &[("md5('abc')", r#""900150983cd24fb0d6963f7d28e17f72""#)],
        body: Body::Strict(|args, call| hex(&Md5::digest(args.text(0)), call)),
    },
    Function {
        name: "sha256",
        params: &[VALUE],
        returns: STRING,
        doc: "The SHA-256 hash, in hexadecimal.",
        examples: &[("left(sha256('abc'), 16)", r#""ba7816bf8f01cfea""#)],
        body: Body::Strict(|args, call| hex(&Sha256::digest(args.text(0)), call)),
    },
    Function {
        name: "sha512",
        params: &[VALUE],
        returns: STRING,
        doc: "The SHA-512 hash, in hexadecimal.",
        examples: &[("left(sha512('abc'), 16)", r#""ddaf35a193617aba""#)],
        body: Body::Strict(|args, call| hex(&Sha512::digest(args.text(0)), call)),
    },
    Function {
        name: "xxh3",
        params: &[VALUE],
        returns: STRING,
        doc: "A quick 64-bit hash, in hexadecimal. It is not for hiding a value.",
        examples: &[("xxh3('')", r#""2d06800538d394c2""#)],
        body: Body::Strict(|args, call| {
            hex(&xxhash_rust::xxh3::xxh3_64(args.text(0).as_bytes()).to_be_bytes(), call)
        }),
    },
    Function {
        name: "toBase64",
        params: &[VALUE],
        returns: STRING,
        doc: "The text in Base64.",
        examples: &[("toBase64('braid')", r#""YnJhaWQ=""#)],
        body: Body::Strict(|args, call| call.text(|out| BASE64_STANDARD.encode_string(args.text(0), out))),
    },
    Function {
        name: "fromBase64",
        params: &[TEXT],
        returns: STRING,
        doc: "The text that Base64 stands for.",
        examples: &[("fromBase64('YnJhaWQ=')", r#""braid""#)],
        body: Body::Strict(|args, call| {
            let bytes = BASE64_STANDARD.decode(args.text(0).trim()).map_err(|_| "the text is not Base64")?;
            let text = String::from_utf8(bytes).map_err(|_| "the Base64 doesn't hold UTF-8 text")?;
            call.text(|out| *out = text)
        }),
    },
];

fn hex<'a>(bytes: &[u8], call: &'a mut Call<'_>) -> Result<Value<'a>, String> {
    call.text(|out| {
        for byte in bytes {
            let _ = write!(out, "{byte:02x}");
        }
    })
}
