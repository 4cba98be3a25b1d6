//! Markdown tables, printed a row at a time.

use std::fmt::Display;

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n");
    row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn row(cells: &[impl Display]) {
    println!(
        "|{}",
        String::from_iter(cells.iter().map(|cell| format!(" {cell} |")))
    );
}
