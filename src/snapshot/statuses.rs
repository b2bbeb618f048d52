//! The HTTP status for a GraphQL error's code.

use foldhash::HashMap;

use super::Build;
use crate::config::{ConfigPath, ErrorStatuses};

/// The codes of Apollo Server, GraphQL Yoga, Hasura, Hot Chocolate, Spring and gRPC-style servers, folded.
const BUILT_IN: [(u16, &[&str]); 6] = [
    (
        400,
        &[
            "baduserinput",
            "badrequest",
            "invalidargument",
            "invalidinput",
            "validationfailed",
            "validationerror",
            "dataexception",
        ],
    ),
    (
        401,
        &[
            "unauthenticated",
            "unauthorized",
            "notauthenticated",
            "authnotauthenticated",
            "invalidjwt",
            "invalidheaders",
            "jwtinvalidclaims",
            "jwtmissingroleclaims",
        ],
    ),
    (
        403,
        &[
            "forbidden",
            "accessdenied",
            "permissiondenied",
            "permissionerror",
            "notauthorized",
            "authnotauthorized",
            "unauthorizedfieldortype",
        ],
    ),
    (404, &["notfound"]),
    (409, &["conflict", "alreadyexists", "constraintviolation", "constrainterror"]),
    (429, &["ratelimited", "toomanyrequests", "throttled"]),
];

/// A route's `errors` over its upstream's.
#[derive(Default)]
pub struct Statuses(HashMap<String, u16>);

fn fold(code: &str) -> String {
    code.to_lowercase().replace(['_', '-', ' '], "")
}

impl Statuses {
    pub fn configured(&self, code: &str) -> Option<u16> {
        self.0.get(&fold(code)).copied()
    }

    pub fn built_in(code: &str) -> Option<u16> {
        let code = fold(code);
        BUILT_IN.iter().find(|(_, codes)| codes.contains(&code.as_str())).map(|(status, _)| *status)
    }

    /// For a code that nothing else gives a status.
    pub fn fallback(&self) -> u16 {
        self.configured("default").unwrap_or(502)
    }

    pub fn all_configured(&self) -> impl Iterator<Item = u16> {
        self.0.values().copied()
    }
}

impl Build<'_> {
    pub(super) fn statuses(&mut self, at: &ConfigPath, upstream: &str, own: &ErrorStatuses) -> Statuses {
        let inherited = &self.config.upstreams[upstream].errors;
        for (at, map) in [(&ConfigPath::root().key("upstreams").key(upstream), inherited), (at, own)] {
            let mut seen = std::collections::HashSet::new();
            for code in map.keys().filter(|code| !seen.insert(fold(code))) {
                self.errors.error(&at.key("errors").key(code), "this code is given twice, in another spelling");
            }
            for (code, _) in map.iter().filter(|(_, status)| status.0 < 400) {
                self.errors.error(&at.key("errors").key(code), "an error's status must be 4xx or 5xx");
            }
        }
        Statuses(inherited.iter().chain(own).map(|(code, status)| (fold(code), status.0)).collect())
    }
}
