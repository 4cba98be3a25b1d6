//! The lines that the layer writes to standard error. Standard output is the program's own.

use std::io::Write;

pub fn say(message: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("tickline: {message}\n").as_bytes());
}
