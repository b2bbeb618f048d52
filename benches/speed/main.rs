//! `cargo bench --bench speed [-- WORD...]` prints the tables of docs/speed.md, or the rows that hold one of the words.
//! ROUNDS and ROUND_SECONDS in the environment set how long it measures.

mod cases;
mod nginx;
mod requests;
#[path = "../rig/mod.rs"]
mod rig;

fn main() {
    rig::require(&["nginx", "wrk", "redis-server", "taskset"]);
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let rounds = requests::Rounds { count: setting("ROUNDS", 5) as usize, seconds: setting("ROUND_SECONDS", 2) };

    println!("{}", requests::HEADING);
    for case in cases::all().iter().filter(|case| is_wanted(case.name)) {
        println!("{}", requests::measure(case, &rounds));
    }
}
