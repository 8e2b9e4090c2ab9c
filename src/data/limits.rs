//! The limits that the manual states. Each is far above what real data needs.

/// One row of a file, and one text value.
pub const ROW_BYTES: usize = 64 << 20;
pub const FIELDS: usize = 10_000;
/// JSON values, types and expressions.
pub const NESTING: usize = 128;
/// How many times its own size an archive may unpack to.
pub const EXPANSION: u64 = 1_000;
pub const ID_BYTES: usize = 4 << 10;
/// The ways from one source to its entities, which multiply along a chain of fan-outs.
pub const ROUTES: usize = 1_000;
