//! Reads a parameter's bounds, and checks that they suit its type and that some value could meet them.

use super::draft::Draft;
use crate::config::{Files, Problems};
use crate::graphql::Type;
use crate::graphql::input::{Bounds, Named, Pattern, Place, Setting};

/// Bounds that no value could meet, or that mean nothing for the type.
#[derive(Debug, thiserror::Error)]
pub(super) enum BoundsError {
    #[error("`min` is above `max`")]
    EmptyRange,
    #[error("`min_length` is above `max_length`")]
    EmptyLengths,
    #[error("no `Int` lies between `min` and `max`")]
    NoInteger,
    #[error("`min` and `max` are for numbers, and this is `{0}`")]
    NotANumber(Type),
    #[error("`min_length`, `max_length` and `pattern` are for strings, and this is `{0}`")]
    NotAString(Type),
    #[error("`max_items` and `[]` are for lists, and this is `{0}`")]
    NotAList(Type),
}

pub(super) fn read(draft: &Draft, files: &Files, problems: &mut Problems) -> Bounds {
    fn setting<T>(value: Option<T>, key: &str, draft: &Draft, files: &Files) -> Option<Setting<T>> {
        value.map(|value| Setting { value, is_private: draft.is_private(key, files) })
    }

    let config = &draft.config;
    let pattern = config.pattern.as_deref().and_then(|written| {
        // The regex crate draws the expression over several lines, and names the fault on the last.
        let last_line =
            |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        let pattern = Pattern::new(written).map_err(|error| format!("not a regular expression: {}", last_line(error)));
        problems.check(&draft.at.key("pattern"), pattern)
    });
    if config.min.zip(config.max).is_some_and(|(min, max)| min > max) {
        problems.error(&draft.at, BoundsError::EmptyRange.to_string());
    }
    if config.min_length.zip(config.max_length).is_some_and(|(min, max)| min > max) {
        problems.error(&draft.at, BoundsError::EmptyLengths.to_string());
    }
    Bounds {
        min: setting(config.min, "min", draft, files),
        max: setting(config.max, "max", draft, files),
        min_length: setting(config.min_length, "min_length", draft, files),
        max_length: setting(config.max_length, "max_length", draft, files),
        pattern: setting(pattern, "pattern", draft, files),
        max_items: setting(config.max_items, "max_items", draft, files),
    }
}

pub(super) fn check_type(draft: &Draft, bounds: &Bounds, place: Place) -> Result<(), BoundsError> {
    let Some(ty) = place.ty.filter(|_| !place.named.is_open()) else { return Ok(()) };
    if (bounds.max_items.is_some() || draft.is_written_as_list) && !ty.is_list() {
        return Err(BoundsError::NotAList(ty.clone()));
    }
    if bounds.has_range() && !matches!(place.named, Named::Int | Named::Float | Named::Id) {
        return Err(BoundsError::NotANumber(ty.clone()));
    }
    if bounds.has_text_bounds() && !matches!(place.named, Named::String | Named::Id) {
        return Err(BoundsError::NotAString(ty.clone()));
    }
    let min = draft.config.min.unwrap_or(f64::MIN);
    let max = draft.config.max.unwrap_or(f64::MAX);
    let has_integer = min.max(i32::MIN.into()).ceil() <= max.min(i32::MAX.into());
    // A range that is empty for any type has been reported already.
    if place.named == Named::Int && min <= max && !has_integer {
        return Err(BoundsError::NoInteger);
    }
    Ok(())
}
