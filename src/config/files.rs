//! Reads the configuration and every file that it names, in one go, and remembers how to tell that they changed.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Config, ConfigPath, Jwt, Log, LogFormat, Problems, Report, reader, tree};
use crate::graphql::Library;
use crate::spelling::{look_alike, stray_character};

/// The variables that `${NAME}` can name.
#[derive(Clone, Default)]
pub struct Environment(pub HashMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// What the files and folders looked like just before they were read. Asking by path follows symbolic links and
/// renames, which is how editors and Kubernetes replace files, and it works on mounts that send no events.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Fingerprint(Vec<(PathBuf, Stamp)>);

type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|about| (about.ino(), about.len(), about.ctime(), about.ctime_nsec()))
}

impl Fingerprint {
    /// The same paths as they are now.
    pub fn retake(&self) -> Self {
        Self(self.0.iter().map(|(path, _)| (path.clone(), stamp(path))).collect())
    }

    fn watch(&mut self, path: &Path) {
        self.0.push((path.to_owned(), stamp(path)));
    }

    fn read(&mut self, path: &Path) -> io::Result<String> {
        self.watch(path);
        let text = fs::read_to_string(path)?;
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }
}

pub struct Files {
    pub config: Config,
    pub library: Library,
    /// What was wrong in reading. The values concerned are left out of `config`.
    pub problems: Problems,
    pub path: PathBuf,
    text: String,
    /// Schemas, certificates and documents, by the path that the configuration gives.
    named: HashMap<PathBuf, String>,
}

impl Files {
    /// `seen` gains every path that was tried, whatever the result.
    pub fn load(path: &Path, environment: &Environment, seen: &mut Fingerprint) -> Result<Self, Report> {
        let text = seen.read(path).map_err(|error| Report::single(path, None, unreadable(&error)))?;
        let mut problems = Problems::default();
        let root = tree::parse(&text, environment, &mut problems).map_err(|error| {
            Report::single(path, error.location().map(|location| location.line()), explain(&error, &text))
        })?;
        let config: Config = reader::read(&root, &mut problems).ok_or_else(|| problems.report(path, &text))?;

        let folder = path.parent().unwrap_or(Path::new(""));
        let mut sources = Vec::new();
        if config.queries.is_some() || !config.routes.is_empty() {
            let queries = folder.join(config.queries.as_deref().unwrap_or(Path::new("../queries")));
            if let Err((path, error)) = gather(&queries, seen, &mut HashSet::new(), &mut sources) {
                problems.unreadable(
                    &ConfigPath::root().key("queries"),
                    format!("{} {}", path.display(), unreadable(&error)),
                );
            }
        }
        let (library, diagnostics) = Library::load(&sources);
        for diagnostic in diagnostics {
            problems.diagnostic(&ConfigPath::root(), diagnostic);
            problems.leave_out(&ConfigPath::root().key("queries"));
        }

        let mut named = HashMap::new();
        for (at, name) in named_files(&config) {
            let file = folder.join(name);
            match seen.read(&file) {
                Ok(text) => drop(named.insert(name.to_owned(), text)),
                Err(error) => problems.unreadable(&at, format!("{} {}", file.display(), unreadable(&error))),
            }
        }
        Ok(Self { config, library, problems, path: path.to_owned(), text, named })
    }

    /// The text of a file that the configuration names, unless it could not be read.
    pub fn named(&self, name: impl AsRef<Path>) -> Option<&str> {
        self.named.get(name.as_ref()).map(String::as_str)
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
            Some(format!("{}:{number}: {}, is taken as part of the text", self.path.display(), stray_character(line)?))
        })
    }
}

/// The format to log in while the files load, which reads only that key.
pub fn peek_log_format(path: &Path, environment: &Environment) -> LogFormat {
    #[derive(serde::Deserialize)]
    struct Peek {
        log: serde_yaml::Value,
    }
    let peek = || {
        let Peek { log } = serde_yaml::from_str(&Fingerprint::default().read(path).ok()?).ok()?;
        let problems = &mut Problems::default();
        reader::read::<Log>(&tree::parse(&serde_yaml::to_string(&log).ok()?, environment, problems).ok()?, problems)
    };
    peek().unwrap_or_default().format
}

fn unreadable(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::InvalidData => "is not UTF-8 text; save it as UTF-8".to_owned(),
        _ => format!("cannot be read: {error}"),
    }
}

/// Adds the usual causes to the parser's words, which rarely name them.
fn explain(error: &serde_yaml::Error, text: &str) -> String {
    let number = error.location().map_or(0, |location| location.line());
    let lines: Vec<_> = (1..=number).zip(text.lines()).collect();
    let line = lines.last().filter(|(last, _)| *last == number).map_or("", |(_, line)| line);
    // A key whose colon was not seen is read as text, and the parser only fails at the next key.
    let recent = lines.iter().rev().filter(|(_, line)| !line.trim().is_empty()).take(3);
    let odd = recent.filter_map(|(number, line)| Some(format!("; line {number} holds {}", look_alike(line)?))).next();
    let cause = if text.contains('\0') {
        "; the file seems to be UTF-16, so save it as UTF-8"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with plain spaces"
    } else if line.starts_with("```") {
        "; remove the ``` lines, which are Markdown's"
    } else if let Some(odd) = &odd {
        odd
    } else if error.to_string().contains("flow") && line.matches('{').count() + line.matches('[').count() > 1 {
        "; inside { } or [ ], put quotes round a value that holds a brace, such as \"${NAME}\""
    } else {
        ""
    };
    format!("{error}{cause}")
}

fn named_files(config: &Config) -> Vec<(ConfigPath, &Path)> {
    let mut files = Vec::new();
    for (name, upstream) in &config.upstreams {
        let at = ConfigPath::root().key("upstreams").key(name);
        files.extend(upstream.schema_file().map(|file| (at.key("schema"), file)));
        files.extend(upstream.ca_file.as_deref().map(|file| (at.key("ca_file"), file)));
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

/// Hidden names are editors' files, and Kubernetes's second copy of each file.
fn gather(
    path: &Path,
    seen: &mut Fingerprint,
    folders: &mut HashSet<PathBuf>,
    sources: &mut Vec<(PathBuf, String)>,
) -> Result<(), (PathBuf, io::Error)> {
    let failed = |error| (path.to_owned(), error);
    if path.is_file() {
        sources.push((path.to_owned(), seen.read(path).map_err(failed)?));
        return Ok(());
    }
    seen.watch(path);
    if !folders.insert(path.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(failed)?;
    entries.sort();
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && (name.ends_with(".graphql") || name.ends_with(".gql") || entry.is_dir()) {
            gather(&entry, seen, folders, sources)?;
        }
    }
    Ok(())
}
