//! The YAML's types, loading and diagnostics. Whether the values make sense together is for `snapshot` to say.

mod dynamic;
mod endpoints;
mod files;
mod json_schema;
mod jwt;
mod limits;
mod lines;
mod problems;
mod reader;
mod route_name;
mod settings;
mod tree;
mod values;

pub use dynamic::*;
pub use endpoints::*;
pub use files::{Environment, Files, Fingerprint, peek_log_format};
pub use json_schema::json_schema;
pub use jwt::Jwt;
pub use limits::*;
pub use problems::{ConfigPath, Problem, Problems, Report};
pub use route_name::{RouteName, Segment, escape_segment};
pub use settings::*;
pub use values::*;
