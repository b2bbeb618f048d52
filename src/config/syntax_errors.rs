//! Adds the usual causes to the YAML parser's messages, which rarely name them.

use crate::spelling::look_alike;

/// The parser takes a key whose colon it did not see for text, and fails only at the next key. So the cause can lie
/// this many lines back.
const SUSPECT_LINES: usize = 3;

pub(super) fn explain(error: &serde_yaml::Error, text: &str) -> String {
    match likely_cause(error, text) {
        Some(cause) => format!("{error}; {cause}"),
        None => error.to_string(),
    }
}

fn likely_cause(error: &serde_yaml::Error, text: &str) -> Option<String> {
    if text.contains('\0') {
        return Some("the file seems to be UTF-16, so save it as UTF-8".into());
    }
    let line_number = error.location()?.line();
    let line = text.lines().nth(line_number.checked_sub(1)?).unwrap_or_default();
    if line.trim_start_matches(' ').starts_with('\t') {
        return Some("indent with plain spaces".into());
    }
    if line.starts_with("```") {
        return Some("remove the ``` lines, which are Markdown's".into());
    }
    if let Some(cause) = recent_look_alike(text, line_number) {
        return Some(cause);
    }
    let has_nested_brackets = line.matches(['{', '[']).count() > 1;
    if has_nested_brackets && error.to_string().contains("flow") {
        return Some("inside { } or [ ], put quotes round a value that holds a brace, such as \"${NAME}\"".into());
    }
    None
}

fn recent_look_alike(text: &str, last_line: usize) -> Option<String> {
    let lines: Vec<_> = (1..=last_line).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).collect();
    let mut recent = lines.iter().rev().take(SUSPECT_LINES);
    recent.find_map(|(number, line)| Some(format!("line {number} holds {}", look_alike(line)?)))
}
