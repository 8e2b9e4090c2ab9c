use std::{collections::BTreeSet, sync::Arc};

use proptest::prelude::*;

use super::*;
use crate::data::json;
use crate::data::messages::{Carriers, Message, Messages, Offset};

fn fields() -> Vec<Field> {
    let address = Type::Object([Field::new("city", Type::String)].into());
    let typed = [
        ("first", Type::String),
        ("last", Type::String),
        ("n", Type::Int),
        ("due", Type::Date),
        ("address", address),
        ("extra", Type::Json),
    ];
    typed.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
}

/// The result on one row of JSON: a value as JSON, `absent`, or why it failed.
fn on(row: &str, text: &str) -> String {
    let ty = Type::Object(fields().into());
    let mut object = Column::new(&ty);
    json::Reader::new(&ty).read(row, &mut object, &mut BTreeSet::new()).unwrap();
    let columns: Vec<_> = object.into_members().into_iter().map(Arc::new).collect();
    let mut messages = Messages::default();
    messages.push(Message {
        partition: "2",
        offset: Offset::Number(41),
        time: Some(1_000_000),
        key: Some(b"dev-7"),
        value: None,
    });
    messages.push_header("trace", b"t1");
    let carriers = Arc::new(Carriers::new(messages, 7, vec![0]));
    let origin = Some(Origin {
        carriers: text.contains("message").then_some(&carriers),
        collection: "Contacts",
        first_name: "Contacts",
        path: "inbox/us.csv",
        delivery: 0,
        rows: &[7],
    });
    let country = Type::Object([Field::new("id", Type::String), Field::new("name", Type::String)].into());
    let (directory, mut records) = (Directory::new("Country", country.clone()), Column::new(&country));
    json::Reader::new(&country)
        .read(r#"{"id": "NO", "name": "Norway"}"#, &mut records, &mut BTreeSet::new())
        .unwrap();
    directory.fill(records);
    let library = Library { entities: [("Country".into(), directory)].into(), shared: None };
    let outcome = match Expression::compile_with(text, &fields(), None, &library) {
        Ok(expression) => expression.evaluate(Input { columns: &columns, rows: 1, origin }),
        Err(mistake) => return format!("{}: {}", &text[mistake.span], mistake.message),
    };
    let mut printed = String::new();
    match (outcome.faults.first(), outcome.column.state(0)) {
        (Some(fault), _) => printed = format!("fault: {}", fault.reason),
        (_, State::Absent) => printed = "absent".into(),
        _ => json::print(outcome.column.get(0), &mut printed),
    }
    printed
}

fn assert_all(row: &str, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, expected)| assert_eq!(on(row, text), *expected, "{text}"));
}

#[test]
fn every_function_does_what_its_examples_say() {
    assert!(functions::all().count() >= 60);
    for function in functions::all() {
        assert!(function.examples.iter().any(|(text, _)| text.contains(function.name)), "{}", function.name);
        assert_all("{}", function.examples);
    }
}

#[test]
fn operators_follow_the_rules_for_null_and_never_truncate() {
    assert_all(
        r#"{"first": null, "n": 7, "due": "2026-03-01", "extra": {"price": 1.5}}"#,
        &[
            ("n / 2", "3.5"),
            ("1 + 2 * 3 - -n % 4", "10"),
            ("0.1 + 0.2", "0.3"),
            ("n + null", "null"),
            ("first == null", "true"),
            ("first != 'a'", "true"),
            ("first < 'a' || first >= 'a'", "false"),
            ("due > '2026-02-28' && due < '2026-03-01 00:00:01'", "true"),
            ("!endsWith(first, 'x')", "true"),
            ("extra.price * 2", "3.0"),
            ("{city: 'Oslo', codes: [n, 1.5]}", r#"{"city":"Oslo","codes":[7,1.5]}"#),
        ],
    );
}

#[test]
fn a_fault_counts_only_in_the_branch_that_is_taken() {
    assert_all(
        r#"{"n": 0}"#,
        &[
            ("1 / n", "fault: division by zero"),
            ("n == 0 ? 0 : 1 / n", "0"),
            ("n != 0 && 1 / n > 1", "false"),
            ("try(1 / n, -1)", "-1"),
            ("exists(1 / n)", "fault: division by zero"),
            ("9223372036854775807 + 1 + n", "fault: 9223372036854775807 + 1 overflows"),
        ],
    );
}

#[test]
fn a_result_is_absent_when_what_it_reads_is() {
    assert_all(
        r#"{"first": "Ann", "n": null, "address": {}}"#,
        &[
            ("last", "absent"),
            ("address.city", "absent"),
            ("coalesce(last, 'unknown')", "absent"),
            ("concat(first, ' ', last)", r#""Ann ""#),
            ("first + last", "absent"),
            ("n + 1", "null"),
            ("concat(n, '-')", "null"),
            ("'US'", r#""US""#),
        ],
    );
    assert_eq!(on(r#"{"address": null}"#, "address.city"), "null");
}

#[test]
fn a_mistake_points_at_its_cause() {
    assert_all(
        "{}",
        &[
            ("concat(frist, 'x')", "frist: no such field `frist`; did you mean `first`?"),
            ("lowercase(first)", "lowercase: no such function `lowercase`; did you mean `lowerCase`?"),
            ("address.cty", "cty: no such field `cty`; did you mean `city`?"),
            ("trim(n)", "n: `text` of trim is a string, but this is int"),
            ("left(first)", "left(first): write it as left(text, count)"),
            ("first + n", "first + n: `+` doesn't work on string and int; use concat() or toInt()"),
            ("n = 1", "=: write `==`"),
            ("matches(first, '(')", "'(': invalid pattern: unclosed group"),
            ("n > 0 ? n : 'none'", "'none': expected int, but this is string"),
        ],
    );
}

#[test]
fn nesting_past_the_limit_is_refused_however_it_is_built() {
    for text in ["(".repeat(100_000), "!".repeat(100_000), "1 + ".repeat(100_000) + "1"] {
        let parse = || syntax::parse(&text).unwrap_err().message;
        assert!(
            std::thread::scope(|scope| crate::parallel::join(crate::parallel::spawn(scope, parse)))
                .contains("128 deep")
        );
    }
}

fn any_expression() -> impl Strategy<Value = String> {
    let leaves = [
        "first",
        "last",
        "n",
        "due",
        "address",
        "extra",
        "null",
        "0",
        "-9223372036854775808",
        "2.5",
        "1e300",
        "'é'",
        "''",
        "'2026-03-01'",
        "true",
        "[]",
        "[1, null]",
        "['a']",
    ];
    let names: Vec<_> = functions::all().map(|function| function.name).collect();
    prop::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(3, 12, 3, move |inner| {
        let operators = prop::sample::select(vec!["+", "-", "*", "/", "%", "==", "<", "&&", "? null :", "? 1.5 :"]);
        prop_oneof![
            3 => (prop::sample::select(names.clone()), prop::collection::vec(inner.clone(), 0..4)).prop_map(|(name, args)| format!("{name}({})", args.join(", "))),
            1 => (inner.clone(), operators, inner.clone()).prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
            1 => (inner.clone(), inner).prop_map(|(a, b)| format!("[{a}, {b}][0]")),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(20_000))]
    #[test]
    fn no_expression_panics(text in any_expression()) {
        let row = r#"{"first": "Zoë", "last": null, "n": 9223372036854775807, "due": "9999-12-31", "extra": [1, "a"]}"#;
        prop_assert!(!on(row, &text).is_empty());
    }
}
