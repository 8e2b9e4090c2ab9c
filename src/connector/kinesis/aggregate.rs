//! The records that the Kinesis Producer Library packs into one: a mark, a protobuf, and its MD5.

use md5::{Digest, Md5};

const MARK: [u8; 4] = [0xf3, 0x89, 0x9a, 0xc2];

/// A record's partition key, and its data.
type Packed<'a> = (Option<&'a [u8]>, &'a [u8]);

/// None for an ordinary record.
pub fn unpack<'a>(record: &'a [u8]) -> Option<Vec<Packed<'a>>> {
    let (body, digest) = record.strip_prefix(&MARK)?.split_last_chunk::<16>()?;
    let outer = (Md5::digest(body)[..] == digest[..]).then(|| fields(body))??;
    let keys: Vec<_> = outer.iter().filter(|(field, ..)| *field == 1).map(|(.., key)| *key).collect();
    let inner = |(.., bytes): &Field<'a>| {
        let fields = fields(bytes)?;
        let key = fields
            .iter()
            .find(|(field, ..)| *field == 1)
            .and_then(|(_, index, _)| keys.get(*index as usize).copied());
        Some((key, fields.iter().find(|(field, ..)| *field == 3)?.2))
    };
    outer.iter().filter(|(field, ..)| *field == 3).map(inner).collect()
}

/// A field's number, and its value as a number or as bytes.
type Field<'a> = (u64, u64, &'a [u8]);

fn fields(mut bytes: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (tag, number) = (varint(&mut bytes)?, varint(&mut bytes)?);
        let length = match tag & 7 {
            0 => 0,
            2 => usize::try_from(number).ok()?,
            _ => return None,
        };
        fields.push((tag >> 3, number, bytes.split_off(..length)?));
    }
    Some(fields)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}
