//! Finds which binary the code at an address is from, and that binary's tables for unwinding.
//!
//! It goes by the kernel's list of mappings and copies what it needs. So it takes no lock of the
//! dynamic loader's, and a library may be unloaded at any moment.

use crate::platform::linux::OwnMemory;
use framehop::ExplicitModuleSectionInfo;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const LARGEST_TABLE: u64 = 64 << 20;

/// A range of executable memory.
#[derive(Clone, PartialEq, Eq)]
pub struct CodeMapping {
    pub addresses: Range<u64>,
    /// These are its file, and the address at which the start of that file is mapped.
    pub file: Option<(PathBuf, u64)>,
}

impl CodeMapping {
    /// Tells one binary from another at the same address. A file's first page has its headers and
    /// its build id, and is never written to.
    pub fn fingerprint(&self, memory: &OwnMemory) -> u64 {
        let start = self.file.as_ref().map_or(0, |&(_, start)| start);
        xxhash_rust::xxh3::xxh3_64(&memory.read_up_to(start, 4096))
    }
}

/// What a binary's own headers say, as they lie in memory.
pub struct Image {
    /// This is what was added to the addresses in the file.
    pub bias: u64,
    pub build_id: Vec<u8>,
    pub tables: ExplicitModuleSectionInfo<Vec<u8>>,
}

/// They are in the order of their addresses.
pub fn code_mappings() -> Vec<CodeMapping> {
    let list = std::fs::read("/proc/thread-self/maps").unwrap_or_default();
    let mut mappings = Vec::new();
    let mut latest_start = (&[][..], 0);
    for line in list.split(|&byte| byte == b'\n').filter_map(Line::parse) {
        if line.offset == 0 && !line.path.is_empty() {
            latest_start = (line.path, line.addresses.start);
        }
        if line.is_code {
            // The kernel's own library has its name in brackets, and a driver's generated code may
            // lie in a file that is only in memory.
            let path = match line.path {
                b"[vdso]" => Some(&b"vdso"[..]),
                path if path.starts_with(b"/memfd:") || !path.starts_with(b"/") => None,
                path => Some(path.strip_suffix(b" (deleted)").unwrap_or(path)),
            };
            let start = if latest_start.0 == line.path {
                latest_start.1
            } else {
                line.addresses.start
            };
            mappings.push(CodeMapping {
                addresses: line.addresses,
                file: path.map(|path| (OsStr::from_bytes(path).into(), start)),
            });
        }
    }
    mappings
}

struct Line<'a> {
    addresses: Range<u64>,
    is_code: bool,
    offset: u64,
    path: &'a [u8],
}

impl<'a> Line<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let number = |digits: &[u8]| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut ends = fields.next()?.split(|&byte| byte == b'-');
        Some(Self {
            addresses: number(ends.next()?)?..number(ends.next()?)?,
            is_code: fields.next()?.contains(&b'x'),
            offset: number(fields.next()?)?,
            path: fields.nth(2).unwrap_or_default().trim_ascii_start(),
        })
    }
}

/// This is `Elf64_Phdr`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_size: u64,
    memory_size: u64,
    alignment: u64,
}

impl Segment {
    fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.file_size)
    }
}

impl Image {
    /// Returns `None` for anything but ELF, such as a Windows library under Wine.
    pub fn read(memory: &OwnMemory, start: u64) -> Option<Self> {
        const SEGMENTS_OFFSET_AT: u64 = 32;
        const SEGMENT_COUNT_AT: u64 = 56;
        if memory.read::<[u8; 5]>(start)? != *b"\x7fELF\x02" {
            return None;
        }
        let first = start.checked_add(memory.read(start + SEGMENTS_OFFSET_AT)?)?;
        let count = usize::from(memory.read::<u16>(start + SEGMENT_COUNT_AT)?);
        let bytes = memory.read_up_to(first, count * size_of::<Segment>());
        let segments = bytes.chunks_exact(size_of::<Segment>());
        let segments = Vec::<Segment>::from_iter(segments.map(bytemuck::pod_read_unaligned));
        let of_kind = |kind| segments.iter().filter(move |segment| segment.kind == kind);

        let lowest = of_kind(libc::PT_LOAD).next()?;
        let bias = start.wrapping_sub(lowest.address.wrapping_sub(lowest.offset));
        let copy = |addresses: &Range<u64>| {
            let length = (addresses.end - addresses.start).min(LARGEST_TABLE);
            memory.read_up_to(addresses.start.wrapping_add(bias), length as usize)
        };
        let mut tables = ExplicitModuleSectionInfo::default();
        if let Some(index) = of_kind(libc::PT_GNU_EH_FRAME)
            .next()
            .map(Segment::addresses)
        {
            let bytes = copy(&index);
            // Only the section headers, which are not loaded, say where the table ends.
            let table = start_of_table(&bytes, index.start).and_then(|start| {
                let mut loaded = of_kind(libc::PT_LOAD).map(Segment::addresses);
                Some(start..loaded.find(|loaded| loaded.contains(&start))?.end)
            });
            tables.eh_frame_hdr_svma = Some(index);
            tables.eh_frame_hdr = Some(bytes);
            tables.eh_frame = table.as_ref().map(copy);
            tables.eh_frame_svma = table;
        }
        let build_id = of_kind(libc::PT_NOTE).find_map(|it| build_id_in(&copy(&it.addresses())));
        Some(Self {
            bias,
            build_id: build_id.unwrap_or_default(),
            tables,
        })
    }
}

/// Every linker gives the place of `.eh_frame` as a signed 32-bit distance from that field.
fn start_of_table(index: &[u8], address: u64) -> Option<u64> {
    const VERSION: u8 = 1;
    const RELATIVE_32_BITS: u8 = 0x1b;
    let [VERSION, RELATIVE_32_BITS, _, _, distance @ ..] = index else {
        return None;
    };
    address.checked_add_signed(4 + i64::from(i32::from_ne_bytes(*distance.first_chunk()?)))
}

fn build_id_in(mut notes: &[u8]) -> Option<Vec<u8>> {
    const BUILD_ID: u32 = 3;
    loop {
        let (header, rest) = notes.split_at_checked(12)?;
        let [name_length, length, kind] = bytemuck::pod_read_unaligned::<[u32; 3]>(header);
        let (name, rest) = rest.split_at_checked((name_length as usize).next_multiple_of(4))?;
        if (name, kind) == (b"GNU\0", BUILD_ID) {
            return Some(rest.get(..length as usize)?.into());
        }
        notes = rest.get((length as usize).next_multiple_of(4)..)?;
    }
}
