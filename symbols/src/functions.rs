//! Finds the functions that a capture's call stacks lead through.

use crate::plain_names::plain_name;
use crate::{debug_files, inlined};
use object::{Object, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tickline_capture::model::{Function, Module, Names};

/// A binary that was given. Its symbols are read only if a stack leads through it.
pub struct Binary {
    path: PathBuf,
    build_id: String,
}

impl Binary {
    pub fn new(path: &Path, binary: &object::File<'_>) -> Self {
        Self {
            path: path.canonicalize().unwrap_or_else(|_| path.into()),
            build_id: debug_files::build_id(binary),
        }
    }

    /// Another build of a binary would give wrong names, so the name counts only where the linker
    /// left no id.
    pub fn is(&self, module: &Module) -> bool {
        self.build_id == module.build_id
            && (!self.build_id.is_empty() || crate::base_name(&self.path) == module.name)
    }

    /// Adds the functions that hold any of those offsets, which must be in order.
    pub fn add_names(&self, module: u32, offsets: &[u64], names: &mut Names) {
        let Ok(bytes) = crate::map(&self.path) else {
            return;
        };
        let debug_file = object::File::parse(&bytes[..])
            .ok()
            .and_then(|binary| debug_files::find(&self.path, &binary));
        // The binary's own names go in last, since they are the public ones.
        for (path, bytes) in debug_file.into_iter().chain([(self.path.clone(), bytes)]) {
            let Ok(file) = object::File::parse(&bytes[..]) else {
                continue;
            };
            for (start, function) in functions_in(&file, offsets) {
                let functions = names.functions.entry(module).or_default();
                functions.insert(start, function);
            }
            for (offset, chain) in inlined::functions_at(&path, &file, offsets) {
                let inlined = names.inlined.entry(module).or_default();
                inlined.insert(offset, chain);
            }
        }
    }
}

fn functions_in(binary: &object::File<'_>, offsets: &[u64]) -> BTreeMap<u64, Function> {
    let mut best = BTreeMap::<u64, (u64, &[u8])>::new();
    let symbols = binary.symbols().chain(binary.dynamic_symbols());
    for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
        // A symbol's size keeps an unnamed neighbour from being taken for it.
        let start = symbol.address();
        let end = start.saturating_add(symbol.size());
        let next = offsets.get(offsets.partition_point(|&offset| offset < start));
        if let Ok(name @ [_, ..]) = symbol.name_bytes()
            && next.is_some_and(|&offset| offset < end)
        {
            let known = best.entry(start).or_insert((end, name));
            *known = std::cmp::min_by_key(*known, (end, name), |&(_, name)| obscurity(name));
        }
    }
    let function = |(start, (end, name))| {
        let name = plain_name(name);
        (start, Function { name, end })
    };
    best.into_iter().map(function).collect()
}

/// Of several names for one function, such as `__libc_read` and `read`, the plainest is shown.
fn obscurity(name: &[u8]) -> (usize, usize) {
    let underscores = name.iter().take_while(|&&letter| letter == b'_');
    (underscores.count(), name.len())
}
