//! Finds the named arrays of a binary that hold SPIR-V.

use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol, SectionKind};
use std::cmp::Reverse;

pub struct Array<'a> {
    pub symbol: String,
    /// This is where it starts in the file.
    pub offset: usize,
    pub code: &'a [u8],
}

/// A symbol at which the bytes start as SPIR-V does.
struct Start<'a> {
    offset: usize,
    /// This is 0 where the symbol does not state one.
    size: u64,
    name: &'a [u8],
}

/// It looks at the first bytes of each symbol only, so most of the file is never read.
pub fn of_spirv<'a>(binary: &object::File<'a>, bytes: &'a [u8]) -> Vec<Array<'a>> {
    let start = |section: &object::Section<'_, '_>, address: u64, size, name: &'a [u8]| {
        let (first, length) = section.file_range()?;
        let inside = (address.checked_sub(section.address())).filter(|&at| at < length)?;
        let offset = usize::try_from(first.checked_add(inside)?).ok()?;
        // Assemblers mark sections and runs of data with such names.
        let is_marker = matches!(name, [] | [b'.' | b'$', ..]);
        (!is_marker && tickline_spirv::is_spirv(bytes.get(offset..)?)).then_some(Start {
            offset,
            size,
            name,
        })
    };
    let symbols = binary.symbols().chain(binary.dynamic_symbols());
    let mut starts = Vec::from_iter(symbols.filter_map(|symbol| {
        // Functions are most of the symbols, and looking at each would read all the machine code.
        if symbol.kind() == object::SymbolKind::Text && symbol.size() > 0 {
            return None;
        }
        let section = binary.section_by_index(symbol.section_index()?).ok()?;
        start(
            &section,
            symbol.address(),
            symbol.size(),
            symbol.name_bytes().ok()?,
        )
    }));
    if binary.format() == BinaryFormat::Pe {
        let data = Vec::from_iter(
            binary
                .sections()
                .filter(|it| it.kind() != SectionKind::Text),
        );
        starts.extend(
            crate::exports(binary)
                .into_iter()
                .filter_map(|(address, name)| {
                    let mut sections = data.iter().take(MOST_PE_SECTIONS);
                    sections.find_map(|section| start(section, address, 0, name))
                }),
        );
    }

    // One array's `_end` may have the same address as the next one's start.
    starts.sort_by_key(|it| {
        (
            it.offset,
            Reverse(it.size),
            it.name.ends_with(b"_end"),
            it.name,
        )
    });
    starts.dedup_by_key(|it| it.offset);
    let ends = starts.iter().skip(1).map(|next| next.offset);
    let array = |(start, end): (&Start<'a>, usize)| {
        let room = &bytes[start.offset..end];
        let stated = usize::try_from(start.size).ok().filter(|&size| size > 0);
        let room = stated.and_then(|size| room.get(..size)).unwrap_or(room);
        Some(Array {
            code: tickline_spirv::module_at_start_of(room)?,
            symbol: crate::readable(start.name),
            offset: start.offset,
        })
    };
    let with_ends = starts.iter().zip(ends.chain([bytes.len()]));
    with_ends.filter_map(array).collect()
}

/// Windows loads no binary with more.
const MOST_PE_SECTIONS: usize = 96;
