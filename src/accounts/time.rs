//! Reads times as operators write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::clock::Micros;
use crate::limit::parse_span;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected a time such as 2030-01, 2030-01-15 or 2030-01-15T09:00:00Z")]
pub struct InvalidTime;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{InvalidTime}, or a span such as 90days")]
pub struct InvalidExpiry;

/// Reads a month, a day or a time. A time with no offset is in UTC.
pub fn parse_time(text: &str) -> Result<Micros, InvalidTime> {
    let first_of_month = format!("{text}-01");
    let time = with_offset(text).or_else(|| in_utc(text)).or_else(|| in_utc(&first_of_month)).ok_or(InvalidTime)?;
    Ok(time.as_microsecond().try_into().unwrap_or(0))
}

/// Reads a time, or a span from `now`.
pub fn parse_expiry(text: &str, now: Micros) -> Result<Micros, InvalidExpiry> {
    if let Ok(time) = parse_time(text) {
        return Ok(time);
    }
    let span = parse_span(text).map_err(|_| InvalidExpiry)?;
    Ok(now.saturating_add(span))
}

fn with_offset(text: &str) -> Option<Timestamp> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    // A `+` that was not escaped in a URL arrives as a space.
    let (time, offset) = text.rsplit_once(' ')?;
    format!("{time}+{offset}").parse().ok()
}

fn in_utc(text: &str) -> Option<Timestamp> {
    let civil: DateTime = text.parse().ok()?;
    Offset::UTC.to_timestamp(civil).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::DAY;

    #[test]
    fn one_time_however_it_is_written() {
        for text in ["1970-02", "1970-02-01", "1970-02-01 00:00", "1970-02-01T02:00+02:00", "1970-02-01T02:00 02:00"] {
            assert_eq!(parse_time(text), Ok(31 * DAY), "{text}");
        }
        assert_eq!(parse_expiry("30days", DAY), Ok(31 * DAY));
        assert!(parse_expiry("1970-02-30", 0).is_err() && parse_time("").is_err());
    }
}
