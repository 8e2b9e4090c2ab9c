//! The fuzzer's laws, on seeded inputs.

#[path = "../../fuzz/src/lib.rs"]
mod laws;

use proptest::{prelude::*, test_runner::RngSeed};

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn expressions(text in r"([sndmtl]|[-+*/%<(),.\[\]'`é ]|==|&&|[0-9]{1,20}|null|concat\(|round\(|substring\(){0,8}") {
        laws::expression(text.as_bytes());
    }

    #[test]
    fn chunks(text in ".[aé,\"\n\r #]{0,60}") {
        laws::chunks(text.as_bytes());
    }

    #[test]
    fn blocks(changes in prop::collection::vec(any::<u8>(), 0..8)) {
        laws::block(&changes);
    }

    #[test]
    fn messages(kind: u8, start in r#"(\x00{5}|\{"s":|\[|\{"op":"u","after":)?"#, rest in prop::collection::vec(any::<u8>(), 0..12)) {
        laws::message(&[&[kind], start.as_bytes(), &rest].concat());
    }
}
