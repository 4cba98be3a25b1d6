//! Finds the functions that the compiler inlined at an address, which only DWARF knows of.

use crate::debug_files;
use crate::plain_names::plain_name;
use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection};
use std::borrow::Cow;
use std::convert::Infallible;
use std::path::Path;

/// Templates can nest inlined functions by the dozen. The outermost are the program's own.
const MOST_INLINED: usize = 16;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// Returns each offset that lies in inlined code, with those functions from the innermost outwards.
pub fn functions_at(
    path: &Path,
    file: &object::File<'_>,
    offsets: &[u64],
) -> Vec<(u64, Vec<String>)> {
    let supplement_bytes = debug_files::supplement(path, file);
    let supplement = (supplement_bytes.as_deref())
        .and_then(|bytes| object::File::parse(bytes).ok())
        .map(|supplement| sections(&supplement));
    let sections = sections(file);
    let dwarf = sections.borrow_with_sup(supplement.as_ref(), |it| Slice::new(it, LittleEndian));
    let Ok(context) = Context::from_dwarf(dwarf) else {
        return Vec::new();
    };
    let at = |&offset: &u64| Some((offset, inlined_at(&context, offset)?));
    offsets.iter().filter_map(at).collect()
}

fn inlined_at(context: &Context<Slice<'_>>, offset: u64) -> Option<Vec<String>> {
    let mut frames = context.find_frames(offset).skip_all_loads().ok()?;
    let mut functions = Vec::from_iter(std::iter::from_fn(|| Some(frames.next().ok()??.function)));
    // The last is the function that they were inlined into, which has a symbol.
    functions.pop();
    let outermost = functions.drain(functions.len().saturating_sub(MOST_INLINED)..);
    let names = Vec::from_iter(outermost.flatten().map(|it| plain_name(it.name.slice())));
    (!names.is_empty()).then_some(names)
}

fn sections<'a>(file: &object::File<'a>) -> DwarfSections<Cow<'a, [u8]>> {
    let Ok(sections) =
        DwarfSections::load(|id| Ok::<_, Infallible>(section(file, id).unwrap_or_default()));
    sections
}

fn section<'a>(file: &object::File<'a>, id: SectionId) -> Option<Cow<'a, [u8]>> {
    // Where variables live is much of a debug file, and is of no use here.
    if matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists) {
        return None;
    }
    let stored = file.section_by_name(id.name())?.compressed_data().ok()?;
    match stored.format {
        CompressionFormat::None => Some(stored.data.into()),
        CompressionFormat::Zlib => {
            let length = usize::try_from(stored.uncompressed_size).ok()?;
            let bytes =
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stored.data, length);
            bytes.ok().map(Cow::Owned)
        }
        _ => None,
    }
}
