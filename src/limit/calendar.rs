//! Where the windows of a period start and end.

use std::cell::Cell;
use std::str::FromStr;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};
use parking_lot::Mutex;

use super::Period;
use crate::clock::{DAY, Micros, timestamp};

const WEEK: Micros = 7 * DAY;

/// A window's start, and its end, which is the start of the next.
pub type Bounds = (Micros, Micros);

/// A time zone that lives as long as the process, so that a rule can name it and still be `Copy`.
#[derive(Clone, Copy, Debug)]
pub struct Zone(&'static TimeZone);

/// Each zone is made once, so comparing addresses is enough.
impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Zone {}

#[derive(Debug, thiserror::Error)]
#[error("`{name}` is not a time zone such as Europe/Paris or UTC{hint}")]
pub struct UnknownZone {
    name: String,
    hint: String,
}

impl FromStr for Zone {
    type Err = UnknownZone;

    fn from_str(name: &str) -> Result<Self, UnknownZone> {
        static MADE: Mutex<Vec<Zone>> = Mutex::new(Vec::new());
        let Some(zone) = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()) else {
            let names: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
            return Err(UnknownZone { name: name.to_owned(), hint: crate::spelling::hint(name, &names) });
        };
        let mut made = MADE.lock();
        if let Some(known) = made.iter().find(|known| known.0.iana_name() == zone.iana_name()) {
            return Ok(*known);
        }
        let zone = Self(Box::leak(Box::new(zone)));
        made.push(zone);
        Ok(zone)
    }
}

impl Zone {
    pub fn name(self) -> &'static str {
        self.0.iana_name().unwrap_or("UTC")
    }
}

/// The default is the UTC calendar, in which weeks start on Monday, and months on the 1st.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calendar {
    /// Whose midnight starts a day. `None` is UTC.
    pub zone: Option<Zone>,
    /// A day on which a window starts.
    pub first_day: Option<Date>,
}

thread_local! {
    /// A call asks for the same window several times, and working one out takes as long as the rest of a limit's check.
    static LAST_WINDOW: Cell<Option<(Calendar, Period, Bounds)>> = const { Cell::new(None) };
}

impl Calendar {
    /// The window that holds `now`. Only a period of whole days or months follows the zone and the first day.
    pub fn window(self, period: Period, now: Micros) -> Bounds {
        if let Period::Span(span) = period
            && (self == Self::default() || !period.is_whole_days())
        {
            // The epoch was a Thursday.
            let shift = if span.is_multiple_of(WEEK) { 3 * DAY } else { 0 };
            let into = (now + shift) % span;
            return (now.saturating_sub(into), now + span - into);
        }
        match LAST_WINDOW.get() {
            Some((calendar, last_period, (start, end)))
                if calendar == self && last_period == period && (start..end).contains(&now) =>
            {
                (start, end)
            }
            _ => {
                let bounds = self.work_out(period, now);
                LAST_WINDOW.set(Some((self, period, bounds)));
                bounds
            }
        }
    }

    /// The local day of a moment.
    pub fn day_of(self, moment: Micros) -> Date {
        self.time_zone().to_datetime(timestamp(moment)).date()
    }

    fn time_zone(self) -> &'static TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        self.zone.map_or(&UTC, |zone| zone.0)
    }

    fn work_out(self, period: Period, now: Micros) -> Bounds {
        let today = self.day_of(now);
        let first_day = self.first_day.unwrap_or(match period {
            Period::Months(_) => date(0, 1, 1),
            Period::Span(span) if span.is_multiple_of(WEEK) => date(1969, 12, 29),
            Period::Span(_) => date(1970, 1, 1),
        });
        let (units_since, units_in_period, units): (i64, i64, fn(i64) -> Span) = match period {
            Period::Months(months) => (month_number(today) - month_number(first_day), months.into(), i64::months),
            Period::Span(span) => (today.duration_since(first_day).as_hours() / 24, (span / DAY) as i64, i64::days),
        };
        // Each start is counted from the first day, so the 31st comes back after a shorter month.
        let start_of = |number: i64| self.midnight(first_day.saturating_add(units(number * units_in_period)));
        let mut number = units_since.div_euclid(units_in_period);
        // The day of the month may not have come yet. Where clocks go back over midnight, a day can also come twice.
        if start_of(number) > now {
            number -= 1;
        } else if start_of(number + 1) <= now {
            number += 1;
        }
        (start_of(number), start_of(number + 1))
    }

    /// The first moment of a day, which is later than 00:00 where clocks go forward at midnight.
    fn midnight(self, day: Date) -> Micros {
        let start = self.time_zone().to_timestamp(day.into());
        start.map_or(Micros::MAX, |start| start.as_microsecond().max(0) as Micros)
    }
}

