//! The text that a compiler leaves in a module: the names and contents of source files, and the
//! names of constants.

use crate::instructions::{self, Instruction};
use spirv::{Decoration, NonsemanticShaderDebuginfo100Op as DebugOp, Op};
use std::collections::{BTreeMap, HashMap};

const LONGEST_NAME: usize = 128;
/// Compilers put these where code that came from memory would have its file's name.
const PLACEHOLDERS: [&str; 5] = ["input", "stdin", "<stdin>", "hlsl.hlsl", "unknown"];

/// Both sets of extended instructions for debugging have this in their names, before a version. They
/// all agree on the numbers of the instructions that they share.
pub(crate) fn imports_debug_info(instruction: Instruction<'_>) -> bool {
    instruction.text(1).rsplit(|&byte| byte == b'.').nth(1) == Some(b"DebugInfo")
}

/// A source file that a module embeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The name as the compiler was given it, which may be empty or a whole path.
    pub path: String,
    pub text: String,
}

/// A piece of a file's text, which is either in the instruction or in a string that it refers to.
#[derive(Clone, Copy)]
enum Piece<'a> {
    Literal(Instruction<'a>, usize),
    String(u32),
}

/// Gathers what the instructions say of source files. It reads no text until it is asked to, since
/// the layer wants one name of a module that may embed megabytes.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    strings: Vec<(u32, Instruction<'a>)>,
    debug_info_set: Option<u32>,
    files: Vec<File<'a>>,
    functions: Vec<DebugFunction>,
    /// The `DebugFunction` of each `DebugEntryPoint`.
    entry_functions: Vec<u32>,
}

struct File<'a> {
    /// The id of its `DebugSource`. An `OpSource` has none.
    id: Option<u32>,
    /// The id of the string with its path.
    path: u32,
    text: Vec<Piece<'a>>,
}

/// The ids of a `DebugFunction`, of the string with its name, and of its `DebugSource`.
struct DebugFunction {
    id: u32,
    name: u32,
    source: u32,
}

impl<'a> Sources<'a> {
    /// An instruction that is too short gives `None`, and is passed over.
    #[inline]
    pub(crate) fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        match instruction.opcode {
            Op::String => {
                let [id] = instruction.words()?;
                self.strings.push((id, instruction));
            }
            Op::Source => {
                let [_, _, path] = instruction.words()?;
                let text = vec![Piece::Literal(instruction, 3)];
                self.files.push(File {
                    id: None,
                    path,
                    text,
                });
            }
            Op::SourceContinued => {
                let piece = Piece::Literal(instruction, 0);
                self.files.last_mut()?.text.push(piece);
            }
            Op::ExtInstImport if imports_debug_info(instruction) => {
                let [id] = instruction.words()?;
                self.debug_info_set = Some(id);
            }
            Op::ExtInst => self.note_extended(instruction)?,
            _ => {}
        }
        Some(())
    }

    fn note_extended(&mut self, instruction: Instruction<'a>) -> Option<()> {
        let [_, id, set, opcode, first] = instruction.words()?;
        match DebugOp::from_u32(opcode).filter(|_| Some(set) == self.debug_info_set)? {
            DebugOp::DebugSource => self.files.push(File {
                id: Some(id),
                path: first,
                text: Vec::from_iter(instruction.words_from(5).next().map(Piece::String)),
            }),
            DebugOp::DebugSourceContinued => self.files.last_mut()?.text.push(Piece::String(first)),
            DebugOp::DebugFunction => {
                let [.., name, _, source] = instruction.words::<7>()?;
                self.functions.push(DebugFunction { id, name, source });
            }
            DebugOp::DebugEntryPoint => self.entry_functions.push(first),
            _ => {}
        }
        Some(())
    }

    fn string(&self, id: u32) -> Option<&'a [u8]> {
        let (_, string) = self.strings.iter().find(|&&(own, _)| own == id)?;
        Some(string.text(1))
    }

    /// Returns the index of the file that defines an entry point. Where the module does not say,
    /// that is the first file, and the others are what it includes. A compiler may have renamed the
    /// entry point to `main`, so the first one in the debug information stands in for a namesake.
    fn file_of(&self, entry_point: &[u8]) -> usize {
        let mut functions = (self.entry_functions.iter())
            .filter_map(|&id| self.functions.iter().find(|it| it.id == id));
        let namesake = (functions.clone()).find(|it| self.string(it.name) == Some(entry_point));
        namesake
            .or_else(|| functions.next())
            .and_then(|function| {
                self.files
                    .iter()
                    .position(|it| it.id == Some(function.source))
            })
            .unwrap_or(0)
    }

    /// Returns the base name of the file that defines an entry point.
    pub(crate) fn file_name_of(&self, entry_point: &[u8]) -> Option<String> {
        let file = self.files.get(self.file_of(entry_point))?;
        let path = String::from_utf8_lossy(self.string(file.path)?);
        let base = path.rsplit(['/', '\\']).next()?.trim();
        let is_a_name = !base.is_empty() && !path.contains('\n') && !PLACEHOLDERS.contains(&base);
        is_a_name.then(|| base[..base.floor_char_boundary(LONGEST_NAME)].into())
    }
}

/// Returns the files whose text is in the module, starting with the entry point's own.
pub fn embedded_sources(code: &[u8], entry_point: &[u8]) -> Vec<SourceFile> {
    let mut sources = Sources::default();
    for instruction in instructions::before_functions(code) {
        sources.note(instruction);
    }
    let own = sources.file_of(entry_point);
    if let Some(up_to_own) = sources.files.get_mut(..=own) {
        up_to_own.rotate_right(1);
    }
    let names: HashMap<u32, Instruction<'_>> = sources.strings.into_iter().collect();
    // Each string is used as text only once, so the result is never much larger than the module.
    let mut texts = names.clone();
    let mut files = Vec::new();
    for file in sources.files {
        let mut text = Vec::new();
        for piece in file.text {
            text.extend_from_slice(match piece {
                Piece::Literal(instruction, operand) => instruction.text(operand),
                Piece::String(id) => texts.remove(&id).map_or(&[], |string| string.text(1)),
            });
        }
        if !text.trim_ascii().is_empty() {
            let path = names
                .get(&file.path)
                .map_or(&[][..], |string| string.text(1));
            files.push(SourceFile {
                path: String::from_utf8_lossy(&path[..path.len().min(4096)]).into(),
                text: String::from_utf8_lossy(&text).into(),
            });
        }
    }
    files
}

/// Returns the names that the module has for its specialization constants, by their `SpecId`.
pub fn constant_names(code: &[u8]) -> BTreeMap<u32, String> {
    let mut spec_ids = BTreeMap::new();
    let mut names = Vec::new();
    for instruction in instructions::before_functions(code) {
        if let (Op::Name, Some([id])) = (instruction.opcode, instruction.words()) {
            names.push((id, instruction));
        }
        if let (Op::Decorate, Some([id, decoration, constant])) =
            (instruction.opcode, instruction.words())
            && decoration == Decoration::SpecId as u32
        {
            spec_ids.insert(id, constant);
        }
    }
    let named = names.into_iter().filter_map(|(id, instruction)| {
        let constant = *spec_ids.get(&id)?;
        let name = Some(instruction.text(1)).filter(|name| !name.is_empty())?;
        Some((constant, String::from_utf8_lossy(name).into()))
    });
    named.collect()
}
