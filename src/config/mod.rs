//! The YAML's types, loading and diagnostics. Whether the values make sense together is for `snapshot` to say.

mod dynamic;
mod endpoints;
mod environment;
mod errors;
mod files;
mod fingerprint;
mod idempotency;
mod json_schema;
mod jwt;
mod limits;
mod lines;
mod params;
mod path;
mod problems;
mod reader;
mod route_name;
mod settings;
mod syntax_errors;
mod tree;
mod values;

pub use dynamic::*;
pub use endpoints::*;
pub use environment::Environment;
pub use errors::{ErrorRule, ErrorStatuses};
pub use files::{Files, peek_log_format};
pub use fingerprint::Fingerprint;
pub use idempotency::Idempotency;
pub use json_schema::json_schema;
pub use jwt::Jwt;
pub use limits::*;
pub use params::{Literal, Param};
pub use path::ConfigPath;
pub use problems::{Problem, Problems, Report};
pub use route_name::{RouteName, Segment, escape_segment};
pub use settings::*;
pub use values::*;