fn month_number(day: Date) -> i64 {
    i64::from(day.year()) * 12 + i64::from(day.month())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::HOUR;

    fn calendar(zone: &str, first_day: &str) -> Calendar {
        Calendar { zone: zone.parse().ok(), first_day: first_day.parse().ok() }
    }

    fn moment(text: &str) -> Micros {
        format!("{text}:00Z").parse::<jiff::Timestamp>().unwrap().as_microsecond() as Micros
    }

    #[test]
    fn windows_follow_the_zone_and_the_first_day() {
        for (zone, first_day, period, now, start, end) in [
            ("", "", "month", "2028-02-17T13:20", "2028-02-01T00:00", "2028-03-01T00:00"),
            ("", "", "3months", "2028-02-17T13:20", "2028-01-01T00:00", "2028-04-01T00:00"),
            ("", "", "year", "2028-02-17T13:20", "2028-01-01T00:00", "2029-01-01T00:00"),
            ("", "", "week", "2028-02-17T13:20", "2028-02-14T00:00", "2028-02-21T00:00"),
            ("", "", "day", "2028-02-17T13:20", "2028-02-17T00:00", "2028-02-18T00:00"),
            ("Europe/Paris", "", "month", "2030-02-28T23:30", "2030-02-28T23:00", "2030-03-31T22:00"),
            ("Europe/Paris", "", "day", "2030-10-27T12:00", "2030-10-26T22:00", "2030-10-27T23:00"),
            ("Europe/Paris", "", "week", "2028-02-17T13:20", "2028-02-13T23:00", "2028-02-20T23:00"),
            ("Asia/Kolkata", "", "hour", "2030-01-15T09:10", "2030-01-15T09:00", "2030-01-15T10:00"),
            ("", "2030-01-31", "month", "2030-02-27T12:00", "2030-01-31T00:00", "2030-02-28T00:00"),
            ("", "2030-01-31", "month", "2030-03-30T12:00", "2030-02-28T00:00", "2030-03-31T00:00"),
            ("", "2030-01-31", "month", "2032-02-29T00:00", "2032-02-29T00:00", "2032-03-31T00:00"),
            ("", "2028-02-29", "year", "2030-01-15T00:00", "2029-02-28T00:00", "2030-02-28T00:00"),
            ("", "2031-06-10", "month", "2030-01-15T00:00", "2030-01-10T00:00", "2030-02-10T00:00"),
            ("America/New_York", "2030-01-15", "week", "2030-01-15T04:00", "2030-01-08T05:00", "2030-01-15T05:00"),
        ] {
            let window = calendar(zone, first_day).window(period.parse().unwrap(), moment(now));
            assert_eq!(window, (moment(start), moment(end)), "{zone} {first_day} {period} {now}");
        }
    }

    #[test]
    fn windows_hold_their_moment_and_leave_no_gap() {
        let mut random = fastrand::Rng::with_seed(1);
        let zones = ["", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"];
        for _ in 0..3000 {
            let first_day = format!("2030-01-{:02}", random.u8(1..40));
            let calendar = calendar(random.choice(zones).unwrap(), &first_day);
            let period = random.choice(["day", "3days", "week", "month", "year"]).unwrap().parse().unwrap();
            let now = moment("2029-01-01T00:00") + random.u64(..30_000) * HOUR;
            let (start, end) = calendar.window(period, now);
            assert!((start..end).contains(&now), "{calendar:?} {period} {now}");
            assert_eq!((calendar.window(period, end).0, calendar.window(period, start - 1).1), (end, start));
        }
    }
}
