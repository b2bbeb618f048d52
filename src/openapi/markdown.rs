//! Tables whose cells are plain text, whatever they hold.

pub(super) fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.join(" | "));
    let rows = rows.into_iter().map(|cells| line(cells.map(|cell| plain(&cell))));
    [line(heads.map(plain)), "|---".repeat(N) + "|"].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

fn plain(text: &str) -> String {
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
