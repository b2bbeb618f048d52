//! The statuses for the error codes and type names that servers in wide use give. `docs/errors.md` lists them.

use crate::snapshot::fold_code;

/// Codes are folded: in lower case, with no `_`, `-` or space.
const CODES: [(u16, &str); 10] = [
    (
        400,
        "baduserinput badrequest invalidargument invalidinput validationfailed validationerror dataexception \
         validation extendedvalidationerror userinputerror illegaloperation invalidpayload invalidquery \
         invalidvariable invalidcursor invalidparams failedvalidation failedprecondition missingresource \
         invalidforeignkey notnullviolation containsnullvalues valuetoolong valueoutofrange coercionerror \
         parsefailed badrequestexception graphqlinput strapibadrequesterror strapiapplicationerror \
         strapipaginationerror hc0001 hc0002 hc0016 hc0051 hc0052 hc0054 hc0055 hc0056 hc0057",
    ),
    (
        401,
        "unauthorized unauthorizedexception notauthenticated authnotauthenticated authentication \
         graphqlauthentication invalidjwt invalidheaders jwtinvalidclaims jwtmissingroleclaims jwtinvalidtoken \
         jwtsignatureexpired expiredsignatureerror invalidtokenerror tokenexpired invalidotp",
    ),
    (
        403,
        "permissionerror notauthorized authnotauthorized unauthorizedfieldortype authorization \
         graphqlauthorization insufficientscopes strapipolicyerror",
    ),
    (404, "notexists graphqlnosuchentity p2025"),
    (409, "constraintviolation constrainterror unique conflictunhandled dynamodb:conditionalcheckfailedexception"),
    (413, "contenttoolarge"),
    (422, "unprocessable unprocessablecontent unprocessableentity"),
    (
        429,
        "ratelimit ratelimited ratelimitexceeded toomanyrequests throttled requestsexceeded resourceexhausted \
         enhanceyourcalm loginattemptdelayed strapiratelimiterror",
    ),
    (503, "unavailable serviceunavailable throttledcpu throttledconcurrency busy postgresmaxconnectionserror"),
    (504, "deadlineexceeded hc0045"),
];

/// What a code or a type name may end in, before a last `Error`, `ErrorResult` or `Exception`.
const ENDINGS: [(u16, &str); 4] = [
    (401, "unauthenticated invalidcredentials"),
    (403, "forbidden permissiondenied accessdenied"),
    (404, "notfound doesnotexist"),
    (409, "alreadyexists conflict notunique taken duplicate"),
];

/// These say that the operation does not fit the server, and not that a resource is missing.
const NOT_THE_CALLERS_FAULT: [&str; 4] =
    ["persistedquerynotfound", "fieldnotfound", "routenotfound", "authpolicynotfound"];

pub(super) struct Known {
    pub status: u16,
    /// Replaces a database's message, which names tables and constraints.
    pub detail: Option<&'static str>,
}

pub(super) fn look_up(code: &str) -> Option<Known> {
    let code = fold_code(code);
    if let Some((status, detail)) = database_error(&code) {
        return Some(Known { status, detail });
    }
    let listed = CODES.iter().find(|(_, codes)| codes.split(' ').any(|listed| listed == code));
    let stem =
        ["errorresult", "error", "exception"].iter().find_map(|suffix| code.strip_suffix(suffix)).unwrap_or(&code);
    let by_ending = || ENDINGS.iter().find(|(_, endings)| endings.split(' ').any(|ending| stem.ends_with(ending)));
    let status = match listed.or_else(by_ending) {
        Some(_) if NOT_THE_CALLERS_FAULT.contains(&stem) => return None,
        Some((status, _)) => *status,
        // Some servers use the HTTP status itself as the code.
        None => code.parse().ok().filter(|status| (400..500).contains(status))?,
    };
    Some(Known { status, detail: None })
}

/// PostgreSQL's SQLSTATE codes (<https://www.postgresql.org/docs/current/errcodes-appendix.html>), and Prisma's code
/// for a duplicate.
fn database_error(code: &str) -> Option<(u16, Option<&'static str>)> {
    Some(match code {
        "23505" | "23p01" | "p2002" => (409, Some("a value that must be unique is already in use")),
        "23503" => (409, Some("a record that this refers to is missing, or another record refers to this one")),
        "23502" => (400, Some("a required value is missing")),
        "23514" => (400, Some("a value is not allowed")),
        "42501" => (403, Some("you do not have permission to do this")),
        "28000" | "28p01" => (401, None),
        "p0001" => (400, None),
        "p0002" => (404, Some("nothing was found")),
        "40001" | "40p01" => (503, None),
        "57014" => (504, None),
        _ if code.len() == 5 && code.starts_with("22") => (400, Some("a value is not valid for its field")),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::look_up;

    #[test]
    fn codes_and_type_names_match_in_any_spelling() {
        for (code, status) in [
            ("not-found", Some(404)),
            ("BookNotFoundError", Some(404)),
            ("EmailAddressConflictError", Some(409)),
            ("ISBN_TAKEN", Some(409)),
            ("InvalidCredentialsErrorResult", Some(401)),
            ("22P02", Some(400)),
            ("410", Some(410)),
            ("PERSISTED_QUERY_NOT_FOUND", None),
            ("INTERNAL_SERVER_ERROR", None),
            ("", None),
        ] {
            assert_eq!(look_up(code).map(|known| known.status), status, "{code}");
        }
    }
}
