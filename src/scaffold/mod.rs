//! Writes a first `config/` and `queries/`: from a schema, or from another gateway's configuration.

mod error;
pub mod import;
pub mod init;
mod project;
mod settings;
mod yaml;

pub use error::Error;
pub use project::Project;
