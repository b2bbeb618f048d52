//! Reads the configuration and every file that it names.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::path::PathSet;
use super::private::{conceal_private_names, sent_secrets};
use super::syntax_errors::explain;
use super::tree::Node;
use super::{
    Config, ConfigPath, Environment, Fingerprint, Jwt, Log, LogFormat, Problems, Report, SignedToken, reader, tree,
};
use crate::graphql::Library;
use crate::spelling::stray_character;

const DEFAULT_QUERIES: &str = "../queries";

pub struct Files {
    pub config: Config,
    pub library: Library,
    /// What was wrong in reading. The values concerned are left out of `config`.
    pub problems: Problems,
    pub path: PathBuf,
    text: String,
    /// Schemas, certificates and documents, by the path that the configuration gives.
    named: HashMap<PathBuf, String>,
    /// The values that are written with `${NAME}`.
    private: PathSet,
    cached_routes: HashMap<String, String>,
    /// What the environment put into the values that are sent to upstreams.
    sent_secrets: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{} {}", path.display(), why_unreadable(source))]
struct UnreadableFile {
    path: PathBuf,
    source: io::Error,
}

fn why_unreadable(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::InvalidData => "is not UTF-8 text; save it as UTF-8".to_owned(),
        _ => format!("cannot be read: {error}"),
    }
}

impl Files {
    /// `seen` gains every path that was tried, whatever the result.
    pub fn load(path: &Path, environment: &Environment, seen: &mut Fingerprint) -> Result<Self, Report> {
        let text = seen.read(path).map_err(|error| Report::single(path, None, why_unreadable(&error)))?;
        let mut problems = Problems::default();
        let tree = tree::parse(&text, environment, &mut problems).map_err(|error| {
            Report::single(path, error.location().map(|location| location.line()), explain(&error, &text))
        })?;
        let mut config: Config = reader::read(&tree.root, &mut problems).ok_or_else(|| problems.report(path, &text))?;
        conceal_private_names(&mut config, &tree.expanded);

        let cached_routes = settings_of_cached_routes(&tree.root);
        let folder = path.parent().unwrap_or(Path::new(""));
        let library = load_operations(&config, folder, seen, &mut problems);
        let mut named = HashMap::new();
        for (at, name) in named_files(&config) {
            let path = folder.join(name);
            match seen.read(&path) {
                Ok(text) => _ = named.insert(name.to_owned(), text),
                Err(source) => problems.unreadable(&at, UnreadableFile { path, source }.to_string()),
            }
        }
        Ok(Self {
            config,
            library,
            problems,
            path: path.to_owned(),
            text,
            named,
            private: tree.expanded,
            cached_routes,
            sent_secrets: sent_secrets(tree.substitutions),
        })
    }

    /// Whether any part of a value is written with `${NAME}`. It may be a secret, so callers are never shown it.
    pub fn is_private(&self, at: &ConfigPath) -> bool {
        self.private.overlaps(at)
    }

    /// Private texts that an upstream is sent, and so could repeat in an error.
    pub fn sent_secrets(&self) -> &[String] {
        &self.sent_secrets
    }

    /// The text of a file that the configuration names, unless it could not be read.
    pub fn named(&self, name: impl AsRef<Path>) -> Option<&str> {
        self.named.get(name.as_ref()).map(String::as_str)
    }

