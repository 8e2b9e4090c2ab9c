//! Real files, with facts that were worked out without braid.
//!
//! The files are not part of the project. `BRAID_PUBLIC_DATA` names a folder that holds:
//!
//! | path | from |
//! |---|---|
//! | `ourairports/countries.csv` | davidmegginson/ourairports-data at 1fb3eea, public domain |
//! | `mledoze-countries/countries.json` | mledoze/countries at 5e9f370, ODbL 1.0 |
//! | `openflights/airports.dat` | jpatokal/openflights at 5a03602, ODbL 1.0, by OpenFlights |
//! | `us-airports/airports.csv` | vega/vega-datasets at cad8557, a work of the US government (FAA) |
//! | `csv-spectrum/` | maxogden/csv-spectrum at b251546, BSD-2-Clause, by Max Ogden |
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

#[test]
#[ignore = "needs the public data sets"]
fn two_airport_lists_merge_though_one_has_no_header() {
    let (scratch, data) = (Scratch::new(), folder());
    scratch.ok(&[
        "import",
        &format!("{data}/us-airports/airports.csv"),
        "--entity",
        "Airport",
        "--id",
        "iata",
    ]);
    assert_eq!(
        ["true", "state == 'TX'", "state == 'NA'", "id == '0E0' || id == '0E8'"]
            .map(|filter| count(&scratch, "Airport", filter)),
        [3_376, 209, 12, 2]
    );
    scratch.ok(&[
        "import",
        &format!("{data}/openflights/airports.dat"),
        "--entity",
        "Listed",
        "--id",
        "column_1",
    ]);
    assert_eq!(
        ["true", "column_5 == null", "contains(column_2, '\"')"]
            .map(|filter| count(&scratch, "Listed", filter)),
        [7_698, 1_626, 8]
    );
    scratch.apply(r#"transform.Coded = { from = "Airports_2Row", to = "Airport", filter = "exists(column_5)", map = { id = "column_5", country = "column_4" } }"#);
    scratch.ok(&["run", "Airports_2", "--reprocess"]);
    assert_eq!(
        [
            "true",
            "exists(iata) && length(meta.collections) == 2",
            "exists(iata) && country == 'United States'"
        ]
        .map(|filter| count(&scratch, "Airport", filter)),
        [8_241, 1_207, 1_012]
    );
}

#[test]
#[ignore = "needs the public data sets"]
fn each_file_of_the_csv_spectrum_equals_its_json() {
    let files: Vec<_> = std::fs::read_dir(format!("{}/csv-spectrum/csvs", folder()))
        .unwrap()
        .map(|entry| entry.unwrap().path().display().to_string())
        .collect();
    assert_eq!(files.len(), 11);
    for file in files {
        let scratch = Scratch::new();
        scratch.ok(&["import", &file, "--entity", "T"]);
        let expected: Vec<serde_json::Map<_, _>> = serde_json::from_slice(
            &std::fs::read(file.replace("/csvs/", "/json/").replace(".csv", ".json")).unwrap(),
        )
        .unwrap();
        let records = scratch.expect(0, &["query", "T", "--json"]).objects();
        assert_eq!(records.len(), expected.len(), "{file}");
        for (record, (key, text)) in
            records.iter().zip(&expected).flat_map(|(record, row)| row.iter().map(move |cell| (record, cell)))
        {
            let value = &record[key];
            assert_eq!(
                value.as_str().map_or_else(|| value.to_string().replace("null", ""), String::from),
                text.as_str().unwrap(),
                "{file}"
            );
        }
    }
}
