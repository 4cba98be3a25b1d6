//! The text that a compiler leaves in a module: the names and contents of source files, and the
//! names of constants.

use crate::instructions::{self, DECORATION_SPEC_ID, Instruction, op};
use std::collections::{BTreeMap, HashMap};

/// Both sets of extended instructions for debugging have this in their names, and agree on the
/// first of the two numbers below.
const DEBUG_INFO_SET: &[u8] = b"DebugInfo.100";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;

const LONGEST_NAME: usize = 128;
/// Compilers put these where code that came from memory would have its file's name.
const PLACEHOLDERS: [&str; 5] = ["input", "stdin", "<stdin>", "hlsl.hlsl", "unknown"];

/// A source file that a module embeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// This is the name as the compiler was given it, which may be empty or a whole path.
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
    /// Each has the string with its name, and its text.
    files: Vec<(u32, Vec<Piece<'a>>)>,
}

impl<'a> Sources<'a> {
    /// An instruction that is too short gives `None`, and is passed over.
    #[inline]
    pub(crate) fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        match instruction.opcode {
            op::STRING => {
                let [id] = instruction.words()?;
                self.strings.push((id, instruction));
            }
            op::SOURCE => {
                let [_, _, name] = instruction.words()?;
                self.files
                    .push((name, vec![Piece::Literal(instruction, 3)]));
            }
            op::SOURCE_CONTINUED => {
                let piece = Piece::Literal(instruction, 0);
                self.files.last_mut()?.1.push(piece);
            }
            op::EXT_INST_IMPORT if instruction.text(1).ends_with(DEBUG_INFO_SET) => {
                let [id] = instruction.words()?;
                self.debug_info_set = Some(id);
            }
            op::EXT_INST => match instruction.words::<5>()? {
                [_, _, set, ..] if Some(set) != self.debug_info_set => {}
                [.., DEBUG_SOURCE, name] => {
                    let text = instruction.words::<6>();
                    let pieces = Vec::from_iter(text.map(|[.., text]| Piece::String(text)));
                    self.files.push((name, pieces));
                }
                [.., DEBUG_SOURCE_CONTINUED, text] => {
                    self.files.last_mut()?.1.push(Piece::String(text));
                }
                _ => {}
            },
            _ => {}
        }
        Some(())
    }

    /// The first file is the one that was compiled, and the others are what it includes.
    pub(crate) fn main_name(&self) -> Option<String> {
        let &(name, _) = self.files.first()?;
        let (_, string) = self.strings.iter().find(|&&(id, _)| id == name)?;
        let path = String::from_utf8_lossy(string.text(1));
        let base = path.rsplit(['/', '\\']).next()?.trim();
        let is_a_name = !base.is_empty() && !path.contains('\n') && !PLACEHOLDERS.contains(&base);
        is_a_name.then(|| base[..base.floor_char_boundary(LONGEST_NAME)].into())
    }
}

/// Returns the files whose text is in the module, the main one first.
pub fn embedded_sources(code: &[u8]) -> Vec<SourceFile> {
    let mut sources = Sources::default();
    for instruction in instructions::before_functions(code) {
        sources.note(instruction);
    }
    let names: HashMap<u32, Instruction<'_>> = sources.strings.into_iter().collect();
    // Each string is used as text only once, so the result is never much larger than the module.
    let mut texts = names.clone();
    let mut files = Vec::new();
    for (name, pieces) in sources.files {
        let mut text = Vec::new();
        for piece in pieces {
            text.extend_from_slice(match piece {
                Piece::Literal(instruction, operand) => instruction.text(operand),
                Piece::String(id) => texts.remove(&id).map_or(&[], |string| string.text(1)),
            });
        }
        if !text.trim_ascii().is_empty() {
            let path = names.get(&name).map_or(&[][..], |string| string.text(1));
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
    let (mut names, mut constants) = (HashMap::new(), BTreeMap::new());
    for instruction in instructions::before_functions(code) {
        if let (op::NAME, Some([id])) = (instruction.opcode, instruction.words()) {
            names.insert(id, instruction.text(1));
        }
        if let (op::DECORATE, Some([id, DECORATION_SPEC_ID, constant])) =
            (instruction.opcode, instruction.words())
            && let Some(name) = names.remove(&id).filter(|name| !name.is_empty())
        {
            constants.insert(constant, String::from_utf8_lossy(name).into());
        }
    }
    constants
}