    /// For a route with a `cache`: a text that changes whenever a setting changes that its replies depend on.
    pub fn cached_route_settings(&self, written: &str) -> Option<&str> {
        self.cached_routes.get(written).map(String::as_str)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn report(&self, problems: &Problems) -> Report {
        problems.report(&self.path, &self.text)
    }

    /// A warning for each line with a character that was probably pasted in by mistake.
    pub fn stray_characters(&self) -> impl Iterator<Item = String> {
        (1..).zip(self.text.lines()).filter_map(|(number, line)| {
            let character = stray_character(line)?;
            Some(format!("{}:{number}: {character}, is taken as part of the text", self.path.display()))
        })
    }
}

fn settings_of_cached_routes(root: &Node) -> HashMap<String, String> {
    let section = |name: &str| root.member(name).map(Node::to_json).unwrap_or_default();
    let shared = hex::encode(Sha256::digest(["upstreams", "cost", "scalars", "public_url"].map(section).join("\n")));
    let routes = root.member("routes").map_or(&[][..], Node::members);
    let cached = routes.iter().filter(|(_, route)| route.member("cache").is_some());
    cached.map(|(name, route)| (name.clone(), route.to_json() + &shared)).collect()
}

/// The format to log in while the files load. Only that key is read, and any fault gives the default.
pub fn peek_log_format(path: &Path, environment: &Environment) -> LogFormat {
    peek_log(path, environment).unwrap_or_default().format
}

fn peek_log(path: &Path, environment: &Environment) -> Option<Log> {
    #[derive(serde::Deserialize)]
    struct OnlyLog {
        log: serde_yaml::Value,
    }

    let text = Fingerprint::default().read(path).ok()?;
    let OnlyLog { log } = serde_yaml::from_str(&text).ok()?;
    let section = serde_yaml::to_string(&log).ok()?;
    let mut problems = Problems::default();
    let tree = tree::parse(&section, environment, &mut problems).ok()?;
    reader::read(&tree.root, &mut problems)
}

fn load_operations(config: &Config, folder: &Path, seen: &mut Fingerprint, problems: &mut Problems) -> Library {
    let at = ConfigPath::root().key("queries");
    let mut sources = Vec::new();
    if config.queries.is_some() || !config.routes.is_empty() {
        let queries = folder.join(config.queries.as_deref().unwrap_or(Path::new(DEFAULT_QUERIES)));
        if let Err(error) = read_graphql_files(&queries, seen, &mut HashSet::new(), &mut sources) {
            problems.unreadable(&at, error.to_string());
        }
    }
    let (library, diagnostics) = Library::load(&sources);
    for diagnostic in diagnostics {
        problems.diagnostic(&ConfigPath::root(), diagnostic);
        problems.leave_out(&at);
    }
    library
}

fn named_files(config: &Config) -> Vec<(ConfigPath, &Path)> {
    let mut files = Vec::new();
    for (name, upstream) in &config.upstreams {
        let at = ConfigPath::root().key("upstreams").key(name);
        files.extend(upstream.schema_file().map(|file| (at.key("schema"), file)));
        files.extend(upstream.ca_file.as_deref().map(|file| (at.key("ca_file"), file)));
        for (header_name, header) in &upstream.headers {
            let at = at.key("headers").key(&header_name.written).key("jwt").key("private_key");
            files.extend(header.jwt.as_ref().and_then(SignedToken::private_key_file).map(|file| (at, file)));
        }
    }
    let public_key = config.auth.jwt.as_ref().and_then(Jwt::public_key_file);
    files.extend(public_key.map(|file| (ConfigPath::root().key("auth").key("jwt").key("public_key"), file)));
    files.extend(
        config.counters.ca_file.as_deref().map(|file| (ConfigPath::root().key("counters").key("ca_file"), file)),
    );
    let documents = config.dynamic.as_ref().and_then(|dynamic| dynamic.documents.as_deref());
    files.extend(documents.map(|file| (ConfigPath::root().key("dynamic").key("documents"), file)));
    files
}

/// Adds the path and the text of each file under `path` to `sources`. `visited` stops a circle of links.
fn read_graphql_files(
    path: &Path,
    seen: &mut Fingerprint,
    visited: &mut HashSet<PathBuf>,
    sources: &mut Vec<(PathBuf, String)>,
) -> Result<(), UnreadableFile> {
    let failed = |source| UnreadableFile { path: path.to_owned(), source };
    if path.is_file() {
        sources.push((path.to_owned(), seen.read(path).map_err(failed)?));
        return Ok(());
    }
    seen.watch(path);
    if !visited.insert(path.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let mut entries = Vec::new();
    for entry in fs::read_dir(path).map_err(failed)? {
        entries.push(entry.map_err(failed)?.path());
    }
    entries.sort();
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Hidden names are editors' files, and Kubernetes's second copy of each file.
        if !name.starts_with('.') && (name.ends_with(".graphql") || name.ends_with(".gql") || entry.is_dir()) {
            read_graphql_files(&entry, seen, visited, sources)?;
        }
    }
    Ok(())
}
