//! The GPU's address space: a second mapping of each of the driver's buffers.

use crate::kernel::{self, Mapping};

use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard};

/// Packets carry this many bits of an address.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

static MEMORY: Mutex<Memory> = Mutex::new(Memory(Vec::new()));

/// The buffers, in the order of their addresses on the GPU. None is unmapped while this is borrowed.
pub struct Memory(Vec<Buffer>);

struct Buffer {
    address: u64,
    host_address: usize,
    size: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `map` made this mapping, and whoever removes a buffer holds the lock that all its
        // users hold.
        unsafe {
            libc::munmap(
                std::ptr::with_exposed_provenance_mut(self.host_address),
                self.size,
            )
        };
    }
}

pub fn lock() -> MutexGuard<'static, Memory> {
    MEMORY
        .lock()
        .expect("no thread panics with the memory locked")
}

pub fn map(file: c_int, mapping: &Mapping) {
    let Some(offset) = kernel::file_offset(file, mapping.buffer) else {
        return;
    };
    let size = mapping.size as usize;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a mapping at an address that the kernel chooses replaces nothing.
    let start = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            size,
            access,
            libc::MAP_SHARED,
            file,
            offset as i64,
        )
    };
    if start != libc::MAP_FAILED {
        let address = mapping.address & ADDRESS_MASK;
        unmap(address);
        let buffers = &mut lock().0;
        let position = buffers.partition_point(|it| it.address < address);
        buffers.insert(
            position,
            Buffer {
                address,
                host_address: start.expose_provenance(),
                size,
            },
        );
    }
}

pub fn unmap(address: u64) {
    lock().0.retain(|it| it.address != address & ADDRESS_MASK);
}

impl Memory {
    /// Returns `None` unless all of the words lie in one buffer.
    fn find(&self, address: u64, words: usize) -> Option<*mut u32> {
        let address = address & ADDRESS_MASK & !3;
        let buffer = self.0[..self.0.partition_point(|it| it.address <= address)].last()?;
        let offset = (address - buffer.address) as usize;
        (offset + 4 * words <= buffer.size)
            .then(|| std::ptr::with_exposed_provenance_mut(buffer.host_address + offset))
    }

    /// The words of a stream of commands, or none if they are not mapped.
    pub fn stream(&self, address: u64, words: u32) -> &[u32] {
        // SAFETY: `find` checked the range, and the driver does not change commands that are
        // pending.
        self.find(address, words as usize)
            .map_or(&[], |first| unsafe {
                std::slice::from_raw_parts(first, words as usize)
            })
    }

    #[inline(always)]
    pub fn write(&self, address: u64, words: &[u32]) {
        if let Some(first) = self.find(address, words.len()) {
            // SAFETY: `find` checked the range, and the copy allows for overlap.
            unsafe { first.copy_from(words.as_ptr(), words.len()) };
        }
    }
}
