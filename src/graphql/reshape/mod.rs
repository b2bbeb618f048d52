//! Turns the selected part of a reply into what the caller gets: a page of items, plain arrays for connections, and
//! none of the fields that the gateway added.
//!
//! The plan is made once from the operation. Applying it copies slices of the reply, so every digit survives.

mod field_names;
mod page;
mod paging;
mod shape;
#[cfg(test)]
mod tests;
mod write;

pub use self::field_names::UnknownField;
pub use self::page::Page;
use self::shape::ShapeBuilder;
pub use self::shape::{Items, Shape};
use super::rewrite::without_indexes;
use super::{RawVariables, Rewrite, Schema};
use crate::json::Reader;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReshapeOptions {
    pub paginate: bool,
    pub flatten: bool,
    /// Whether callers can name fields, so that the plan must know them all.
    pub fields: bool,
}

#[derive(Debug)]
pub enum Reshape {
    Value(Shape),
    Page(Box<Page>),
}

pub struct Reshaped {
    pub json: Vec<u8>,
    /// The cursor or offset of the next page, if there is one.
    pub next: Option<String>,
}

/// Why an operation's reply cannot be reshaped as a route asks.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReshapeError {
    #[error("this needs `select`, to name the list")]
    NoSelect,
    #[error("`{field}` is neither a list nor a connection: select `edges {{ node }}`, `nodes` or `items` in it")]
    NoItems { field: String },
    #[error(
        "callers cannot ask `{field}` for another page: give it `after: $after`, or a variable for `offset`, `skip` \
         or `start`"
    )]
    NoPagingVariable { field: String },
    #[error("a page has its own `{key}`, so give the operation's `{key}` an alias")]
    ReservedKey { key: String },
    #[error("the operation selects more than {} fields once its fragments are written out", shape::MAX_FIELDS)]
    TooManyFields,
}

impl Reshape {
    /// Plans the reply at `select`, and adds to `rewrite` the fields that paging needs. Whatever else adds fields to
    /// `rewrite` must have done so already.
    pub fn new(
        rewrite: &mut Rewrite,
        select: &[String],
        options: ReshapeOptions,
        schema: Option<&Schema>,
    ) -> Result<Self, ReshapeError> {
        if options.paginate {
            return Ok(Self::Page(Box::new(Page::new(rewrite, select, options, schema)?)));
        }
        let path = without_indexes(select);
        let sets = rewrite.written().sets_at(&path, None);
        Ok(Self::Value(ShapeBuilder::new(rewrite.written(), rewrite.added(), options).shape(&sets, &path)?))
    }

    /// Whether [`Self::apply`] can give anything but its input.
    pub fn changes_replies(&self) -> bool {
        match self {
            Self::Value(shape) => shape.is_changed(),
            Self::Page(_) => true,
        }
    }

    /// `None` if the JSON is malformed, or is not the list or connection that a page is made of.
    pub fn apply(&self, selected: &[u8], variables: RawVariables) -> Option<Reshaped> {
        let mut json = Vec::with_capacity(selected.len() + 64);
        let mut reader = Reader::new(selected);
        let next = match self {
            Self::Value(shape) => write::value(shape, &mut reader, &mut json).map(|()| None)?,
            Self::Page(page) => page.write(&mut reader, variables, &mut json)?,
        };
        Some(Reshaped { json, next })
    }
}
