//! The files of `/docs`: a page that shows the OpenAPI document one route at a time, and makes calls.
//!
//! The page asks for all that it needs by query string, as in `?file=page.js`. That works under any path prefix, and
//! leaves every path below `/docs` to routes.

use std::sync::LazyLock;

use regex::Regex;

/// Nothing loads from another origin, and the browser refuses to parse any text as HTML.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; \
    require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each module comes after those that it imports.
const MODULES: [&str; 9] = [
    include_str!("dom.js"),
    include_str!("markdown.js"),
    include_str!("openapi.js"),
    include_str!("fields.js"),
    include_str!("credentials.js"),
    include_str!("trial.js"),
    include_str!("route.js"),
    include_str!("navigation.js"),
    include_str!("page.js"),
];

/// A browser cannot import a module by a query string alone, so the modules are served as one, without their imports.
static JOINED_MODULES: LazyLock<String> = LazyLock::new(|| {
    let import = Regex::new(r"(?m)^import [^;]*;").expect("the pattern is valid");
    import.replace_all(&MODULES.concat(), "").into_owned()
});

pub struct File {
    pub content_type: &'static str,
    pub content: &'static str,
}

/// The empty name is that of the page.
pub fn file(name: &str) -> Option<File> {
    let (content_type, content) = match name {
        "" => ("text/html; charset=utf-8", include_str!("page.html")),
        "page.css" => ("text/css; charset=utf-8", include_str!("page.css")),
        "page.js" => (SCRIPT, JOINED_MODULES.as_str()),
        "markdown-it.js" => (SCRIPT, include_str!("../vendor/markdown-it.min.js")),
        _ => return None,
    };
    Some(File { content_type, content })
}
