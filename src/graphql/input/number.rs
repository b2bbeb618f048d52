//! Numbers as people write them in URLs.

/// Appends a decimal number as valid JSON, keeping every significant digit. Appends nothing and
/// gives `None` if the text is no such number.
pub fn push(text: &str, out: &mut String) -> Option<()> {
    let text = text.trim();
    let size = unsigned(text);
    let (mantissa, exponent) = size.split_at(size.find(['e', 'E']).unwrap_or(size.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let power = exponent.get(1..).map_or("0", unsigned);
    let all_digits = [whole, fraction, power].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    if !all_digits || power.is_empty() || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let whole = whole.trim_start_matches('0');
    // Some servers read `-0` as a float.
    if text.starts_with('-') && !(whole.is_empty() && fraction.is_empty()) {
        out.push('-');
    }
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if !fraction.is_empty() {
        out.push('.');
        out.push_str(fraction);
    }
    out.push_str(exponent);
    Some(())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}
