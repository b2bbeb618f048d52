//! `cargo bench --bench soak` has two parts, and fails unless every promise was kept. Add `-- overload` or `-- mixed`
//! to run only one.
//!
//! The overload part sets greedy callers on the gateway for OVERLOAD_SECONDS each. The mixed part holds it under a
//! mixed load with reloads and faults for SOAK_SECONDS, and stops it under load.

mod caller;
mod checks;
mod kinds;
mod ledger;
mod limits;
mod overload;
// Public, because each benchmark uses only a part of it.
#[path = "../rig/mod.rs"]
pub mod rig;
mod site;
mod upstream;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use ledger::Ledger;
use rig::Server;
use site::Site;

const STEADY_CALLERS: usize = 16;
const FAULTY_CALLERS: usize = 8;
const BETWEEN_RELOADS: Duration = Duration::from_millis(100);
/// Long enough for every caller to be under way again.
const LAST_LOAD: Duration = Duration::from_secs(3);
/// Beyond the default `shutdown.grace`, and the time allowed for the last writes.
const LONGEST_STOP: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    rig::require(&["taskset"]);
    let is_named = |part: &str| std::env::args().any(|argument| argument == part);
    let mut findings = Vec::new();
    if !is_named("mixed") {
        findings.extend(overload::run());
    }
    if !is_named("overload") {
        findings.extend(mixed_load());
    }
    println!();
    for checks::Finding { holds, text } in &findings {
        println!("{:8} {text}", if *holds { "ok" } else { "VIOLATED" });
    }
    if findings.iter().all(|finding| finding.holds) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn mixed_load() -> Vec<checks::Finding> {
    let length = Duration::from_secs(rig::setting("SOAK_SECONDS", 600).max(1));
    let ledger = Arc::new(Ledger::new());
    let (site, gateway) = Site::start(upstream::start(ledger.clone()));

    let resident = under_load(&site, &ledger, || keep_reloading(&site, &gateway, length));
    // Slots can be counted only at rest, so the load pauses before the stop.
    let slots = checks::slots_are_whole(&site);
    let exit = under_load(&site, &ledger, || {
        keep_reloading(&site, &gateway, LAST_LOAD);
        ledger.is_stopping.store(true, SeqCst);
        gateway.signal("TERM");
        gateway.exit_status(LONGEST_STOP)
    });

    let books = ledger.books.lock();
    println!("| Call | Statuses |\n|---|---|");
    books.statuses.iter().for_each(|(kind, statuses)| println!("| {kind} | {statuses:?} |"));
    let mut findings = vec![
        checks::memory_levels_off(&resident),
        checks::log_is_clean(&site.folder.events()),
        checks::statuses_are_right(&books),
        slots,
        checks::stop_loses_nothing(&books, exit),
        checks::usage_is_exact(&books, &site),
    ];
    findings.extend(checks::limits_hold(&books));
    findings
}

/// Ends the load when dropped, so that a panic does not leave it running.
struct EndOfLoad<'a>(&'a AtomicBool);

impl Drop for EndOfLoad<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn under_load<T>(site: &Site, ledger: &Ledger, meanwhile: impl FnOnce() -> T) -> T {
    let steady = kinds::steady();
    let faults = kinds::faults();
    let is_over = AtomicBool::new(false);
    scope(|scope| {
        let _end = EndOfLoad(&is_over);
        for (kinds, callers) in [(&steady, STEADY_CALLERS), (&faults, FAULTY_CALLERS)] {
            for _ in 0..callers {
                scope.spawn(|| caller::keep_calling(site, kinds, ledger, &is_over));
            }
        }
        meanwhile()
    })
}

/// Returns the resident bytes at each reload.
fn keep_reloading(site: &Site, gateway: &Server, length: Duration) -> Vec<u64> {
    let began = Instant::now();
    let reload = |edition: u32| {
        site.write_config(edition);
        gateway.signal("HUP");
        sleep((BETWEEN_RELOADS * edition).saturating_sub(began.elapsed()));
        gateway.resident_bytes()
    };
    (1..=length.div_duration_f64(BETWEEN_RELOADS) as u32).map(reload).collect()
}
