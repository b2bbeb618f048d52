//! `cargo bench --bench speed [-- WORD...]` prints the tables of docs/speed.md, or the rows that hold one of the words.
//! ROUNDS and ROUND_SECONDS in the environment set how long it measures.

mod cases;
mod commands;
mod memory;
mod nginx;
mod requests;
// Public, because each benchmark uses only a part of it.
#[path = "../rig/mod.rs"]
pub mod rig;

/// A row's name, and how to measure it and write its whole line.
type Row = (String, Box<dyn Fn() -> String>);

fn main() {
    if memory::serve_as_probe() {
        return;
    }
    rig::require(&["nginx", "wrk", "redis-server", "taskset"]);
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let tables =
        [(requests::HEADING, request_rows()), (commands::HEADING, commands::rows()), (memory::HEADING, memory::rows())];
    for (heading, mut rows) in tables {
        rows.retain(|(name, _)| is_wanted(name));
        if !rows.is_empty() {
            println!("{heading}");
            rows.iter().for_each(|(_, measure)| println!("{}", measure()));
            println!();
        }
    }
}

fn request_rows() -> Vec<Row> {
    let rounds =
        || requests::Rounds { count: rig::setting("ROUNDS", 5) as usize, seconds: rig::setting("ROUND_SECONDS", 2) };
    let row = |case: cases::Case| -> Row { (case.name.into(), Box::new(move || requests::measure(&case, &rounds()))) };
    cases::all().into_iter().map(row).collect()
}

/// A debug build only tries the benchmark out, so its large inputs are a hundredth of the size.
const fn large(size: u64) -> u64 {
    if cfg!(debug_assertions) { size / 100 } else { size }
}

fn target_cell(figure: f64, most: Option<f64>) -> String {
    most.map(|most| format!("{most}{}", if figure > most { ", missed" } else { "" })).unwrap_or_default()
}
