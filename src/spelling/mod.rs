//! Suggestions for misspelt names, and hints at mistyped characters.

mod look_alikes;

pub use look_alikes::{look_alike, stray_character};

/// Edit distance is quadratic and callers choose the names, so longer ones get no suggestion.
const LONGEST_NAME: usize = 100;

/// The candidate closest to `name`, if any is close enough to be what was meant.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    if name.is_empty() || name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let close = candidates.into_iter().filter_map(|candidate| {
        let lower = candidate.as_ref().to_lowercase();
        let distance = strsim::osa_distance(&name, &lower);
        let is_misspelling = distance <= name.len().max(lower.len()).div_ceil(3);
        let is_close = is_misspelling || lower.contains(&name) || name.contains(&lower);
        is_close.then_some((distance, candidate))
    });
    close.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

/// The tail of a message about an unknown name: the nearest valid one, or else all of a short list.
pub fn hint<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let candidates: Vec<S> = candidates.into_iter().collect();
    match nearest(name, &candidates) {
        Some(nearest) => format!("; did you mean `{}`?", nearest.as_ref()),
        None if (1..=8).contains(&candidates.len()) => {
            let quoted: Vec<_> = candidates.iter().map(|candidate| format!("`{}`", candidate.as_ref())).collect();
            format!("; expected {}", quoted.join(", "))
        }
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_nearest_name_or_lists_a_few() {
        assert_eq!(hint("frist", ["first", "last"]), "; did you mean `first`?");
        assert_eq!(hint("ID", ["id"]), "; did you mean `id`?");
        assert_eq!(hint("colour", ["first", "last"]), "; expected `first`, `last`");
        assert_eq!(hint("colour", [""; 0]), "");
    }
}
