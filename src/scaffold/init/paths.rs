//! The method and path that a field's name suggests.

use super::names::{folded, plural, words};

/// `addItemToOrder` does not create an "item to order", so a name with one of these is an action of its own.
const PREPOSITIONS: [&str; 7] = ["to", "from", "for", "with", "in", "on", "by"];
/// Generated schemas end names so: `bookById`, `books_by_pk`, `insert_books_one`, `booksConnection`.
const GENERATED_ENDINGS: [&str; 5] = ["-by-id", "-by-pk", "-by-node-id", "-one", "-connection"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Read,
    Search,
    Create,
    Update,
    Delete,
    Other,
}

/// A field's name, taken apart. All its text is in kebab case.
pub struct FieldName {
    pub whole: String,
    pub action: Action,
    /// What is acted on, such as `book`. For `Action::Other` it is the whole name.
    pub noun: String,
    /// The `isbn` of `bookByIsbn`.
    pub by: Option<String>,
}

impl FieldName {
    pub fn of_query(field: &str) -> Self {
        Self::new(field, |words| match words {
            [verb, noun @ ..] if ["get", "list", "all", "find", "fetch"].contains(verb) => (Action::Read, noun),
            ["search", noun @ ..] => (Action::Search, noun),
            noun => (Action::Read, noun),
        })
    }

    pub fn of_mutation(field: &str) -> Self {
        Self::new(field, |words| match (action_of_verb(words[0]), action_of_verb(words[words.len() - 1])) {
            _ if words.iter().any(|word| PREPOSITIONS.contains(word)) => (Action::Other, words),
            (Some(action), _) => (action, &words[1..]),
            (None, Some(action)) => (action, &words[..words.len() - 1]),
            (None, None) => (Action::Other, words),
        })
    }

    /// `split` finds the action and the noun's words.
    fn new(field: &str, split: impl for<'w> Fn(&'w [&'w str]) -> (Action, &'w [&'w str])) -> Self {
        let whole = words(field).join("-");
        let name = GENERATED_ENDINGS.iter().find_map(|ending| whole.strip_suffix(ending)).unwrap_or(&whole);
        let (name, by) = match name.split_once("-by-") {
            Some((name, by)) => (name, Some(by.to_owned())),
            None => (name, None),
        };
        let words: Vec<_> = name.split('-').collect();
        let (action, noun) = match split(&words) {
            (_, []) => (Action::Other, name.to_owned()),
            (action, noun) => (action, noun.join("-")),
        };
        Self { whole, action, noun, by }
    }

    /// Such as `/books`.
    pub fn collection(&self) -> String {
        format!("/{}", plural(&self.noun))
    }

    /// Such as `/books/{id}` or `/books/by-isbn/{isbn}`.
    pub fn item(&self, parameter: &str) -> String {
        match &self.by {
            Some(by) => format!("{}/by-{by}/{{{parameter}}}", self.collection()),
            None => format!("{}/{{{parameter}}}", self.collection()),
        }
    }

    /// What is left of the noun without `owner` at its start or its end: `lines` of `cart-lines`, `close` of `close-issue`.
    pub fn without(&self, owner: &str) -> Option<&str> {
        let after_owner = self.noun.strip_prefix(owner).and_then(|rest| rest.strip_prefix('-'));
        let before_owner = || self.noun.strip_suffix(owner)?.strip_suffix('-');
        let rest = after_owner.or_else(|| before_owner().filter(|_| self.action == Action::Other))?;
        let ends_in_preposition = PREPOSITIONS.contains(&rest.rsplit('-').next()?);
        (!ends_in_preposition).then_some(rest)
    }

    /// Whether an input of this name is the id of the thing that the noun names: `id`, or `bookId` for `book`.
    pub fn is_id(&self, input: &str) -> bool {
        let input = folded(input);
        let owner = input.strip_suffix("id");
        owner.is_some_and(|owner| owner.is_empty() || plural(owner) == plural(&folded(&self.noun)))
    }
}

fn action_of_verb(verb: &str) -> Option<Action> {
    match verb {
        "create" | "add" | "insert" => Some(Action::Create),
        "update" | "edit" | "patch" | "modify" => Some(Action::Update),
        "delete" | "remove" | "destroy" => Some(Action::Delete),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_servers_names_give_the_same_action_and_path() {
        for (field, action) in [
            ("updateCategoryById", Action::Update),
            ("update_categories_by_pk", Action::Update),
            ("categoryUpdate", Action::Update),
            ("insert_categories_one", Action::Create),
            ("removeCategory", Action::Delete),
        ] {
            let name = FieldName::of_mutation(field);
            assert_eq!((name.action, name.item("id").as_str()), (action, "/categories/{id}"), "{field}");
        }
        assert_eq!(FieldName::of_mutation("addItemToOrder").action, Action::Other);
        assert_eq!(FieldName::of_mutation("delete").action, Action::Other);
        assert_eq!(FieldName::of_query("getPersonByEmail").item("email"), "/people/by-email/{email}");
    }
}
