//! The code's dependencies point one way, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each Rust file under a path, with its code. Comments and tests are left out.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    let name = path.file_stem().unwrap();
    if name == "tests" || name == "testing" {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    vec![(path.to_owned(), lines.join("\n").replace("pub(in crate::", "pub(in "))]
}

/// The path of a file's module under `src`, such as `gateway`, `bind`, `url`.
fn module_of(file: &Path) -> Vec<String> {
    let relative = file.strip_prefix(root().join("src")).unwrap().with_extension("");
    relative.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect()
}

/// The absolute form of each path in the code that starts with `crate`, `super` or `self`.
fn paths_in(module: &[String], code: &str) -> Vec<Vec<String>> {
    let pattern = Regex::new(r"\b((?:crate|super|self)(?:::\w+)*)::(\{[^;]*?\}|\w+)").unwrap();
    let mut paths = Vec::new();
    for found in pattern.captures_iter(code) {
        for last in found[2].trim_matches(['{', '}']).split(',').map(str::trim).filter(|last| !last.is_empty()) {
            let mut path = module.to_vec();
            for step in found[1].split("::").chain(last.split("::")) {
                match step {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

#[test]
fn each_module_uses_only_those_above_it_in_the_code_map() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.split("## Code map").nth(1).unwrap().split("###").next().unwrap();
    let first_cells = table.lines().filter_map(|row| row.strip_prefix("| `")?.split_once("` |"));
    let order: Vec<&str> = first_cells.flat_map(|(names, _)| names.split("`, `")).collect();
    let rank = |name: &str| order.iter().position(|listed| *listed == name);
    let mut faults = Vec::new();
    for (file, code) in sources(&root().join("src")) {
        let module = module_of(&file);
        if matches!(&*module[0], "lib" | "main") {
            continue;
        }
        let own = rank(&module[0]).unwrap_or_else(|| panic!("the code map lacks `{}`", module[0]));
        let from_below = paths_in(&module, &code).into_iter().filter(|path| rank(&path[0]) > Some(own));
        faults.extend(from_below.map(|path| format!("{} uses {}", module.join("::"), path.join("::"))));
        for (library, only_user) in [("actix_", "server"), ("reqwest::", "upstream"), ("sqlx::", "db")] {
            let is_used = Regex::new(&format!(r#"[^"\w]{library}"#)).unwrap().is_match(&code);
            faults.extend((is_used && module[0] != only_user).then(|| format!("{} uses {library}", module.join("::"))));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_of_the_request_path_import_each_other_in_a_circle() {
    let files = sources(&root().join("src/gateway"));
    let modules: BTreeSet<_> = files.iter().map(|(file, _)| module_of(file)).collect();
    let mut imports = BTreeMap::new();
    for (file, code) in &files {
        let module = module_of(file);
        let file_of = |path: Vec<String>| {
            (1..=path.len()).rev().map(|length| path[..length].to_vec()).find(|start| modules.contains(start))
        };
        let children = modules.iter().filter(|other| other.split_last().is_some_and(|(_, parent)| parent == module));
        let used: BTreeSet<_> =
            paths_in(&module, code).into_iter().filter_map(file_of).chain(children.cloned()).collect();
        imports.insert(module, used);
    }
    // A file that imports none of the others that are left cannot be part of a circle.
    while let Some(leaf) =
        imports.iter().find(|(own, used)| used.iter().all(|one| one == *own || !imports.contains_key(one)))
    {
        imports.remove(&leaf.0.clone());
    }
    assert!(files.len() > 20 && imports.is_empty(), "these files are in a circle, or import one: {imports:?}");
}
