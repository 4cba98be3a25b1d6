//! Checks that the modules of a crate depend on each other in one direction only.
//!
//! `docs/architecture.md` states each crate's order, and is the only place that does.

use anyhow::{Context, Result, ensure};
use proc_macro2::{TokenStream, TokenTree};
use std::fs;
use std::path::Path;

const CRATES: [&str; 4] = ["layer", "analysis", "capture", "cli"];

pub fn check(root: &Path) -> Result<()> {
    let manual = fs::read_to_string(root.join("docs/architecture.md"))?;
    let mut faults = Vec::new();
    for name in CRATES {
        let order = stated_order(&manual, name)
            .with_context(|| format!("docs/architecture.md has no order for {name}/"))?;
        let source = root.join(name).join("src");
        for file in walkdir::WalkDir::new(&source) {
            let file = file?.into_path();
            let within = file.strip_prefix(&source)?;
            if file.extension().is_some_and(|ending| ending == "rs")
                && !["lib.rs", "main.rs"].map(Path::new).contains(&within)
            {
                let found = faults_of_file(within, &fs::read_to_string(&file)?, &order)?;
                faults.extend(
                    found
                        .iter()
                        .map(|fault| format!("{name}/src/{}: {fault}", within.display())),
                );
            }
        }
    }
    ensure!(
        faults.is_empty(),
        "these break the order of modules in docs/architecture.md:\n{}",
        faults.join("\n")
    );
    Ok(())
}

/// The manual has a row of a table for each crate, whose second cell lists its modules from the
/// lowest up.
fn stated_order<'a>(manual: &'a str, name: &str) -> Option<Vec<&'a str>> {
    let row = manual
        .lines()
        .find_map(|line| line.strip_prefix(&format!("| `{name}/src` |")))?;
    Some(row.split('`').skip(1).step_by(2).collect())
}

/// `path` is relative to the crate's `src`.
fn faults_of_file(path: &Path, text: &str, order: &[&str]) -> Result<Vec<String>> {
    let path = path.with_extension("");
    let names = Vec::from_iter(
        path.iter()
            .map(|name| name.to_string_lossy())
            .filter(|name| name != "mod"),
    );
    let module = &names[0];
    let Some(position) = order.iter().position(|listed| listed == module) else {
        return Ok(vec![format!("`{module}` is not in the order")]);
    };
    let tokens = text
        .parse()
        .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))?;
    let mut used = Vec::new();
    find_names_at_root(tokens, names.len(), &mut used);
    let later = order[position + 1..]
        .iter()
        .filter(|later| used.iter().any(|name| name == *later));
    Ok(later
        .map(|later| format!("`{module}` uses `{later}`, which comes after it"))
        .collect())
}

/// Finds the names that follow `crate::`, or as many times `super::` as the module is deep.
fn find_names_at_root(tokens: TokenStream, depth: usize, found: &mut Vec<String>) {
    let mut supers = 0;
    let mut is_at_root = false;
    let mut tokens_since_mod = usize::MAX;
    for token in tokens {
        tokens_since_mod = tokens_since_mod.saturating_add(1);
        match token {
            TokenTree::Punct(colon) if colon.as_char() == ':' => continue,
            TokenTree::Ident(word) if word == "crate" || word == "super" => {
                supers += 1;
                is_at_root = word == "crate" || supers == depth;
                continue;
            }
            TokenTree::Ident(word) if word == "mod" => tokens_since_mod = 0,
            TokenTree::Ident(name) if is_at_root => found.push(name.to_string()),
            TokenTree::Group(list) if is_at_root => {
                let tokens = Vec::from_iter(list.stream());
                let paths = tokens.split(|token| token.to_string() == ",");
                found.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
            }
            TokenTree::Group(group) => {
                let is_module_body = tokens_since_mod == 2;
                find_names_at_root(group.stream(), depth + usize::from(is_module_body), found);
            }
            _ => {}
        }
        (supers, is_at_root) = (0, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_later_module_is_found() {
        let cases = [
            ("middle.rs", "use crate::low::Thing; // crate::high", 0),
            ("middle.rs", "use crate::high::Thing;", 1),
            ("middle.rs", "use crate::{low::high, middle};", 0),
            ("middle.rs", "use crate::{low, high::{One, Two}};", 1),
            (
                "middle.rs",
                "fn call() { if true { crate::high::work() } }",
                1,
            ),
            (
                "middle.rs",
                "macro_rules! call { () => { $crate::high::work() } }",
                1,
            ),
            ("middle.rs", "pub(crate) fn high() {}", 0),
            ("middle/mod.rs", "use super::high;", 1),
            ("middle/part.rs", "use super::high;", 0),
            ("middle/part.rs", "use super::super::high;", 1),
            ("middle.rs", "mod tests { use super::high; }", 0),
            ("unlisted.rs", "", 1),
        ];
        for (path, text, expected) in cases {
            let faults = faults_of_file(Path::new(path), text, &["low", "middle", "high"]).unwrap();
            assert_eq!(faults.len(), expected, "{path}: {text}");
        }
    }
}
