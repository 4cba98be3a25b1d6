//! Finds names for a capture's shaders and functions, in binaries and in `.spv` files.
//!
//! A capture holds hashes and no paths. [`Symbols`] is given the paths, and turns the hashes that
//! it recognises into [`Names`].

mod arrays;
mod debug_files;
mod functions;
mod inlined;
mod plain_names;
mod shaders;

pub use shaders::FoundCode;

use functions::Binary;
use memmap2::Mmap;
use object::{ExportTarget, Object};
use shaders::ShaderTable;
use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;
use tickline_capture::model::{Names, Shader};
use tickline_capture::read::Context;

/// All that has been found in the files that it was given.
#[derive(Default)]
pub struct Symbols {
    shaders: ShaderTable,
    binaries: Vec<Binary>,
}

impl Symbols {
    /// Takes a file, or all the files in a folder and below it. In a folder, those that are neither
    /// binaries nor SPIR-V are passed over. Such a file by itself is an error of the kind
    /// [`InvalidData`](io::ErrorKind::InvalidData).
    pub fn add(&mut self, path: &Path) -> io::Result<()> {
        if !path.is_dir() {
            return self.add_file(path);
        }
        path.read_dir()?;
        let walk = walkdir::WalkDir::new(path).follow_links(true);
        for entry in walk.sort_by_file_name().into_iter().flatten() {
            let _ = self.add_file(entry.path());
        }
        Ok(())
    }

    pub fn add_file(&mut self, path: &Path) -> io::Result<()> {
        self.add_bytes(path, &map(path)?)
    }

    /// `bytes` are the contents of the file at that path.
    pub fn add_bytes(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if tickline_spirv::is_spirv(bytes) {
            self.shaders.add(path, None, 0, bytes);
            return Ok(());
        }
        let binary = object::File::parse(bytes)
            .map_err(|_| unusable("it is neither SPIR-V nor a whole ELF or PE binary"))?;
        self.binaries.push(Binary::new(path, &binary));
        for array in arrays::of_spirv(&binary, bytes) {
            self.shaders
                .add(path, Some(array.symbol), array.offset, array.code);
        }
        Ok(())
    }

    pub fn has_shaders(&self) -> bool {
        !self.shaders.is_empty()
    }

    pub fn names_for(&self, context: &Context) -> Names {
        let shaders = context.pipelines().flat_map(|pipeline| &pipeline.shaders);
        let named = shaders.filter_map(|it| Some((it.hash.clone(), self.shaders.origin(it)?)));
        let mut names = self.functions_for(context);
        names.shaders = named.collect();
        names
    }

    fn functions_for(&self, context: &Context) -> Names {
        let mut names = Names::default();
        let mut addresses = Vec::from_iter(context.addresses());
        addresses.sort_unstable();
        for addresses in addresses.chunk_by(|one, next| one.module == next.module) {
            let Some(module) = context.modules.get(&addresses[0].module) else {
                continue;
            };
            let offsets = Vec::from_iter(addresses.iter().map(|address| address.offset));
            // A stripped binary and its debug file have the same id.
            for binary in self.binaries.iter().filter(|binary| binary.is(module)) {
                binary.add_names(module.number, &offsets, &mut names);
            }
        }
        names
    }

    /// Returns the shader's code as it stands in one of the files.
    pub fn code_of(&self, shader: &Shader) -> Option<FoundCode> {
        self.shaders.code(shader)
    }
}

/// Only the pages that are looked at are read, however large the file is.
fn map(path: &Path) -> io::Result<Mmap> {
    // Opening a named pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(unusable("it is not a plain file"));
    }
    let file = File::open(path)?;
    // SAFETY: the mapping is only read, and lives only for one search. Linkers and package managers
    // replace a binary with a new file, and so leave a mapped one as it is.
    unsafe { Mmap::map(&file) }
}

fn unusable(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

fn base_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

/// Returns a symbol as its source spells it.
fn readable(symbol: &[u8]) -> String {
    const LONGEST: usize = 1024;
    let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(LONGEST)]);
    let name = addr2line::demangle_auto(symbol, None);
    name[..name.floor_char_boundary(LONGEST)].into()
}

/// Returns the addresses and names that a Windows library exports, which its symbols do not list.
fn exports<'a>(binary: &object::File<'a>) -> Vec<(u64, &'a [u8])> {
    let all = binary.exports().into_iter().flatten().flatten();
    let named = all.filter_map(|export| {
        let ExportTarget::Address { address } = export.target() else {
            return None;
        };
        match export.into_name().into_name()? {
            Cow::Borrowed(name) => Some((address, name)),
            Cow::Owned(_) => None,
        }
    });
    named.collect()
}
