//! The method and path of a mutation, and which of its inputs goes in the path.

use heck::ToKebabCase;

use super::draft::Thing;
use super::names::{folded, identifies, last_word, looks_secret, plural};
use super::paths::{Action, FieldName};
use super::types::Types;
use super::variables::Input;

pub struct Place<'a> {
    pub method: &'static str,
    pub path: String,
    /// It is `Other` where the route is not a plain create, update or delete.
    pub action: Action,
    pub identifier: Option<Identifier<'a>>,
}

/// The input that a path holds.
pub struct Identifier<'a> {
    pub input: Input<'a>,
    /// Its name in the path.
    pub parameter: &'a str,
}

impl<'a> Identifier<'a> {
    /// A thing's own id is `{id}` in every path, whatever the input is called.
    pub fn new(name: &FieldName, input: &Input<'a>) -> Self {
        let parameter = if name.is_id(input.name()) { "id" } else { input.name() };
        Self { input: input.clone(), parameter }
    }
}

pub fn fits_in_path(types: Types, input: &Input) -> bool {
    types.is_leaf(input.ty()) && !input.ty().is_list() && !looks_secret(input.name())
}

/// Gives `cart` for a required `cartId`.
pub fn owner_of_id(input: &Input) -> Option<String> {
    let owner = input.name().to_kebab_case().strip_suffix("-id")?.to_owned();
    input.is_required().then_some(owner)
}

impl<'a> Place<'a> {
    /// `result` is the thing that the mutation gives.
    pub fn find(types: Types, name: &FieldName, inputs: &[Input<'a>], result: Option<&Thing>) -> Self {
        let plain_post =
            Self { method: "POST", path: format!("/{}", name.whole), action: Action::Other, identifier: None };
        // Callers put the parameters of a DELETE in its URL, which is no place for a secret.
        let takes_secret = inputs.iter().any(|input| looks_secret(input.name()) && !input.is_session());
        if name.action == Action::Delete && takes_secret {
            return plain_post;
        }
        let candidates: Vec<_> = inputs.iter().filter(|input| fits_in_path(types, input)).cloned().collect();
        Self::on_item(name, &candidates)
            .or_else(|| Self::below_owner(name, &candidates, result))
            .or_else(|| Self::without_identifier(name, inputs))
            .unwrap_or(plain_post)
    }

    fn new(name: &FieldName, path: String, identifier: Option<Identifier<'a>>) -> Self {
        let method = match name.action {
            Action::Update => "PATCH",
            Action::Delete => "DELETE",
            _ => "POST",
        };
        Self { method, path, action: name.action, identifier }
    }

    /// Such as `PATCH /books/{id}`.
    fn on_item(name: &FieldName, candidates: &[Input<'a>]) -> Option<Self> {
        if !matches!(name.action, Action::Update | Action::Delete) {
            return None;
        }
        let identifier = Identifier::new(name, own_identifier(name, candidates)?);
        Some(Self::new(name, name.item(identifier.parameter), Some(identifier)))
    }

    /// Such as `POST /carts/{id}/lines` for `cartLinesAdd(cartId:)`, or `POST /posts/{id}/publish` for `publishPost(id:)`.
    fn below_owner(name: &FieldName, candidates: &[Input<'a>], result: Option<&Thing>) -> Option<Self> {
        candidates.iter().find_map(|input| {
            let is_bare_id = input.name() == "id" && input.is_required();
            let owner = if is_bare_id { result?.type_name.to_kebab_case() } else { owner_of_id(input)? };
            let path = format!("/{}/{{id}}/{}", plural(&owner), name.without(&owner)?);
            let mut place = Self::new(name, path, Some(Identifier { input: input.clone(), parameter: "id" }));
            // Adding to a thing changes that thing, and makes nothing that has a URL of its own.
            if place.action == Action::Create {
                place.action = Action::Other;
            }
            Some(place)
        })
    }

    /// Such as `POST /books`, or `PATCH /customer` for the caller's own record.
    fn without_identifier(name: &FieldName, inputs: &[Input]) -> Option<Self> {
        let is_an_id = |input: &Input| input.is_required() && ["id", "ids"].contains(&last_word(input.name()).as_str());
        match name.action {
            _ if name.by.is_some() => None,
            Action::Create => Some(Self::new(name, name.collection(), None)),
            Action::Update if !inputs.iter().any(is_an_id) => Some(Self::new(name, format!("/{}", name.noun), None)),
            _ => None,
        }
    }
}

/// The input that says which thing to update or delete.
fn own_identifier<'i, 'a>(name: &FieldName, candidates: &'i [Input<'a>]) -> Option<&'i Input<'a>> {
    if let Some(by) = &name.by {
        return candidates.iter().find(|input| folded(input.name()) == folded(by));
    }
    if let Some(id) = candidates.iter().find(|input| name.is_id(input.name())) {
        return Some(id);
    }
    let required: Vec<_> = candidates.iter().filter(|input| input.is_required()).collect();
    let [only] = required[..] else { return None };
    let may_be_new_value =
        name.action == Action::Update && ["name", "title"].contains(&last_word(only.name()).as_str());
    let names_other_thing = owner_of_id(only).is_some_and(|owner| owner != "node");
    (identifies(only.name()) && !may_be_new_value && !names_other_thing).then_some(only)
}
