//! What is wrong with a value.

use crate::graphql::clipped;
use crate::spelling::hint;

/// How much of a caller's key or enum name a message repeats.
const MAX_ECHO: usize = 60;

/// It never repeats free text, which may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct InputError {
    /// Where within the value, in the caller's names: empty, or such as `.address.zip` or `[2]`.
    pub path: String,
    /// Reads on from the name of the place, as in "must be an integer".
    pub message: String,
}

/// The error is boxed because a small result is much quicker to pass up through every value of a large body.
pub(super) type Checked<T = ()> = Result<T, Box<InputError>>;

#[cold]
pub(super) fn fault(message: impl Into<String>) -> Box<InputError> {
    Box::new(InputError { path: String::new(), message: message.into() })
}

#[cold]
pub(super) fn too_deep() -> Box<InputError> {
    fault(format!("is nested more than {} deep", super::MAX_DEPTH))
}

/// For a key or a word that is none of the `known` ones. Adds the nearest of those to `message`.
#[cold]
pub(super) fn unknown<'a>(message: &str, given: &str, known: impl Iterator<Item = &'a str>) -> Box<InputError> {
    fault(format!("{message}{}", hint(&clipped(given, MAX_ECHO), known)))
}

/// For a word that is not among the `choices`, which the message lists.
#[cold]
pub(super) fn not_one_of(choices: &[&str], given: &str) -> Box<InputError> {
    let given = clipped(given, MAX_ECHO);
    let suggestion = crate::spelling::nearest(&given, choices).map(|nearest| format!("; did you mean `{nearest}`?"));
    fault(format!("must be one of {}, not `{given}`{}", choices.join(", "), suggestion.unwrap_or_default()))
}

impl InputError {
    #[cold]
    pub(super) fn in_field(mut self: Box<Self>, name: impl AsRef<[u8]>) -> Box<Self> {
        let name = clipped(&String::from_utf8_lossy(name.as_ref()), MAX_ECHO);
        self.path.insert_str(0, &format!(".{name}"));
        self
    }

    #[cold]
    pub(super) fn in_item(mut self: Box<Self>, index: usize) -> Box<Self> {
        self.path.insert_str(0, &format!("[{index}]"));
        self
    }
}
