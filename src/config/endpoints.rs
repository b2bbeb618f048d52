//! Upstreams and stored routes.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::preset;
use super::{
    Allowance, Deprecation, DottedPath, EmptyParams, ErrorRule, ErrorStatuses, Limit, Name, Param, SignedToken, Size,
    Source, Span, Status,
};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Upstream {
    /// The GraphQL endpoint, or a list of replicas.
    pub url: Vec<String>,
    /// `introspect`, `none`, or the path of a file of SDL or introspection JSON.
    pub schema: String,
    /// How often to introspect again. Default: 1min.
    pub schema_refresh: Span,
    /// PEM certificates to trust for https://, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Default: 10s.
    pub timeout: Span,
    /// Calls past this many in flight are shed, `low` routes first.
    pub max_in_flight: usize,
    /// Default: 16MiB.
    pub max_reply: Size,
    /// Headers to send. Each replaces a forwarded header of the same name.
    #[schemars(with = "IndexMap<String, Header>")]
    pub headers: IndexMap<Name, Header>,
    /// The caller's headers to pass on. Default: Authorization, Cookie and Accept-Language.
    pub forward_headers: Vec<Name>,
    /// The upstream's reply headers to pass back. `Set-Cookie` always is.
    pub return_headers: Vec<Name>,
    /// Where an error has its code, such as `extensions.category`. It is looked at before the built-in places.
    pub error_code_at: Option<DottedPath>,
    /// Statuses by an error's message, code or type. The first rule that matches wins.
    pub error_rules: Vec<ErrorRule>,
    pub errors: ErrorStatuses,
    /// Whether callers see the message of an error that no code or rule claims. It may name tables or constraints.
    pub expose_errors: bool,
}

impl Upstream {
    pub fn introspects(&self) -> bool {
        self.schema.eq_ignore_ascii_case("introspect")
    }

    pub fn schema_file(&self) -> Option<&Path> {
        (!self.introspects() && !self.schema.eq_ignore_ascii_case("none")).then(|| Path::new(&self.schema))
    }
}

impl Default for Upstream {
    fn default() -> Self {
        Self {
            url: Vec::new(),
            schema: "introspect".into(),
            schema_refresh: Span::seconds(60),
            ca_file: None,
            timeout: Span::seconds(10),
            max_in_flight: 1024,
            max_reply: preset("16MiB"),
            headers: IndexMap::new(),
            forward_headers: ["Authorization", "Cookie", "Accept-Language"].map(preset).into(),
            return_headers: Vec::new(),
            error_code_at: None,
            error_rules: Vec::new(),
            errors: ErrorStatuses::new(),
            expose_errors: false,
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Header {
    pub value: Option<String>,
    pub from: Option<Source>,
    /// For when `from` has no value. Without it, such a call is a 401, or a 400 if a header is missing.
    pub default: Option<String>,
    pub jwt: Option<SignedToken>,
}

impl Header {
    /// Every source that the header's value depends on.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let of_claims = self.jwt.iter().flat_map(|token| token.claims.sources()).map(|(source, _)| source);
        self.from.iter().chain(of_claims)
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Route {
    /// The name of an operation under `queries`.
    pub operation: String,
    /// Needed only with several upstreams.
    pub upstream: Option<String>,
    /// One line on what the route does.
    pub summary: Option<String>,
    /// More about the route, in Markdown, for the API reference.
    pub description: Option<String>,
    /// The groups that the API reference lists the route under. Default: the path's first word.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Keeps the route out of the API reference. It is served as before.
    #[serde(default)]
    pub hidden: bool,
    pub deprecated: Option<Deprecation>,
    /// Whether callers with no credential are served.
    #[serde(default)]
    pub public: bool,
    /// Callers on other plans get 403.
    pub allow_plans: Option<Vec<String>>,
    #[serde(default)]
    pub priority: Priority,
    /// Default: the upstream's.
    pub timeout: Option<Span>,
    /// The status of a good reply. Default: 200.
    pub status: Option<Status>,
    /// Reply with this part of `data`.
    pub select: Option<DottedPath>,
    /// Reply with `items` and `next`, and a `Link` header, for the connection or offset list at `select`.
    #[serde(default)]
    pub paginate: bool,
    /// Turn nested connections into plain arrays.
    #[serde(default)]
    pub flatten: bool,
    /// Let callers ask for fewer fields, as in `?fields=id,owner.name`.
    #[serde(default)]
    pub fields: bool,
    /// The status when the value at `select` is null. Default: 404.
    pub null_status: Option<Status>,
    /// A place where the operation returns errors as data, besides those that are found by name. `none` turns all off.
    pub errors_at: Option<DottedPath>,
    /// Statuses by an error's message, code or type. These rules come before the upstream's.
    #[serde(default)]
    pub error_rules: Vec<ErrorRule>,
    #[serde(default)]
    pub errors: ErrorStatuses,
    /// Whether callers see the message of an error that no code or rule claims. Default: as the upstream says.
    pub expose_errors: Option<bool>,
    #[serde(default)]
    pub partial: Partial,
    #[serde(default)]
    pub response: Response,
    /// Headers for good replies. `{path}` in a value is read from the reply, and escaped.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    pub reply_headers: IndexMap<Name, String>,
    /// Rules for the operation's variables, by name, and for fields inside them, such as `input.tenantId`.
    #[serde(default)]
    pub params: IndexMap<String, Param>,
    #[serde(default)]
    pub unknown_params: UnknownParams,
    #[serde(default)]
    pub empty_params: EmptyParams,
    /// Calls that are priced above this get 400.
    pub max_cost: Option<u64>,
    /// Limits with counters of this route's own.
    #[serde(default)]
    pub limits: IndexMap<String, Limit>,
    pub login: Option<Login>,
    pub cache: Option<Cache>,
    /// A key that has scopes needs one of these, or else `read` for a query or `write` for a mutation.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Lets callers repeat the mutation safely, by sending an Idempotency-Key.
    pub idempotency: Option<super::Idempotency>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Cache {
    /// How long a reply is used again.
    pub ttl: Span,
    /// One entry for all callers, fetched with no forwarded header and no identity. Default: one for each caller.
    #[serde(default)]
    pub shared: bool,
}

/// How much of the upstream's `max_in_flight` a route may fill: half, 90% or all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    Critical,
}

/// What to do with a reply that has both data and errors.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Partial {
    #[default]
    Error,
    Allow,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// Reply with `data`, or the part at `select`.
    #[default]
    Data,
    /// Pass the upstream's envelope and status through.
    Graphql,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UnknownParams {
    #[default]
    Error,
    Ignore,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Login {
    /// The variable that names the account. A dotted path reaches into an input object.
    pub account: DottedPath,
    /// A selected scalar under `data` that is set when the login succeeds, or `none`.
    pub success: DottedPath,
    /// Default: 30/15min.
    pub per_ip: Option<Allowance>,
    /// Default: 20/15min.
    pub per_account: Option<Allowance>,
    /// Default: 5/15min.
    pub per_account_and_ip: Option<Allowance>,
}
