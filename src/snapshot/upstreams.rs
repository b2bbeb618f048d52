//! Upstreams, with their schemas.

use std::sync::Arc;
use std::time::Duration;

use super::reply_headers::is_set_by_gateway;
use super::{Build, BuildContext, ErrorRule, SignedHeader};
use crate::config::{self, ConfigPath, Files, Header, Name, Source};
use crate::graphql::{Pricing, Schema};
use crate::spelling::hint;
use crate::upstream::{BoundHeader, Client, HeaderName, HeaderValue, Load, Trust, Upstream, header};

/// Headers that frame the request, or that the gateway vouches for.
const RESERVED: [&str; 13] = [
    "connection",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "transfer-encoding",
    "upgrade",
    "expect",
    "te",
    "x-request-id",
    "traceparent",
    "x-forwarded-for",
    "x-querygate-account",
    "x-querygate-plan",
];

/// An introspected upstream's name and first URL. Its schema is fetched again when either changes.
pub type SchemaKey = (String, String);

pub struct Backend {
    pub upstream: Upstream,
    /// Present when the schema is known.
    pub pricing: Option<Arc<Pricing>>,
    /// Present when the schema comes from introspection.
    pub schema_key: Option<SchemaKey>,
    pub schema_refresh: Duration,
    /// What is removed from the errors and extensions that the upstream writes.
    pub secrets: Vec<String>,
    pub signed_headers: Vec<SignedHeader>,
    pub return_headers: Vec<HeaderName>,
    pub(super) error_rules: Vec<ErrorRule>,
}

impl Backend {
    pub fn schema(&self) -> Option<&Schema> {
        self.pricing.as_ref().map(|pricing| &**pricing.schema())
    }
}

/// The backends that can be made of the files, whatever else is wrong with them: enough to introspect.
pub fn upstreams(files: &Files) -> Vec<Arc<Backend>> {
    let context = BuildContext::default();
    let mut build = Build::new(files, &context);
    let introspected = files.config.upstreams.iter().filter(|(_, upstream)| upstream.introspects());
    let backends = introspected.map(|(name, upstream)| build.backend(name, upstream, &mut Vec::new()));
    backends.filter(|backend| backend.schema_key.is_some()).collect()
}

