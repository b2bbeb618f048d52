//! Prints rows in columns, or as JSON.

use std::io::Write;

use serde::Serialize;

use super::{Result, output, print_json};
use crate::db::Page;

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
        let rows = items.into_iter().map(|item| cells(item).iter().map(|cell| printable(cell)).collect());
        let rows: Vec<Vec<String>> = std::iter::once(headings).chain(rows).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let (widths, mut out) = (Vec::from_iter((0..rows[0].len()).map(widest)), output());
        for row in &rows {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            writeln!(out, "{}", cells.join("  ").trim_end())?;
        }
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

/// A token can name its account anything, and a terminal obeys control characters and changes of direction.
fn printable(cell: &str) -> String {
    let shown =
        |letter: char| if crate::db::is_control(letter) { letter.escape_unicode().to_string() } else { letter.into() };
    if cell.is_empty() { "-".into() } else { cell.chars().map(shown).collect() }
}
