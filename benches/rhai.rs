//! The least that the job `script` can cost: its two functions, called by plain rhai on all cores.
//!
//! It prints the seconds that building each row's map and calling the function take. Reading the files is left out.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rhai::{Dynamic, Engine, Map, Scope};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn call_on_all(script: &str, header: &csv::StringRecord, rows: &[csv::StringRecord]) {
    let mut engine = Engine::new();
    engine.register_fn("lowerCase", str::to_lowercase);
    let ast = engine.compile(script).expect("the script compiles");
    for row in rows {
        let cell = |(name, text): (&str, &str)| match name {
            "orders" => (name.into(), text.parse().map_or(Dynamic::UNIT, Dynamic::from_int)),
            "balance" => (name.into(), text.parse().map_or(Dynamic::UNIT, Dynamic::from_float)),
            _ => (name.into(), text.into()),
        };
        let map: Map = header.iter().zip(row).map(cell).collect();
        std::hint::black_box(
            engine.call_fn::<Map>(&mut Scope::new(), &ast, "transform", (map,)).expect("it runs"),
        );
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let inputs = std::env::args().nth(1).ok_or("name the folder of inputs")?;
    let (pipeline, mut taken): (toml::Table, _) = (include_str!("scripts.toml").parse()?, Duration::ZERO);
    for (file, transform) in [("west.csv", "FromWest"), ("east.csv", "FromEast")] {
        let script = pipeline["transform"][transform]["script"].as_str().ok_or("a script is text")?;
        let mut reader = csv::Reader::from_path(Path::new(&inputs).join(file))?;
        let (header, rows) = (&reader.headers()?.clone(), reader.records().collect::<Result<Vec<_>, _>>()?);
        let (share, started) = (rows.len().div_ceil(thread::available_parallelism()?.get()), Instant::now());
        thread::scope(|scope| {
            rows.chunks(share).for_each(|rows| _ = scope.spawn(move || call_on_all(script, header, rows)))
        });
        taken += started.elapsed();
    }
    println!("{}", taken.as_secs_f64());
    Ok(())
}
