//! Tables whose cells are plain text, whatever they hold.

pub(super) fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.map(|cell| plain(&cell)).join(" | "));
    let mut lines = vec![line(heads.map(str::to_owned)), "|---".repeat(N) + "|"];
    lines.extend(rows.into_iter().map(line));
    lines.join("\n")
}

/// Escapes a text so that Markdown shows it as it is.
pub(super) fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.trim().chars() {
        match letter {
            // Some viewers split a row at a bar even after a backslash.
            '|' => escaped.push_str("&#124;"),
            '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '<' | '>' | '&' => escaped.extend(['\\', letter]),
            _ if letter.is_whitespace() => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

pub(super) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
