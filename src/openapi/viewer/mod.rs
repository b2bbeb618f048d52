//! The files of `/docs`: Swagger UI, and a page that starts it.
//!
//! The page asks for its files as `?file=NAME`. That works under any path prefix, and leaves every path below
//! `/docs` to routes.

use std::io::{Cursor, Read};

use bytes::Bytes;
use tokio::sync::OnceCell;
use utoipa_swagger_ui_vendored::SWAGGER_UI_VENDORED;
use zip::ZipArchive;

/// Nothing loads from another origin, not even an image that a schema's description names.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

pub struct File {
    name: &'static str,
    pub content_type: &'static str,
    /// `None` for a file of Swagger UI's.
    own: Option<&'static str>,
    /// Empty until it is asked for, so that a gateway whose docs nobody reads spends no memory on them.
    pub content: OnceCell<Bytes>,
}

static FILES: [File; 5] = [
    File::new("", "text/html; charset=utf-8", Some(include_str!("page.html"))),
    File::new("page.css", STYLE, Some(include_str!("page.css"))),
    File::new("page.js", SCRIPT, Some(include_str!("page.js"))),
    File::new("swagger-ui.css", STYLE, None),
    File::new("swagger-ui-bundle.js", SCRIPT, None),
];

impl File {
    const fn new(name: &'static str, content_type: &'static str, own: Option<&'static str>) -> Self {
        Self { name, content_type, own, content: OnceCell::const_new() }
    }

    /// The file that a query string names, or else the page.
    pub fn for_query(query: Option<&str>) -> Option<&'static Self> {
        let name = query.and_then(|query| query.strip_prefix("file=")).unwrap_or_default();
        FILES.iter().find(|file| file.name == name)
    }

    pub fn read(&self) -> Bytes {
        self.own.map_or_else(|| unpack(self.name).expect("Swagger UI has this file").into(), Bytes::from)
    }
}

fn unpack(name: &str) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(SWAGGER_UI_VENDORED)).ok()?;
    // The archive's top folder is named after the version.
    let path = format!("{}/dist/{name}", archive.by_index_raw(0).ok()?.enclosed_name()?.iter().next()?.display());
    let mut content = Vec::new();
    archive.by_name(&path).ok()?.read_to_end(&mut content).ok()?;
    Some(content)
}
