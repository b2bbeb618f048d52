//! Numbers, as text: those in JSON, and those that people write in URLs.

/// Any integer of this many characters fits in 32 bits.
const SAFE_INTEGER_LENGTH: usize = 9;
/// Any number of this many characters is finite, unless it has an exponent.
const SAFE_FLOAT_LENGTH: usize = 300;

/// JSON has one kind of number, and some encoders write 10 as 10.0.
#[inline]
pub fn is_integer(json: &[u8]) -> bool {
    match json.iter().position(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        Some(end) => json[end] == b'.' && json[end + 1..].iter().all(|digit| *digit == b'0'),
        None => true,
    }
}

#[inline]
pub fn fits_32_bits(integer: &[u8]) -> bool {
    let range = f64::from(i32::MIN)..=f64::from(i32::MAX);
    integer.len() <= SAFE_INTEGER_LENGTH || parse(integer).is_some_and(|number| range.contains(&number))
}

#[inline]
pub fn is_finite(json: &[u8]) -> bool {
    let is_plain = json.len() <= SAFE_FLOAT_LENGTH && !json.iter().any(|byte| matches!(byte, b'e' | b'E'));
    is_plain || parse(json).is_some_and(f64::is_finite)
}

fn parse(json: &[u8]) -> Option<f64> {
    str::from_utf8(json).ok()?.parse().ok()
}

/// Appends a decimal number as valid JSON, keeping every significant digit. Appends nothing and
/// gives `None` if the text is no such number.
pub fn push(text: &str, out: &mut String) -> Option<()> {
    let text = text.trim();
    let magnitude = unsigned(text);
    let (mantissa, exponent) = magnitude.split_at(magnitude.find(['e', 'E']).unwrap_or(magnitude.len()));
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
