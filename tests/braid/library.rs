//! Checks, look-ups and shared functions.

use serde_json::json;

use crate::scratch::Scratch;

const PEOPLE: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.People = { system = "Files", path = "people.csv", source = "Row" }
collection.Countries = { system = "Files", path = "countries.csv", source = "CountryRow" }
source.CountryRow.fields = { code = "string", name = "string" }
source.Row.fields = { key = "string", code = "string", age = "int" }
entity.Country.fields = {}
entity.Person.fields = { country = "string", next = "int" }
transform.Countries = { from = "CountryRow", to = "Country", map = { id = "code", name = "name" } }
shared.script = '''
fn older(age) { if age < 0 { throw "nobody is that young" } age + 1 }
fn country(code) { lookup("Country", code).name }
'''
[transform.People]
from = "Row"
to = "Person"
"#;

fn people(rest: &str) -> Scratch {
    let scratch = Scratch::with(&format!("{PEOPLE}{rest}"));
    scratch
        .write("countries.csv", "code,name\nNO,Norway\n")
        .write("people.csv", "key,code,age\na,NO,1\nb,XX,2\nc,,3\nd,YY,-4\n");
    scratch
}

#[test]
fn projections_and_scripts_look_up_and_call_shared_functions_alike() {
    for body in [
        r#"map = { id = "key", country = "lookup('Country', code).name", next = "older(age)" }"#,
        r#"map = { id = "key", country = "country(code)", next = "older(age)" }"#,
        r#"script = 'fn transform(row) { #{ id: row.key, country: lookup("Country", row.code).name, next: older(row.age) } }'"#,
        r#"script = 'fn transform(row) { #{ id: row.key, country: country(row.code), next: older(row.age) } }'"#,
    ] {
        let scratch = people(body);
        let runs = scratch.expect(3, &["run", "--all", "--json"]).objects();
        assert_eq!(runs[1]["counted"], json!({ "looked up an id that `Country` doesn't have": 1 }), "{body}");
        assert_eq!(scratch.rows("Person", &[]), "a,Norway,2 | b,,3 | c,,4");
        assert!(scratch.ok(&["rejects"]).contains("nobody is that young"));
        assert_eq!(scratch.apply(&scratch.ok(&["dump"])), "");
        scratch.apply("entity.Land = { was = 'Country', fields = {} }");
        assert!(!scratch.ok(&["dump"]).contains("\"Country\", "));
    }
}

#[test]
fn a_look_up_in_a_branch_that_is_not_taken_is_no_miss() {
    let scratch =
        people(r#"map = { id = "key", country = "age == 1 ? lookup('Country', code).name : 'elsewhere'" }"#);
    assert_eq!(scratch.expect(0, &["run", "--all", "--json"]).objects()[1]["counted"], json!({}));
}

#[test]
fn a_check_rejects_a_row_or_counts_it() {
    let checks = "[entity.Person.checks]\nborn.when = 'next > 0'\nplaced = { when = 'exists(country)', otherwise = 'count' }";
    let scratch = people(&format!("map = {{ id = 'key', country = 'code', next = 'age' }}\n{checks}"));
    let said = scratch.expect(3, &["run", "People"]);
    assert!(said.err.contains("line 5, Person.born: it fails the check next > 0"), "{}", said.err);
    assert!(said.err.contains("1 row failed the check `placed` of `Person`"));
    assert_eq!(scratch.rows("Person", &[]), "a,NO,1 | b,XX,2 | c,,3");
}

#[test]
fn mistakes_in_them_are_refused_when_they_are_saved() {
    for (rest, words) in [
        (r#"map.id = "lookup('Contry', code).name""#, "did you mean `Country`?"),
        (r#"map.id = "lookup('Country', code).nam""#, "did you mean `name`?"),
        (r#"script = 'fn transform(row) { #{ id: lookup(row.key, 1).id } }'"#, "name in double quotes"),
        ("map.id = 'oldr(age)'", "did you mean `older`?"),
        ("map.id = 'older()'", "takes 1 argument"),
        ("each = 'age'", "expected a list"),
        ("parent = 'key'", "only a transform with `each`"),
        ("[entity.Person.checks]\nborn.when = 'nxt > 0'", "check `born`: no such field `nxt`"),
    ] {
        Scratch::new().write("p.toml", format!("{PEOPLE}{rest}")).refuses(&["apply", "p.toml"], words);
    }
}
