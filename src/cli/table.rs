//! Prints rows in columns, or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{Result, output, print_json};
use crate::db::{Page, is_control};

const GUTTER: usize = 2;

#[derive(clap::Args, Clone, Copy)]
pub struct Style {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Style {
    /// The JSON is as the admin API gives it.
    pub fn list<T: Serialize>(self, items: Vec<T>, headings: &[&str], cells: fn(T) -> Vec<String>) -> Result {
        if self.json {
            return print_json(&Page::<T> { items, next: None });
        }
        let headings = headings.iter().map(|heading| heading.to_uppercase()).collect();
        let rows = items.into_iter().map(|item| cells(item).into_iter().map(printable).collect());
        let mut out = output();
        write_columns(&Vec::from_iter(std::iter::once(headings).chain(rows)), &mut out)?;
        Ok(out.flush()?)
    }

    pub fn report(self, value: &impl Serialize, in_words: &str) -> Result {
        if self.json {
            return print_json(value);
        }
        let mut out = output();
        writeln!(out, "{in_words}")?;
        Ok(out.flush()?)
    }
}

/// Pads by hand, because `format!` panics at a width above 65,535.
fn write_columns(rows: &[Vec<String>], out: &mut impl Write) -> io::Result<()> {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..rows[0].len()).map(widest));
    for row in rows {
        let mut gap = 0;
        for (cell, width) in row.iter().zip(&widths) {
            write!(out, "{}{cell}", " ".repeat(gap))?;
            gap = width - cell.chars().count() + GUTTER;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// A token can name its account anything, and a terminal obeys control characters and changes of direction.
fn printable(cell: String) -> String {
    let shown = |letter: char| if is_control(letter) { letter.escape_unicode().to_string() } else { letter.into() };
    match cell.as_str() {
        "" => "-".into(),
        text if text.contains(is_control) => text.chars().map(shown).collect(),
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cell_is_printed_as_text_in_its_column() {
        let wide = "w".repeat(70_000);
        let mut out = Vec::new();
        let rows = [["é", "\x1b[2J"], [&wide, ""]].map(|row| row.map(|cell| printable(cell.into())).to_vec());
        write_columns(&rows, &mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), format!("é{}\\u{{1b}}[2J\n{wide}  -\n", " ".repeat(70_001)));
    }
}
