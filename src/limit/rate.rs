//! Rates such as `100/min`.

use std::fmt;
use std::str::FromStr;

use super::calendar::{Bounds, Calendar};
use crate::clock::{DAY, HOUR, MINUTE, Micros, SECOND};

/// Counters hold 32 bits, which keeps one under 100 bytes.
pub const MAX_COUNT: u64 = u32::MAX as u64;
const WEEK: Micros = 7 * DAY;
const LONGEST_MONTH: Micros = 31 * DAY;
const LONGEST_PERIOD: Micros = 120 * LONGEST_MONTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub count: u64,
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Span(Micros),
    Months(u32),
}

/// Why a count, a length of time or a rate cannot be read. Each holds the text that is at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RateError {
    #[error("`{0}` is not a whole number such as 100 or 10,000")]
    NotACount(String),
    #[error("`{0}` is too large")]
    TooLarge(String),
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("`{0}` is not a length of time such as 500ms, 10s or 15min")]
    NotASpan(String),
    #[error("`{0}` could mean minutes or months; write `min` or `month`")]
    AmbiguousUnit(String),
    #[error("`{0}` needs a unit of time: ms, s, min, hour, day, week, month or year")]
    UnknownUnit(String),
    #[error("`{0}` is longer than ten years")]
    TooLong(String),
    #[error("`{0}` is not a rate such as 100/min, 5/15min or unlimited")]
    NotARate(String),
    #[error("the count in `{0}` must be from 1 to {MAX_COUNT}")]
    CountOutOfRange(String),
    #[error("the period in `{0}` must be at least 1ms")]
    TooShort(String),
}

impl Period {
    /// A month counts as its longest, so that a rolling limit holds in every calendar month.
    pub fn length(self) -> Micros {
        match self {
            Self::Span(span) => span,
            Self::Months(months) => u64::from(months) * LONGEST_MONTH,
        }
    }

    pub fn is_whole_days(self) -> bool {
        self.length().is_multiple_of(DAY)
    }

    /// The window of the UTC calendar that holds `now`.
    pub fn window(self, now: Micros) -> Bounds {
        Calendar::default().window(self, now)
    }
}

/// Reads `10000`, `10,000`, `10_000`, `10 000` or `10k`. `1,5` and `1.000` mean different things in different
/// countries, so they are refused.
pub fn parse_count(text: &str) -> Result<u64, RateError> {
    let text = text.trim();
    let (digits, scale) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1000));
    let groups: Vec<_> = digits.split([',', '_', ' ', '\u{a0}', '\u{202f}']).collect();
    let well_formed = groups.iter().enumerate().all(|(index, group)| {
        !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()) && (index == 0 || group.len() == 3)
    });
    if !well_formed {
        return Err(RateError::NotACount(text.to_owned()));
    }
    let count = groups.concat().parse::<u64>().ok().and_then(|count| count.checked_mul(scale));
    count.ok_or_else(|| RateError::TooLarge(text.to_owned()))
}

/// Reads a length of time: `10s`, `1.5 hours`, `400days`, `1h 30min`.
pub fn parse_span(text: &str) -> Result<Micros, RateError> {
    match text.trim() {
        "0" => Ok(0),
        text if text.starts_with(|first: char| first.is_ascii_digit()) => text.parse().map(Period::length),
        text => Err(RateError::NotASpan(text.to_owned())),
    }
}

