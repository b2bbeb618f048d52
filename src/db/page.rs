//! Paging by key, so that a late page is as cheap as the first and no row is seen twice.

pub const MAX_PAGE_SIZE: usize = 10_000;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Page<T, Cursor = String> {
    pub items: Vec<T>,
    /// The `start` of the next page, if there is one.
    pub next: Option<Cursor>,
}

/// One row more than the page holds: that row starts the next page.
pub fn rows_to_fetch(size: usize) -> u64 {
    size.clamp(1, MAX_PAGE_SIZE) as u64 + 1
}

impl<T, Cursor> Page<T, Cursor> {
    pub(super) fn new(mut items: Vec<T>, size: usize, cursor: impl FnOnce(T) -> Cursor) -> Self {
        let extra = if items.len() as u64 == rows_to_fetch(size) { items.pop() } else { None };
        Self { items, next: extra.map(cursor) }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U, Cursor> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}
