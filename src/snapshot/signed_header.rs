//! Upstream headers whose value is a token that the gateway signs.

use std::convert::Infallible;

use super::{Backend, Build};
use crate::auth::jwt::Signer;
use crate::clock::Micros;
use crate::config::{self, ClaimValue, ConfigPath, Name, SignedToken, Source};
use crate::upstream::{HeaderName, Upstream, header};

/// The gateway writes these claims itself, or they would outlive the token.
const TIME_CLAIMS: [&str; 3] = ["exp", "iat", "nbf"];

pub struct SignedHeader {
    pub name: HeaderName,
    pub claims: ClaimValue,
    pub skips_anonymous: bool,
    pub signer: Signer,
}

impl Backend {
    /// The sources that the upstream's headers take values from, each with whether it has a default.
    pub fn header_sources(&self, is_anonymous: bool) -> impl Iterator<Item = (&Source, bool)> {
        let plain = self.upstream.bound_headers.iter().map(|header| (&header.source, header.default.is_some()));
        let signed = self.signed_headers.iter().filter(move |header| !(is_anonymous && header.skips_anonymous));
        plain.chain(signed.flat_map(|header| header.claims.sources()))
    }

    /// Whether the upstream's `headers` depend on who is calling.
    pub fn binds_headers(&self) -> bool {
        self.header_sources(false).next().is_some() || self.signed_headers.iter().any(|header| header.skips_anonymous)
    }

    /// The upstream as introspection calls it. A server may show each role its own schema, so the tokens are sent too,
    /// with those claims that need no caller.
    pub fn for_introspection(&self, now: Micros) -> Upstream {
        let mut upstream = self.upstream.clone();
        for header in &self.signed_headers {
            let claims = header.claims.without_caller().expect("claims are an object");
            let mut json = String::new();
            let Ok(()) = claims.write(&mut json, &|_, _, _| Ok::<(), Infallible>(()));
            upstream.fixed_headers.push((header.name.clone(), header.signer.header_value(&json, now)));
        }
        upstream
    }
}

impl Build<'_> {
    pub(super) fn signed_headers(&mut self, at: &ConfigPath, upstream: &config::Upstream) -> Vec<SignedHeader> {
        let mut headers = Vec::new();
        for (name, header) in &upstream.headers {
            if let Some(settings) = &header.jwt {
                headers.extend(self.signed_header(&at.key("headers").key(&name.written).key("jwt"), name, settings));
            }
        }
        headers
    }

    fn signed_header(&mut self, at: &ConfigPath, name: &Name, settings: &SignedToken) -> Option<SignedHeader> {
        for (source, _) in settings.claims.sources() {
            self.check_source(&at.key("claims"), source);
        }
        if let ClaimValue::Object(claims) = &settings.claims {
            for (claim, _) in claims.iter().filter(|(claim, _)| TIME_CLAIMS.contains(&claim.as_str())) {
                self.errors.error(&at.key("claims").key(claim), "the gateway sets a token's times; see `lifetime`");
            }
        }
        let mut settings = settings.clone();
        if let Some(file) = settings.private_key_file() {
            settings.private_key = Some(self.files.named(file)?.to_owned());
        }
        let scheme = if name.parsed == header::AUTHORIZATION { "Bearer " } else { "" };
        let signer = Signer::new(&settings, scheme);
        let signer = signer.map_err(|error| self.errors.missing(&at.key(error.key()), error.to_string())).ok()?;
        Some(SignedHeader {
            name: name.parsed.clone(),
            claims: settings.claims,
            skips_anonymous: settings.skip_anonymous,
            signer,
        })
    }
}
