//! Times as operators write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::clock::Micros;
use crate::limit::parse_span;

/// A month, a day, or a time. With no offset it is in UTC.
pub fn parse_moment(text: &str) -> Result<Micros, String> {
    let in_utc = |text: &str| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    // A `+` that was not escaped in a URL arrives as a space.
    let with_offset = || text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}")).unwrap_or_default();
    let moment = text.parse::<Timestamp>().or_else(|_| with_offset().parse());
    match moment.or_else(|_| in_utc(text)).or_else(|_| in_utc(&format!("{text}-01"))) {
        Ok(moment) => Ok(moment.as_microsecond().try_into().unwrap_or(0)),
        Err(_) => Err("expected a time such as 2030-01, 2030-01-15 or 2030-01-15T09:00:00Z".into()),
    }
}

/// A moment, or a span from `now`.
pub fn parse_expiry(text: &str, now: Micros) -> Result<Micros, String> {
    let from_now = |problem| match parse_span(text) {
        Ok(span) => Ok(now.saturating_add(span)),
        Err(_) => Err(format!("{problem}, or a span such as 90days")),
    };
    parse_moment(text).or_else(from_now)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::DAY;

    #[test]
    fn one_moment_however_it_is_written() {
        for text in ["1970-02", "1970-02-01", "1970-02-01 00:00", "1970-02-01T02:00+02:00", "1970-02-01T02:00 02:00"] {
            assert_eq!(parse_moment(text), Ok(31 * DAY), "{text}");
        }
        assert_eq!(parse_expiry("30days", DAY), Ok(31 * DAY));
        assert!(parse_expiry("1970-02-30", 0).is_err() && parse_moment("").is_err());
    }
}
