//! A route's `deprecated`.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use super::InvalidValue;

/// Tells callers, in headers and in the API reference, to move off this route. It keeps working.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Deprecation {
    /// When the route was, or will be, deprecated.
    pub since: Moment,
    /// When the route is expected to stop working.
    pub sunset: Option<Moment>,
    /// The URL of a page that says what to use in its place.
    pub link: Option<String>,
}

/// A time with its offset, or a day, which starts at midnight UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Timestamp);

impl FromStr for Moment {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // jiff would also read a time with no offset as a day, and drop the time.
        let day = text.parse::<Date>().ok().filter(|_| !text.contains(':'));
        let midnight = day.and_then(|day| TimeZone::UTC.to_timestamp(day.into()).ok());
        match midnight.or_else(|| text.parse().ok()) {
            Some(moment) if moment >= Timestamp::UNIX_EPOCH => Ok(Self(moment)),
            _ => Err(InvalidValue::new(format!("`{text}` is not a date such as 2030-01-01 or 2030-01-01T09:00:00Z"))),
        }
    }
}