impl Build<'_> {
    pub(super) fn backends(&mut self) -> Vec<Arc<Backend>> {
        let upstreams = &self.config.upstreams;
        let mut unmatched = Vec::new();
        let backends: Vec<_> = upstreams.iter().map(|(name, one)| self.backend(name, one, &mut unmatched)).collect();
        // One `cost` section serves all upstreams, so a field needs to be in only one of them.
        for (key, problem) in &unmatched {
            if unmatched.iter().filter(|(other, _)| other == key).count() == backends.len() {
                self.schema_problems(&backends[0])
                    .error(&ConfigPath::root().key("cost").key("fields").key(key), problem);
            }
        }
        backends
    }

    /// The backend that an endpoint names, or the only one.
    pub(super) fn backend_of(
        &mut self,
        at: &ConfigPath,
        name: Option<&str>,
        backends: &[Arc<Backend>],
    ) -> Option<(usize, Arc<Backend>)> {
        let names = self.config.upstreams.keys();
        let section = ConfigPath::root().key("upstreams");
        let name = match (name, names.len()) {
            (Some(name), _) if self.config.upstreams.contains_key(name) => name,
            (None, 1) => &names[0],
            _ if self.errors.has_left_out_within(&section) => return None,
            (Some(name), _) => {
                self.errors.error(&at.key("upstream"), format!("unknown upstream `{name}`{}", hint(name, names)));
                return None;
            }
            (None, 0) => return None,
            (None, _) => {
                self.errors.missing(&at.key("upstream"), "with several upstreams, say which one to use");
                return None;
            }
        };
        backends.iter().cloned().enumerate().find(|(_, backend)| backend.upstream.name == name)
    }

    fn backend(
        &mut self,
        name: &str,
        config: &config::Upstream,
        unmatched: &mut Vec<(String, String)>,
    ) -> Arc<Backend> {
        let at = ConfigPath::root().key("upstreams").key(name);
        let upstream = self.upstream(&at, name, config);
        let schema_key =
            upstream.replicas.first().filter(|_| config.introspects()).map(|url| (name.to_owned(), url.to_string()));
        let schema = match config.schema_file() {
            Some(file) => {
                let parsed = self.files.named(file).map(|text| Schema::parse(text, &self.files.folder().join(file)));
                parsed.and_then(|parsed| self.errors.check(&at.key("schema"), parsed)).map(Arc::new)
            }
            None => schema_key.as_ref().and_then(|key| self.context.schemas.get(key).cloned()),
        };
        let pricing = schema.map(|schema| {
            let (pricing, problems) = Pricing::new(schema, &self.config.cost);
            unmatched.extend(problems);
            Arc::new(pricing)
        });
        self.check_positive(&at.key("schema_refresh"), Some(config.schema_refresh));
        self.check_error_statuses(&at.key("errors"), &config.errors);
        self.warn_if_over_budget(&format!("`max_reply` of upstream `{name}`"), config.max_reply.0);
        let signed_headers = self.signed_headers(&at, config);
        let mut secrets = [&upstream.secrets(), self.files.sent_secrets()].concat();
        secrets.extend(signed_headers.iter().map(|header| header.signer.token_start()));
        Arc::new(Backend {
            secrets,
            signed_headers,
            return_headers: self.return_headers(&at.key("return_headers"), config),
            error_rules: self.error_rules(&at.key("error_rules"), &config.error_rules),
            schema_refresh: config.schema_refresh.0,
            upstream,
            pricing,
            schema_key,
        })
    }

    fn return_headers(&mut self, at: &ConfigPath, config: &config::Upstream) -> Vec<HeaderName> {
        for name in config.return_headers.iter().filter(|name| is_set_by_gateway(name.parsed.as_str())) {
            self.errors.error(at, format!("`{}` is set by the gateway, so it cannot be passed back", name.written));
        }
        config.return_headers.iter().map(|name| name.parsed.clone()).collect()
    }

    fn upstream(&mut self, at: &ConfigPath, name: &str, config: &config::Upstream) -> Upstream {
        let replicas = config.url.iter().filter_map(|url| self.errors.check(&at.key("url"), Upstream::parse_url(url)));
        let replicas: Vec<_> = replicas.collect();
        if config.url.is_empty() {
            self.errors.missing(&at.key("url"), "give the URL of the GraphQL endpoint");
        }
        if config.max_in_flight == 0 {
            self.errors.error(&at.key("max_in_flight"), "must be at least 1");
        }
        self.check_positive(&at.key("timeout"), Some(config.timeout));
        let mut previous =
            self.context.previous.iter().flat_map(|previous| &previous.backends).map(|backend| &backend.upstream);
        let previous = previous.find(|previous| previous.name == name && previous.replicas == replicas);
        let trust = match config.ca_file.as_ref().and_then(|file| self.files.named(file)) {
            Some(pem) => Trust::Pem(pem.to_owned()),
            None if replicas.iter().any(|url| url.scheme() == "https") => Trust::System,
            None => Trust::Nobody,
        };
        if previous.is_none_or(|previous| previous.trust != trust) {
            self.errors.check(&at.key("ca_file"), Client::new(&trust, &replicas));
        }
        let mut upstream = Upstream {
            name: name.to_owned(),
            load: previous.map_or_else(|| Arc::new(Load::new(replicas.len())), |previous| previous.load.clone()),
            replicas,
            trust,
            timeout: config.timeout.0,
            max_reply: config.max_reply.0,
            max_in_flight: config.max_in_flight,
            fixed_headers: Vec::new(),
            bound_headers: Vec::new(),
            forward_headers: self.forward_headers(&at.key("forward_headers"), config),
        };
        for name in [header::CONTENT_TYPE, header::ACCEPT] {
            if config.headers.keys().all(|own| own.parsed != name) {
                upstream.fixed_headers.push((name, HeaderValue::from_static("application/json")));
            }
        }
        for (index, (name, header)) in config.headers.iter().enumerate() {
            if config.headers.keys().take(index).any(|earlier| earlier.parsed == name.parsed) {
                self.errors.error(&at.key("headers").key(&name.written), "this header is given twice");
            }
            self.add_header(&at.key("headers").key(&name.written), name, header, &mut upstream);
        }
        upstream
    }

    fn forward_headers(&mut self, at: &ConfigPath, config: &config::Upstream) -> Vec<Name> {
        let mut forwarded: Vec<Name> = Vec::new();
        for name in &config.forward_headers {
            let lower = name.parsed.as_str();
            // The caller's request id and trace are passed on anyway, once they have been checked.
            let is_redundant = matches!(lower, "x-request-id" | "traceparent" | "tracestate")
                || name.parsed == self.config.auth.key_header.parsed
                || config.headers.keys().chain(&forwarded).any(|other| other.parsed == name.parsed);
            if is_redundant {
                continue;
            } else if RESERVED.contains(&lower) || matches!(lower, "content-type" | "accept") {
                self.errors.error(at, format!("`{}` is set by the gateway, so it cannot be forwarded", name.written));
            }
            forwarded.push(name.clone());
        }
        forwarded
    }

    fn add_header(&mut self, at: &ConfigPath, name: &Name, header: &Header, upstream: &mut Upstream) {
        if RESERVED.contains(&name.parsed.as_str()) {
            return self.errors.error(at, "this header is set by the gateway");
        }
        if header.jwt.is_some() {
            if header.value.is_some() || header.from.is_some() || header.default.is_some() {
                self.errors.error(at, "`jwt` goes with no other key");
            }
            return;
        }
        let mut value = |text: &String| {
            let value =
                HeaderValue::from_bytes(text.trim().as_bytes()).map_err(|_| "the value holds a control character");
            self.errors.check(at, value)
        };
        match (header.value.as_ref().map(&mut value), &header.from, header.default.as_ref().map(&mut value)) {
            (Some(None), ..) | (.., Some(None)) => {}
            (Some(Some(mut value)), None, None) => {
                value.set_sensitive(true);
                upstream.fixed_headers.push((name.parsed.clone(), value));
            }
            (None, Some(source), default) if *source != Source::Body => {
                self.check_source(&at.key("from"), source);
                let name = name.parsed.clone();
                let source = source.clone();
                upstream.bound_headers.push(BoundHeader { name, source, default: default.flatten() });
            }
            _ => self.errors.missing(
                at,
                "give a value; or `jwt`; or `from` (account, account.NAME, plan, ip, header.NAME or claim.NAME) and perhaps `default`",
            ),
        }
    }

    pub(super) fn check_source(&mut self, at: &ConfigPath, source: &Source) {
        match source {
            Source::Claim(_) if self.config.auth.jwt.is_none() => self.errors.error(at, "claims need `auth.jwt`"),
            Source::Header(name) if name.parsed == self.config.auth.key_header.parsed => {
                self.errors.error(at, "the gateway's API key is never passed on");
            }
            _ => {}
        }
    }
}
