//! What the names in a schema suggest.

use heck::{ToKebabCase, ToSnakeCase};

const SECRET_WORDS: [&str; 9] = ["hash", "hashed", "salt", "jwt", "otp", "totp", "pin", "pwd", "ssn"];
const SECRET_PARTS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "privatekey",
    "accesskey",
    "sessionid",
    "recoverycode",
    "backupcode",
];

/// In lower case, with nothing between the words.
pub fn folded(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

pub fn looks_secret(name: &str) -> bool {
    SECRET_PARTS.iter().any(|part| folded(name).contains(part))
        || name.to_snake_case().split('_').any(|word| SECRET_WORDS.contains(&word))
}

/// Whether a field or an argument of this name tells one thing from others of its kind.
pub fn identifies(name: &str) -> bool {
    let name = name.to_snake_case();
    let last = name.rsplit('_').next().unwrap_or_default();
    ["id", "uuid", "slug", "code", "key", "login", "name", "username", "title"].contains(&last)
}

/// What is known of a root field besides its name.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub is_mutation: bool,
    /// Whether its arguments belong in a body, not in a URL.
    pub needs_body: bool,
    /// The argument that picks out one thing.
    pub identifier: Option<&'a str>,
}

/// Routes for a root field, best first.
pub fn routes(field: &str, shape: Shape) -> [String; 2] {
    let whole = field.to_kebab_case();
    let method = if shape.is_mutation || shape.needs_body { "POST" } else { "GET" };
    let plain = format!("{method} /{whole}");
    let name = ["-by-id", "-by-pk", "-connection"].iter().find_map(|end| whole.strip_suffix(end)).unwrap_or(&whole);
    let (verb, noun) = name.split_once('-').unwrap_or(("", name));
    let one = |noun: &str| shape.identifier.map(|identifier| format!("/{}/{{{identifier}}}", plural(noun)));
    let conventional = match (shape.is_mutation, verb) {
        _ if name.contains("-by-") => None,
        (true, "create") => Some(format!("POST /{}", plural(noun))),
        (true, "update" | "edit") => one(noun).map(|path| format!("PATCH {path}")),
        (true, "delete" | "remove") => one(noun).map(|path| format!("DELETE {path}")),
        (true, _) => None,
        (false, "search") => Some(format!("{method} /{}/search", plural(noun))),
        (false, _) => {
            let noun = if ["get", "list", "all", "find", "fetch"].contains(&verb) { noun } else { name };
            Some(format!("{method} {}", one(noun).unwrap_or_else(|| format!("/{noun}"))))
        }
    };
    [conventional.unwrap_or_else(|| plain.clone()), plain]
}

fn plural(noun: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| noun.ends_with(ending));
    match noun.strip_suffix('y') {
        _ if noun.contains("-of-") => noun.to_owned(),
        Some(stem) if !ends(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if ends(&["ss", "us", "x", "ch", "sh"]) => format!("{noun}es"),
        _ if ends(&["s", "data", "media", "people"]) => noun.to_owned(),
        _ => noun.strip_suffix("person").map_or_else(|| format!("{noun}s"), |start| format!("{start}people")),
    }
}
