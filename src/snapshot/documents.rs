//! Operations that clients name by id: `dynamic.documents`.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

pub type Digest = [u8; 32];

pub fn digest(text: &str) -> Digest {
    Sha256::digest(text).into()
}

pub fn parse_digest(digits: &str) -> Option<Digest> {
    let mut digest = Digest::default();
    hex::decode_to_slice(digits, &mut digest).ok().map(|()| digest)
}

#[derive(Default)]
pub struct Documents {
    by_id: HashMap<String, (Digest, Arc<str>)>,
    by_digest: HashMap<Digest, Arc<str>>,
}

/// <https://www.apollographql.com/docs/graphos/platform/security/persisted-queries#manifest-format>
#[derive(Deserialize)]
struct Manifest {
    operations: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
    body: String,
}

#[derive(Debug, thiserror::Error)]
#[error("expected an Apollo manifest, or a JSON map of id to text: {0}")]
pub(super) struct DocumentsError(#[from] serde_json::Error);

impl Documents {
    pub(super) fn parse(json: &str) -> Result<Self, DocumentsError> {
        let texts: HashMap<String, String> = match serde_json::from_str::<Manifest>(json) {
            Ok(manifest) => manifest.operations.into_iter().map(|entry| (entry.id, entry.body)).collect(),
            Err(_) => serde_json::from_str(json)?,
        };
        let by_id: HashMap<_, _> =
            texts.into_iter().map(|(id, text)| (id, (digest(&text), Arc::<str>::from(text)))).collect();
        Ok(Self { by_digest: by_id.values().cloned().collect(), by_id })
    }

    /// Finds a document by its id, or by the SHA-256 of its text. Either may have `sha256:` in front.
    pub fn named(&self, id: &str) -> Option<(Digest, Arc<str>)> {
        let bare = id.strip_prefix("sha256:").unwrap_or(id);
        self.by_id.get(id).or_else(|| self.by_id.get(bare)).cloned().or_else(|| {
            let digest = parse_digest(bare)?;
            Some((digest, self.by_digest.get(&digest)?.clone()))
        })
    }

    pub fn contains(&self, digest: &Digest) -> bool {
        self.by_digest.contains_key(digest)
    }
}
