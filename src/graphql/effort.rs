//! A bound on the work that one document may cause.

/// Counted in units of about the time that it takes to hash one small field.
pub struct Effort {
    left: Option<usize>,
}

impl Effort {
    pub fn new(units: usize) -> Self {
        Self { left: Some(units) }
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// Says whether there was enough. Once there was not, there never is.
    pub fn spend(&mut self, units: usize) -> bool {
        self.left = self.left.and_then(|left| left.checked_sub(units));
        !self.ran_out()
    }

    pub fn ran_out(&self) -> bool {
        self.left.is_none()
    }
}
