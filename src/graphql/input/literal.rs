//! Gives configured values and claims the JSON type of their place.

use super::{Named, Place, Scalars, text};
use crate::json;

/// An environment variable holds only text, so a string is read as in a URL wherever the type takes no string. A number
/// becomes a string where the type takes one. A part that does not fit is left as it is, for the check to report.
pub fn coerce(json: &str, place: Place, scalars: &Scalars) -> String {
    match json.as_bytes().first() {
        _ if place.ty.is_none() || place.is_mapped() => json.to_owned(),
        Some(b'"') => {
            let converted = json::string(json).and_then(|text| text::from_configured_text(&text, place, scalars).ok());
            converted.unwrap_or_else(|| json.to_owned())
        }
        Some(b'-' | b'0'..=b'9') if matches!(place.named, Named::String | Named::Id) => format!("\"{json}\""),
        Some(b'[') => {
            let items: Vec<_> = json::items(json).map(|item| coerce(item, place.item(), scalars)).collect();
            format!("[{}]", items.join(","))
        }
        Some(b'{') => {
            let mut members = Vec::new();
            for (key, value) in json::members(json) {
                let mut member = String::new();
                json::push_string(&key, &mut member);
                member.push(':');
                member.push_str(&coerce(value, place.field(&key), scalars));
                members.push(member);
            }
            format!("{{{}}}", members.join(","))
        }
        _ => json.to_owned(),
    }
}
