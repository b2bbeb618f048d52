//! Follows spreads to find the fragments that a definition needs.

use apollo_compiler::Name;
use apollo_compiler::collections::IndexMap;

use super::Position;
use crate::graphql::clipped;

/// How deep selection sets may nest once fragments are written out, a fragment's own set
/// included. Every later walk may recurse this far.
const MAX_LINKED_NESTING: usize = 200;

#[derive(Debug, Default)]
pub struct Links {
    pub spreads: Vec<Spread>,
    /// How deep the definition's own selection sets nest.
    pub nesting: usize,
}

#[derive(Debug)]
pub struct Spread {
    pub name: Name,
    /// How many selection sets enclose it.
    pub nesting: usize,
    pub position: Position,
}

pub struct LinkError<'a> {
    pub fault: LinkFault,
    pub spread: &'a Spread,
    /// The fragment that holds the spread, unless the root does.
    pub within: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkFault {
    Unknown,
    Cycle,
    TooDeep,
}

impl LinkError<'_> {
    pub fn message(&self) -> String {
        let name = clipped(&self.spread.name, 100);
        match self.fault {
            LinkFault::Unknown => format!("unknown fragment `{name}`"),
            LinkFault::Cycle => format!("fragment `{name}` spreads itself: fragments may not form a cycle"),
            LinkFault::TooDeep => {
                format!("with fragment `{name}`, selections are nested more than {MAX_LINKED_NESTING} deep")
            }
        }
    }
}

/// The names of the fragments that `root` uses, directly or not, in order of first use.
pub fn link<'a>(
    root: &'a Links,
    fragment: &dyn Fn(&str) -> Option<&'a Links>,
) -> Result<Vec<&'a str>, Vec<LinkError<'a>>> {
    let mut linker = Linker { fragment, heights: IndexMap::default(), errors: Vec::new() };
    linker.height(root, None, 0);
    if linker.errors.is_empty() { Ok(linker.heights.into_keys().collect()) } else { Err(linker.errors) }
}

struct Linker<'a, 'f> {
    fragment: &'f dyn Fn(&str) -> Option<&'a Links>,
    /// `None` while the fragment is being followed.
    heights: IndexMap<&'a str, Option<usize>>,
    errors: Vec<LinkError<'a>>,
}

impl<'a> Linker<'a, '_> {
    fn height(&mut self, links: &'a Links, within: Option<&'a str>, above: usize) -> usize {
        let mut height = links.nesting;
        for spread in &links.spreads {
            match self.follow(&spread.name, above + spread.nesting) {
                Ok(below) => height = height.max(spread.nesting + below),
                Err(fault) => self.errors.push(LinkError { fault, spread, within }),
            }
        }
        height
    }

    fn follow(&mut self, name: &'a str, above: usize) -> Result<usize, LinkFault> {
        let fitting = |height| (above + height <= MAX_LINKED_NESTING).then_some(height).ok_or(LinkFault::TooDeep);
        if let Some(known) = self.heights.get(name) {
            return fitting(known.ok_or(LinkFault::Cycle)?);
        }
        let links = (self.fragment)(name).ok_or(LinkFault::Unknown)?;
        fitting(links.nesting)?;
        self.heights.insert(name, None);
        let height = self.height(links, Some(name), above);
        self.heights.insert(name, Some(height));
        Ok(height)
    }
}
