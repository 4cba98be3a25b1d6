//! Finds the functions that a capture's call stacks lead through.

use object::{Object, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tickline_capture::model::{Function, Module};

/// Distributions install the symbols that they strip from a binary here, by its build id.
const DEBUG_FOLDER: &str = "/usr/lib/debug/.build-id";

/// A binary that was given. Its symbols are read only if a stack leads through it.
pub struct Binary {
    path: PathBuf,
    build_id: String,
}

impl Binary {
    pub fn new(path: &Path, binary: &object::File<'_>) -> Self {
        let build_id = binary.build_id().ok().flatten().unwrap_or_default();
        Self {
            path: path.canonicalize().unwrap_or_else(|_| path.into()),
            build_id: build_id.iter().map(|byte| format!("{byte:02x}")).collect(),
        }
    }

    /// Another build of a binary would give wrong names, so the name counts only where the linker
    /// left no id.
    pub fn is(&self, module: &Module) -> bool {
        self.build_id == module.build_id
            && (!self.build_id.is_empty() || crate::base_name(&self.path) == module.name)
    }

    /// Returns the functions that hold any of those offsets, which must be in order.
    pub fn functions_at(&self, offsets: &[u64]) -> BTreeMap<u64, Function> {
        let debug_file = (self.build_id.split_at_checked(2))
            .map(|(folder, name)| PathBuf::from(format!("{DEBUG_FOLDER}/{folder}/{name}.debug")));
        let mut found = BTreeMap::new();
        // The binary's own names go in last, since they are the public ones.
        for path in debug_file.iter().chain([&self.path]) {
            if let Ok(bytes) = crate::map(path)
                && let Ok(binary) = object::File::parse(&bytes[..])
            {
                found.extend(functions_in(&binary, offsets));
            }
        }
        found
    }
}

fn functions_in(binary: &object::File<'_>, offsets: &[u64]) -> BTreeMap<u64, Function> {
    let mut best = BTreeMap::<u64, (u64, &[u8])>::new();
    let symbols = binary.symbols().chain(binary.dynamic_symbols());
    for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
        // A symbol's size keeps an unnamed neighbour from being taken for it.
        let (start, end) = (
            symbol.address(),
            symbol.address().saturating_add(symbol.size()),
        );
        let next = offsets.get(offsets.partition_point(|&offset| offset < start));
        if let Ok(name @ [_, ..]) = symbol.name_bytes()
            && next.is_some_and(|&offset| offset < end)
        {
            let known = best.entry(start).or_insert((end, name));
            *known = std::cmp::min_by_key(*known, (end, name), |&(_, name)| obscurity(name));
        }
    }
    let function = |(start, (end, name))| {
        let name = without_parameters(crate::readable(name));
        (start, Function { name, end })
    };
    best.into_iter().map(function).collect()
}

/// Of several names for one function, such as `__libc_read` and `read`, the plainest is shown.
fn obscurity(name: &[u8]) -> (usize, usize) {
    let underscores = name.iter().take_while(|&&letter| letter == b'_');
    (underscores.count(), name.len())
}

/// The types of a C++ function's parameters would fill a line by themselves.
fn without_parameters(mut name: String) -> String {
    let mut depth = 0;
    for (at, letter) in name.trim_end_matches(" const").char_indices().rev() {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        if depth == 0 {
            if letter == '(' && at > 0 {
                name.truncate(at);
            }
            break;
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_parameters_is_cut() {
        for (whole, cut) in [
            ("usleep", "usleep"),
            ("Game::tick(float, void (*)(int)) const", "Game::tick"),
            (
                "(anonymous namespace)::load()",
                "(anonymous namespace)::load",
            ),
            ("<fn(u8) as Call>::call", "<fn(u8) as Call>::call"),
        ] {
            assert_eq!(without_parameters(whole.into()), cut);
        }
    }
}
