//! A line for each call. Workers only add to a buffer, so a slow reader or a full disk holds up no call.

use std::io::Write;
use std::net::IpAddr;

use parking_lot::Mutex;
use serde::Serialize;

use crate::clock::{Micros, SECOND, timestamp};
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
    /// The second of the last line, and how it is written.
    second: (Micros, String),
}

impl AccessLog {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        Self { pending: Mutex::default(), output: Mutex::new(output) }
    }

    pub fn add(&self, at: Micros, line: &Line, format: LogFormat) {
        let Pending { bytes, dropped, second } = &mut *self.pending.lock();
        if bytes.len() > MOST_PENDING {
            return *dropped += 1;
        }
        if second.0 != at / SECOND {
            *second = (at / SECOND, timestamp(at).strftime("%Y-%m-%dT%H:%M:%S.").to_string());
        }
        let mut digits = itoa::Buffer::new();
        let time = [&second.1, &digits.format(1000 + at % SECOND / 1000)[1..], "Z"];
        match format {
            LogFormat::Text => {
                push(bytes, &time);
                line.write_text(bytes);
            }
            LogFormat::Json => {
                push(bytes, &["{\"time\":\"", time[0], time[1], time[2], "\""]);
                let brace = bytes.len();
                push_json(bytes, line);
                bytes[brace] = b',';
            }
        }
        bytes.push(b'\n');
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

fn push(bytes: &mut Vec<u8>, parts: &[&str]) {
    parts.iter().for_each(|part| bytes.extend_from_slice(part.as_bytes()));
}

fn push_json(bytes: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(bytes, value).expect("a Vec takes every write");
}

impl Line<'_> {
    /// Text that a caller or an upstream chose is quoted as in JSON, so it cannot pass for another field or line.
    fn write_text(&self, bytes: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        push(bytes, &[" ", self.request_id]);
        let start = bytes.len();
        push_json(bytes, &self.client);
        let end = bytes.len() - 1;
        (bytes[start], bytes[end]) = (b' ', b' ');
        push(bytes, &[self.method, " "]);
        push_json(bytes, self.path);
        push(bytes, &[" ", digits.format(self.status), " "]);
        push(bytes, &[digits.format(self.micros / 1000), "."]);
        push(bytes, &[&digits.format(1000 + self.micros % 1000)[1..], "ms"]);
        for (name, text) in [(" account=", self.account), (" code=", self.code), (" cause=", self.cause)] {
            if let Some(text) = text {
                push(bytes, &[name]);
                push_json(bytes, text);
            }
        }
        if let Some(cost) = self.cost {
            push(bytes, &[" cost=", digits.format(cost)]);
        }
        for (name, limits) in [(" refused_by=", self.refused_by), (" shadow=", self.shadow)] {
            for (index, limit) in limits.iter().enumerate() {
                push(bytes, &[if index == 0 { name } else { "," }, limit]);
            }
        }
    }
}
