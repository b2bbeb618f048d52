//! The calls of the load, and the status that each deserves.

use crate::limits::{ACTUAL_COST, BUDGET, LOGIN, Limit, ON_ROUTES};
use crate::upstream::Conduct;

/// How the caller behaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Proper,
    WrongKey,
    TricklesHead,
    TricklesBody,
    NeverReads,
    HangsUp,
}

/// What the ledger notes for a caller who hung up, and so saw no status.
pub const HUNG_UP: u16 = 499;

#[derive(Clone)]
pub struct Kind {
    pub name: &'static str,
    /// `#` in the line or the body stands for the call's number, and `@` for its account.
    pub line: String,
    pub body: &'static str,
    pub manner: Manner,
    /// `None` if the call must not reach the upstream.
    pub upstream: Option<Conduct>,
    pub status: u16,
    pub limit: Option<Limit>,
    /// By a limit that is not judged by its rate: slots, or logins that are still under way.
    pub may_be_refused: bool,
    pub is_cached: bool,
    /// Usage leaves out calls that match no route.
    pub has_route: bool,
    pub cost: u64,
}

fn call(name: &'static str, line: &str, upstream: Option<Conduct>, status: u16) -> Kind {
    Kind {
        name,
        line: line.into(),
        body: "",
        manner: Manner::Proper,
        upstream,
        status,
        limit: None,
        may_be_refused: false,
        is_cached: false,
        has_route: true,
        cost: 0,
    }
}

pub fn steady() -> Vec<Kind> {
    let good = |name, line: &str| call(name, line, Some(Conduct::Answers), 200);
    let mut kinds = vec![
        good("stored route", "GET /users/#"),
        Kind { is_cached: true, ..good("cached route", "GET /cached") },
        Kind { may_be_refused: true, ..call("concurrent", "GET /slots", Some(Conduct::Dawdles), 200) },
        Kind {
            body: r#"{"query":"query Numbered# { users(first: 3) { id name } }"}"#,
            limit: Some(BUDGET),
            cost: ACTUAL_COST,
            ..call("dynamic query", "POST /graphql", Some(Conduct::Lists), 200)
        },
        // One name for each account, as every name that logs in is remembered for a month.
        Kind { body: r#"{"email":"owner-@"}"#, may_be_refused: true, ..good("login", "POST /login") },
        Kind {
            body: r#"{"email":"guessed-@"}"#,
            limit: Some(LOGIN),
            ..call("failed login", "POST /login", Some(Conduct::DeniesLogin), 401)
        },
        Kind { manner: Manner::WrongKey, ..call("wrong key", "GET /users/#", None, 401) },
        Kind { has_route: false, ..call("unknown path", "GET /nowhere/#", None, 404) },
        call("unknown parameter", "GET /users/1?p#=1", None, 400),
        Kind { body: r#"{"note":"#, ..call("broken body", "POST /slots", None, 400) },
        Kind { body: r#"{"query":"{ field# }"}"#, ..call("invalid query", "POST /graphql", None, 400) },
    ];
    kinds.extend(
        ON_ROUTES.map(|limit| Kind { limit: Some(limit), ..good(limit.name, &format!("GET /{}", limit.name)) }),
    );
    kinds
}

/// All that get as far as a limit take a slot, so that any of them could leak one.
pub fn faults() -> Vec<Kind> {
    let fault =
        |name, conduct, status| Kind { may_be_refused: true, ..call(name, "GET /slots", Some(conduct), status) };
    let (line, body) = ("POST /slots", r#"{"note":"a note that is long enough to be sent in parts"}"#);
    vec![
        fault("upstream hangs", Conduct::Hangs, 504),
        fault("upstream resets a query", Conduct::Resets, 502),
        Kind { line: line.into(), body, ..fault("upstream resets a mutation", Conduct::Resets, 502) },
        fault("upstream trickles", Conduct::Trickles, 504),
        fault("upstream redirects", Conduct::Redirects, 502),
        fault("upstream sends HTML", Conduct::SendsHtml, 502),
        fault("upstream cuts its JSON short", Conduct::CutsShort, 502),
        fault("upstream never ends", Conduct::NeverEnds, 502),
        Kind { manner: Manner::NeverReads, ..fault("caller never reads", Conduct::SaysMuch, 200) },
        Kind { manner: Manner::HangsUp, ..fault("caller hangs up", Conduct::Hangs, HUNG_UP) },
        Kind { manner: Manner::TricklesBody, body, ..call("caller trickles a body", line, None, 408) },
        Kind { manner: Manner::TricklesHead, has_route: false, ..call("caller trickles a head", line, None, 408) },
    ]
}
