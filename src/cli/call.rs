//! `querygate call`

use std::fs;
use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::Bytes;

use super::{Result, output, remark};
use crate::backoff::{Backoff, Outcome, Stop, pace};
use crate::clock::Clock;
use crate::config::{Name, Span};
use crate::upstream::{HeaderMap, HeaderValue, Method, Reply, Request, header};

/// Call a route as a good client does: wait when told to, back off, and repeat only what is safe
///
/// The reply's body goes to standard output, and each wait to standard error. Any status but 2xx is a failure.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  querygate call POST http://127.0.0.1:8080/users --key KEY -d @user.json")]
pub struct Arguments {
    /// GET, POST, PUT, PATCH or DELETE
    #[arg(value_parser = |text: &str| text.to_uppercase().parse::<Method>())]
    method: Method,
    /// The whole URL of the route
    url: String,
    /// A header to send; may be given more than once
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// A JSON body; @FILE reads it from a file, and @- from standard input
    #[arg(short, long, value_name = "BODY")]
    data: Option<String>,
    /// An API key, to send as X-API-Key
    #[arg(long, env = "QUERYGATE_KEY", hide_env_values = true)]
    key: Option<String>,
    /// The most attempts at one call, the first included
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    attempts: u32,
    /// The most that one call's waits may add up to
    #[arg(long, value_name = "TIME", default_value = "2min")]
    max_wait: Span,
    /// How long one attempt may take
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: Span,
    /// The call does no harm if it runs twice, so repeat it as freely as a GET
    #[arg(long)]
    idempotent: bool,
    /// Make the call N times, slowing as the limit runs out and stopping at the first failure
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    repeat: u64,
    /// Print the reply's status and headers too
    #[arg(short, long)]
    include: bool,
}

/// Reads `Name: value`. The error leaves out the value, which may be a secret.
pub fn parse_header(text: &str) -> Result<(Name, HeaderValue)> {
    let (name, value) = text.split_once(':').ok_or("write a header as `Name: value`")?;
    let mut value: HeaderValue = value.trim().parse().map_err(|_| format!("`{name}` holds a control character"))?;
    value.set_sensitive(true);
    Ok((name.trim().parse()?, value))
}

pub async fn run(arguments: Arguments) -> Result {
    let body = arguments.data.as_deref().map(read_body).transpose()?;
    let request = Request::new(arguments.method.clone(), &arguments.url, headers(&arguments)?, body)?;
    let mut backoff = Backoff {
        attempts: arguments.attempts,
        max_wait: arguments.max_wait.0,
        // PUT and DELETE are idempotent only if the mutation behind them is.
        is_idempotent: arguments.idempotent || arguments.method.is_safe(),
        random: fastrand::Rng::new(),
        clock: Clock::system(),
    };
    let mut gap = Duration::ZERO;
    for _ in 0..arguments.repeat {
        if !gap.is_zero() {
            pause("the limit is running out", gap).await;
        }
        let send = async || request.send(arguments.timeout.0).await;
        let (outcome, stop) = backoff.call(send, async |failed, wait| pause(&describe(failed), wait).await).await;
        let printed = outcome.as_ref().map_or(Ok(()), |reply| print(reply, arguments.include));
        match &outcome {
            Ok(reply) if (200..300).contains(&reply.status) => gap = pace(&reply.headers).min(arguments.max_wait.0),
            _ => return Err(format!("{}{}", describe(&outcome), explain(stop)).into()),
        }
        // This comes after the status, because a closed pipe ends the command with success and would hide a failed call.
        printed?;
    }
    Ok(())
}

fn read_body(data: &str) -> Result<Bytes> {
    match data.strip_prefix('@') {
        Some("-") => {
            let mut body = Vec::new();
            io::stdin().read_to_end(&mut body)?;
            Ok(body.into())
        }
        Some(file) => Ok(fs::read(file).map_err(|error| format!("{file}: {error}"))?.into()),
        None => Ok(data.to_owned().into()),
    }
}

fn headers(arguments: &Arguments) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for text in &arguments.headers {
        let (name, value) = parse_header(text)?;
        headers.append(name.parsed, value);
    }
    if let Some(key) = &arguments.key {
        headers.entry("x-api-key").or_insert(key.trim().parse().map_err(|_| "the key holds a control character")?);
    }
    if arguments.data.is_some() {
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    }
    Ok(headers)
}

async fn pause(reason: &str, wait: Duration) {
    remark(format_args!("{reason}; waiting {:.1}s", wait.as_secs_f64()));
    tokio::time::sleep(wait).await;
}

fn describe(outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(ToString::to_string, |reply| format!("status {}", reply.status))
}

fn explain(stop: Stop) -> String {
    match stop {
        Stop::Answered => String::new(),
        Stop::MayHaveRun => "; not repeated, as the call may have run (see --idempotent)".into(),
        Stop::OutOfAttempts => "; no attempts are left".into(),
        Stop::TooLong(wait) => format!("; waiting {:.1}s would go past --max-wait", wait.as_secs_f64()),
    }
}

fn print(reply: &Reply, with_head: bool) -> io::Result<()> {
    let mut out = output();
    if with_head {
        writeln!(out, "HTTP {}", reply.status)?;
        for (name, value) in &reply.headers {
            writeln!(out, "{name}: {}", String::from_utf8_lossy(value.as_bytes()))?;
        }
        writeln!(out)?;
    }
    out.write_all(&reply.body)?;
    if reply.body.last().is_some_and(|last| *last != b'\n') {
        writeln!(out)?;
    }
    out.flush()
}
