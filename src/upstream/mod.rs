//! Calls to other servers. This is the only module that uses reqwest.

mod body;
mod caller;
mod client;
mod failure;
mod health;
mod http;
mod introspect;
mod load;
mod plain;
mod request;
mod settings;
mod target;

pub use reqwest::Url;
pub use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};

pub use self::caller::LocalCaller;
pub use self::client::{Attempt, Client};
pub use self::failure::{ClientError, Failure};
pub use self::health::ReplicaHealth;
pub use self::http::{Reply, Trust};
pub use self::introspect::{NoSchema, introspect};
pub use self::load::Load;
pub use self::plain::{FetchError, fetch};
pub use self::request::{Method, Request};
pub use self::settings::{BoundHeader, Upstream};
