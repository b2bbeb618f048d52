//! Writes a first `config/` and `queries/`: from a schema, or from another gateway's configuration.

pub mod import;
pub mod init;
mod project;
mod settings;
mod yaml;

pub use project::Project;
