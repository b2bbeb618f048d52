//! Saves when each API key was last used, away from any call.

use super::Node;

impl Node {
    /// What cannot be saved now is kept for the next time.
    pub async fn save_key_uses(&self) {
        let uses = self.gateway.key_uses.unsaved();
        let Some(db) = self.storage.db().filter(|_| !uses.is_empty()) else { return };
        match db.save_key_uses(&uses).await {
            Ok(()) => self.gateway.key_uses.mark_saved(&uses),
            Err(error) => tracing::debug!("the last uses of keys are not saved yet: {error}"),
        }
    }
}
