//! Reads the process's memory through the kernel, so that an address which the program has unmapped
//! is an error and not a crash.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub struct OwnMemory(File);

impl OwnMemory {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/thread-self/mem").map(Self)
    }

    pub fn read<T: bytemuck::Pod>(&self, address: u64) -> Option<T> {
        let mut value = T::zeroed();
        let bytes = bytemuck::bytes_of_mut(&mut value);
        self.0.read_exact_at(bytes, address).ok()?;
        Some(value)
    }

    /// Returns fewer bytes if the mapping ends sooner.
    #[cfg(target_arch = "x86_64")]
    pub fn read_up_to(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let length = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(length);
        bytes
    }
}
