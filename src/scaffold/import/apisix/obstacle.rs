//! What can keep a part of APISIX's configuration from being carried over.

use crate::scaffold::import::operations::Unusable;

/// Each message finishes a sentence such as "Route `user` is left out: ...".
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it is turned off")]
    TurnedOff,
    #[error("it has no `degraphql`")]
    NotGraphql,
    #[error("its `degraphql` has no `query`")]
    NoQuery,
    #[error(transparent)]
    Query(#[from] Unusable),
    #[error("its `degraphql` uses an environment variable")]
    VariableInQuery,
    #[error("it needs a `uri`, and POST or, for a query, GET")]
    NoMethodOrPath,
    #[error("only exact paths can be carried over")]
    InexactPath,
    #[error("another route has {0}")]
    RouteTaken(String),
    #[error("another route matches the same calls")]
    RivalRoute,
    #[error("it needs `{id}` of `{kind}`, which was not given")]
    MissingResource { kind: &'static str, id: String },
    #[error("its `{0}` cannot be carried over")]
    UnknownKey(String),
    #[error("the `plugins` of {0} are not a map")]
    MalformedPlugins(String),
    #[error("the plugin `{name}` of {owner} cannot be carried over")]
    Plugin { name: String, owner: String },
    #[error("this kind of `consumer-restriction` cannot be carried over")]
    Restriction,
    #[error("`{name}` of {owner} has `rules`, or numbers that are not plain")]
    Limit { name: String, owner: String },
    #[error("`{0}` is not a whole environment variable")]
    Reference(String),
    #[error("its upstream speaks {0}")]
    Scheme(String),
    #[error("its upstream lists no `nodes`")]
    NoNodes,
    #[error("`regex_uri` of `proxy-rewrite` cannot be carried over")]
    RegexUri,
    #[error("`proxy-rewrite` uses a `$variable`")]
    NginxVariable,
    #[error("`proxy-rewrite` does not give `{0}` one value")]
    HeaderValue(String),
    #[error("`proxy-rewrite` sets `{0}`, which is not a header's name")]
    HeaderName(String),
    #[error("its name is not plain")]
    ConsumerName,
    #[error("it has no API key that can be read")]
    NoKey,
}