/// Reads one or more terms, each a number and a unit: `min`, `15min`, `1h 30min`. A whole number of months or years
/// that stands alone is a period of the calendar.
impl FromStr for Period {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Self, RateError> {
        let text = text.trim();
        let mut terms = Vec::new();
        let mut rest = text;
        loop {
            let is_in_number = |character: char| character.is_ascii_digit() || character == '.';
            let (number, tail) = rest.split_at(rest.find(|character| !is_in_number(character)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(is_in_number).unwrap_or(tail.len()));
            let times = match number {
                "" => 1.0,
                _ => number.parse::<f64>().map_err(|_| RateError::NotANumber(number.to_owned()))?,
            };
            terms.push((times, unit_of(unit.trim(), text)?));
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        let period = match terms[..] {
            [(times, Self::Months(months))] if times.fract() == 0.0 && (1.0..=120.0).contains(&times) => {
                Self::Months(months * times as u32)
            }
            _ => {
                let span: f64 = terms.iter().map(|(times, unit)| times * unit.length() as f64).sum();
                Self::Span(span.round() as Micros)
            }
        };
        if period.length() > LONGEST_PERIOD { Err(RateError::TooLong(text.to_owned())) } else { Ok(period) }
    }
}

/// `text` is the whole period, for the error.
fn unit_of(name: &str, text: &str) -> Result<Period, RateError> {
    if name == "M" {
        return Err(RateError::AmbiguousUnit(text.to_owned()));
    }
    Ok(match name.to_lowercase().as_str() {
        "ms" | "millisecond" | "milliseconds" => Period::Span(SECOND / 1000),
        "s" | "sec" | "secs" | "second" | "seconds" => Period::Span(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Period::Span(MINUTE),
        "h" | "hr" | "hrs" | "hour" | "hours" => Period::Span(HOUR),
        "d" | "day" | "days" => Period::Span(DAY),
        "w" | "wk" | "week" | "weeks" => Period::Span(WEEK),
        "mo" | "month" | "months" => Period::Months(1),
        "y" | "yr" | "year" | "years" => Period::Months(12),
        _ => return Err(RateError::UnknownUnit(text.to_owned())),
    })
}

impl Rate {
    /// Whether this is a quota that should outlast a restart.
    pub fn is_lasting(self) -> bool {
        self.period.length() >= DAY
    }
}

impl FromStr for Rate {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Self, RateError> {
        let per = text.to_ascii_lowercase().find(" per ").map(|at| (&text[..at], &text[at + 5..]));
        let (count, period) = text.split_once('/').or(per).ok_or_else(|| RateError::NotARate(text.to_owned()))?;
        let count = count.trim().to_lowercase();
        let nouns = ["requests", "request", "reqs", "req", "calls", "call", "points", "r"];
        let count = parse_count(nouns.iter().find_map(|noun| count.strip_suffix(noun)).unwrap_or(&count))?;
        let period: Period = period.parse()?;
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(RateError::CountOutOfRange(text.to_owned()));
        }
        if period.length() < SECOND / 1000 {
            return Err(RateError::TooShort(text.to_owned()));
        }
        Ok(Self { count, period })
    }
}

impl Period {
    /// As a number of its largest whole unit, with that unit's short and long names.
    fn in_units(self) -> (u64, &'static str, &'static str) {
        let units = [
            (WEEK, "week", "week"),
            (DAY, "day", "day"),
            (HOUR, "hour", "hour"),
            (MINUTE, "min", "minute"),
            (SECOND, "s", "second"),
        ];
        match self {
            Self::Months(months) if months.is_multiple_of(12) => (u64::from(months / 12), "year", "year"),
            Self::Months(months) => (u64::from(months), "month", "month"),
            Self::Span(span) => match units.into_iter().find(|(unit, ..)| span.is_multiple_of(*unit)) {
                Some((unit, short, long)) => (span / unit, short, long),
                None => (span / 1000, "ms", "millisecond"),
            },
        }
    }

    pub fn in_words(self) -> String {
        let (times, _, unit) = self.in_units();
        if times == 1 { unit.to_owned() } else { format!("{times} {unit}s") }
    }
}

/// It is part of a counter's name, so it must not change.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (times, unit, _) = self.in_units();
        if times == 1 { f.write_str(unit) } else { write!(f, "{times}{unit}") }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_rates_as_people_write_them() {
        for (written, meant) in [
            ("100 per minute", "100/min"),
            ("100 Requests Per Minute", "100/min"),
            ("100/m", "100/min"),
            ("100r/s", "100/s"),
            (" 5 / 15 min ", "5/15min"),
            ("10,000/month", "10000/month"),
            ("10k/DAY", "10000/day"),
            ("7/1h30m", "7/90min"),
            ("1/0.5s", "1/500ms"),
            ("9/12months", "9/year"),
        ] {
            assert_eq!(written.parse::<Rate>().map(|rate| rate.to_string()).as_deref(), Ok(meant), "{written}");
        }
    }

    #[test]
    fn refuses_what_is_ambiguous_or_impossible() {
        for (written, cause) in [
            ("1,5/s", "whole number"),
            ("1.000/s", "whole number"),
            ("100/M", "minutes or months"),
            ("100", "not a rate"),
            ("100/60", "unit of time"),
            ("100/", "unit of time"),
            ("0/min", "from 1"),
            ("5/0s", "at least 1ms"),
            ("5/11years", "ten years"),
        ] {
            assert!(written.parse::<Rate>().unwrap_err().to_string().contains(cause), "{written}");
        }
    }
}
