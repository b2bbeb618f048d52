//! A line for each call. Workers only add to a buffer, so a slow reader or a full disk holds up no call.

use std::fmt;
use std::io::{self, Write};
use std::net::IpAddr;

use parking_lot::Mutex;
use serde::Serialize;

use crate::clock::{Micros, timestamp};
use crate::config::LogFormat;

/// Past this backlog, lines are counted instead of kept.
const MOST_PENDING: usize = 16 << 20;

#[derive(Serialize)]
pub struct Line<'a> {
    pub request_id: &'a str,
    pub client: IpAddr,
    pub method: &'a str,
    /// Never with the query string, which may hold a password.
    pub path: &'a str,
    pub status: u16,
    pub micros: Micros,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub refused_by: &'a [&'a str],
    /// What would have refused the call, were it not in shadow.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub shadow: &'a [&'a str],
}

pub struct AccessLog {
    pending: Mutex<Pending>,
    output: Mutex<Box<dyn Write + Send>>,
}

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    dropped: u64,
}

#[derive(Serialize)]
struct TimedLine<'a> {
    time: fmt::Arguments<'a>,
    #[serde(flatten)]
    line: &'a Line<'a>,
}

impl AccessLog {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        Self { pending: Mutex::default(), output: Mutex::new(output) }
    }

    pub fn add(&self, at: Micros, line: &Line, format: LogFormat) {
        let mut pending = self.pending.lock();
        if pending.bytes.len() > MOST_PENDING {
            pending.dropped += 1;
            return;
        }
        let time = timestamp(at);
        let line = TimedLine { time: format_args!("{time:.3}"), line };
        let written = match format {
            LogFormat::Text => line.write_text(&mut pending.bytes),
            LogFormat::Json => write_json(&mut pending.bytes, &line),
        };
        written.expect("a Vec takes every write");
        pending.bytes.push(b'\n');
    }

    pub fn has_lines(&self) -> bool {
        !self.pending.lock().bytes.is_empty()
    }

    /// How many lines have been lost since this was last asked.
    pub fn take_lost(&self) -> u64 {
        std::mem::take(&mut self.pending.lock().dropped)
    }

    /// Blocks while the output does.
    pub fn flush(&self) {
        let mut output = self.output.lock();
        let bytes = {
            let mut pending = self.pending.lock();
            let room = Vec::with_capacity(pending.bytes.len());
            std::mem::replace(&mut pending.bytes, room)
        };
        if output.write_all(&bytes).and_then(|()| output.flush()).is_err() {
            self.pending.lock().dropped += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        }
    }
}

fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(serde_json::to_writer(out, value)?)
}

impl TimedLine<'_> {
    /// Text that a caller or an upstream chose is quoted as in JSON, so it cannot pass for another field or line.
    fn write_text(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let line = self.line;
        write!(out, "{} {} {} {} ", self.time, line.request_id, line.client, line.method)?;
        write_json(out, line.path)?;
        write!(out, " {} {}.{:03}ms", line.status, line.micros / 1000, line.micros % 1000)?;
        for (label, text) in [(" account=", line.account), (" code=", line.code), (" cause=", line.cause)] {
            if let Some(text) = text {
                out.write_all(label.as_bytes())?;
                write_json(out, text)?;
            }
        }
        if let Some(cost) = line.cost {
            write!(out, " cost={cost}")?;
        }
        for (label, limits) in [(" refused_by=", line.refused_by), (" shadow=", line.shadow)] {
            if !limits.is_empty() {
                write!(out, "{label}{}", limits.join(","))?;
            }
        }
        Ok(())
    }
}
