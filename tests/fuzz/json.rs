//! The JSON scanner must take exactly the texts that serde_json takes.
//!
//! Run with `cargo +nightly fuzz run --fuzz-dir tests/fuzz json`.

#![no_main]

use libfuzzer_sys::fuzz_target;
use querygate::json;
use serde::de::IgnoredAny;

fuzz_target!(|bytes: &[u8]| {
    let is_well_formed = json::is_well_formed(bytes);
    assert_eq!(is_well_formed, serde_json::from_slice::<IgnoredAny>(bytes).is_ok());

    if is_well_formed && let Ok(text) = str::from_utf8(bytes) {
        let members = json::members(text).map(|(_, value)| value);
        assert!(members.chain(json::items(text)).all(|part| json::is_well_formed(part.as_bytes())));
        if let Ok(expected) = serde_json::from_str::<String>(text) {
            assert_eq!(json::string(text.trim_ascii()).as_deref(), Some(expected.as_str()));
        }
    }
});
