//! Real files, with facts that were worked out without braid.
//!
//! The files are not part of the project. `BRAID_PUBLIC_DATA` names a folder that holds:
//!
//! | path | from |
//! |---|---|
//! | `ourairports/countries.csv` | davidmegginson/ourairports-data at 1fb3eea, public domain |
//! | `mledoze-countries/countries.json` | mledoze/countries at 5e9f370, ODbL 1.0 |
//! | `zipcodes/zipcodes.csv` | vega/vega-datasets at cad8557, CC BY 4.0, by GeoNames |
//! | `earthquakes/earthquakes.json` | vega/vega-datasets at cad8557, public domain, by the USGS |

use crate::scratch::Scratch;

fn folder() -> String {
    std::env::var("BRAID_PUBLIC_DATA").expect("BRAID_PUBLIC_DATA names the folder of public data")
}

fn count(scratch: &Scratch, entity: &str, filter: &str) -> u64 {
    scratch.ok(&["query", entity, "--count", "--filter", filter]).trim().parse().unwrap()
}

#[test]
#[ignore = "needs the public data sets"]
fn two_country_lists_merge_through_a_canonical() {
    let scratch = Scratch::with(&format!(
        r#"
system.Public = {{ kind = "folder", root = {:?} }}
collection.OurAirports = {{ system = "Public", path = "ourairports/countries.csv", source = "Listed" }}
collection.Mledoze = {{ system = "Public", path = "mledoze-countries/countries.json", source = "Described" }}
source.Listed.fields = {{ code = "string", name = "string", continent = "string" }}
source.Described.fields = {{ cca2 = "string", ccn3 = "string", name = {{ fields = {{ common = "string" }} }}, landlocked = "boolean" }}
canonical.AnyCountry.fields = {{ code = "string", name = "string", continent = "string", number = "string", landlocked = "boolean" }}
entity.Country.fields = {{ continent = "string", number = "string", landlocked = "boolean" }}
transform.A = {{ from = "Listed", to = "AnyCountry", map = {{ code = "code", name = "name", continent = "continent" }} }}
transform.B = {{ from = "Described", to = "AnyCountry", map = {{ code = "cca2", name = "name.common", number = "ccn3", landlocked = "landlocked" }} }}
transform.C = {{ from = "AnyCountry", to = "Country", map = {{ id = "code", name = "name", continent = "continent", number = "number", landlocked = "landlocked" }} }}
"#,
        folder()
    ));
    scratch.ok(&["run", "OurAirports", "Mledoze"]);
    let filters = [
        "true",
        "length(meta.collections) == 2",
        "continent == 'NA'",
        "landlocked",
        "startsWith(number, '0')",
    ];
    assert_eq!(filters.map(|filter| count(&scratch, "Country", filter)), [252, 247, 41, 45, 30]);
    assert_eq!(scratch.rows("Country", &["--filter", "id == 'NA'", "--include", "name"]), "NA,Namibia");
}

#[test]
#[ignore = "needs the public data sets"]
fn zip_codes_keep_their_leading_zeros() {
    let scratch = Scratch::new();
    scratch.ok(&[
        "import",
        &format!("{}/zipcodes/zipcodes.csv", folder()),
        "--entity",
        "Zip",
        "--id",
        "zip_code",
    ]);
    let filters = ["length(id) == 5 && zip_code == id", "startsWith(id, '0')", "state == 'NY'"];
    assert_eq!(filters.map(|filter| count(&scratch, "Zip", filter)), [42_049, 3_256, 2_232]);
}

#[test]
#[ignore = "needs the public data sets"]
fn geojson_features_are_records_with_nested_fields() {
    let scratch = Scratch::new();
    scratch.ok(&["import", &format!("{}/earthquakes/earthquakes.json", folder()), "--entity", "Quake"]);
    assert_eq!(
        ["true", "properties.mag >= 4.5", "properties.mag < 0"]
            .map(|filter| count(&scratch, "Quake", filter)),
        [1_707, 85, 44]
    );
    assert_eq!(
        scratch.rows(
            "Quake",
            &["--order-by", "properties.mag", "--desc", "--limit", "1", "--include", "properties.mag"]
        ),
        "us1000chhc,6.4"
    );
}
