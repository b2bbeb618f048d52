//! The catalogue of error codes. Callers rely on each code and its status: add to them, but change none.

macro_rules! codes {
    ($($name:ident $status:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($name,)* }

        impl Code {
            pub fn status(self) -> u16 {
                match self { $(Self::$name => $status,)* }
            }

            pub fn text(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }
        }
    };
}

codes! {
    PersistedQueryNotFound 200 "PERSISTED_QUERY_NOT_FOUND",
    BadRequest 400 "BAD_REQUEST",
    InvalidBody 400 "INVALID_BODY",
    MissingParameter 400 "MISSING_PARAMETER",
    InvalidParameter 400 "INVALID_PARAMETER",
    UnknownParameter 400 "UNKNOWN_PARAMETER",
    BadUserInput 400 "BAD_USER_INPUT",
    CostTooHigh 400 "COST_TOO_HIGH",
    TooDeep 400 "TOO_DEEP",
    TooManyAliases 400 "TOO_MANY_ALIASES",
    SlicingRequired 400 "SLICING_REQUIRED",
    Unsupported 400 "UNSUPPORTED",
    UnknownDocument 400 "PERSISTED_QUERY_NOT_IN_LIST",
    Unauthenticated 401 "UNAUTHENTICATED",
    LoginFailed 401 "LOGIN_FAILED",
    Forbidden 403 "FORBIDDEN",
    InsufficientScope 403 "INSUFFICIENT_SCOPE",
    Suspended 403 "ACCOUNT_SUSPENDED",
    CrossSite 403 "CROSS_SITE_REQUEST",
    RouteNotFound 404 "ROUTE_NOT_FOUND",
    NotFound 404 "NOT_FOUND",
    MethodNotAllowed 405 "METHOD_NOT_ALLOWED",
    RequestTimeout 408 "REQUEST_TIMEOUT",
    AccountExists 409 "ACCOUNT_EXISTS",
    TooManyKeys 409 "TOO_MANY_KEYS",
    ReadOnly 409 "READ_ONLY",
    IdempotencyKeyInUse 409 "IDEMPOTENCY_KEY_IN_USE",
    PreconditionFailed 412 "PRECONDITION_FAILED",
    BodyTooLarge 413 "BODY_TOO_LARGE",
    UnsupportedBody 415 "UNSUPPORTED_MEDIA_TYPE",
    Unprocessable 422 "UNPROCESSABLE",
    IdempotencyKeyReused 422 "IDEMPOTENCY_KEY_REUSED",
    ReplyIncomplete 424 "REPLY_INCOMPLETE",
    IdempotencyOutcomeUnknown 424 "IDEMPOTENCY_OUTCOME_UNKNOWN",
    RateLimited 429 "RATE_LIMITED",
    CallerGone 499 "CALLER_GONE",
    UpstreamError 502 "UPSTREAM_ERROR",
    UpstreamUnreachable 502 "UPSTREAM_UNREACHABLE",
    UpstreamInvalid 502 "UPSTREAM_INVALID_REPLY",
    UpstreamTooLarge 502 "UPSTREAM_REPLY_TOO_LARGE",
    Overloaded 503 "OVERLOADED",
    ShuttingDown 503 "SHUTTING_DOWN",
    LimiterUnavailable 503 "LIMITER_UNAVAILABLE",
    DatabaseUnavailable 503 "DATABASE_UNAVAILABLE",
    SchemaUnavailable 503 "SCHEMA_UNAVAILABLE",
    AuthUnavailable 503 "AUTH_UNAVAILABLE",
    UpstreamTimeout 504 "UPSTREAM_TIMEOUT",
}
