//! The numbers of the system calls that tell why a thread is blocked. Architectures differ in which
//! of the older calls they still have.

use libc::*;

pub const FUTEX: &[c_long] = &[
    SYS_futex,
    // This is `futex_time64`.
    #[cfg(target_arch = "x86")]
    422,
];

pub const SLEEP: &[c_long] = &[
    SYS_nanosleep,
    SYS_clock_nanosleep,
    // This is `clock_nanosleep_time64`.
    #[cfg(target_arch = "x86")]
    407,
];

/// These are sleeps if their first argument, the number of descriptors, is 0.
pub const SELECT: &[c_long] = &[
    SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    SYS_select,
];

/// These are sleeps if their second argument is 0.
pub const POLL: &[c_long] = &[
    SYS_ppoll,
    #[cfg(not(target_arch = "aarch64"))]
    SYS_poll,
];

/// Their first argument is a descriptor.
pub const READ_OR_WRITE: &[c_long] = &[
    SYS_read,
    SYS_readv,
    SYS_pread64,
    SYS_preadv,
    SYS_preadv2,
    SYS_write,
    SYS_writev,
    SYS_pwrite64,
    SYS_pwritev,
    SYS_pwritev2,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_sendto,
    SYS_sendmsg,
];

pub const ON_FILES: &[c_long] = &[
    SYS_openat,
    SYS_statx,
    SYS_getdents64,
    SYS_fsync,
    SYS_fdatasync,
    SYS_sync,
    SYS_syncfs,
    SYS_msync,
    SYS_fallocate,
    SYS_ftruncate,
    SYS_unlinkat,
    SYS_renameat2,
    SYS_mkdirat,
    SYS_io_getevents,
    SYS_copy_file_range,
    #[cfg(target_pointer_width = "64")]
    SYS_newfstatat,
    #[cfg(not(target_arch = "aarch64"))]
    SYS_rename,
    #[cfg(not(target_arch = "aarch64"))]
    SYS_unlink,
    #[cfg(not(target_arch = "aarch64"))]
    SYS_access,
];

pub const LOCK_FILE: &[c_long] = &[SYS_flock, SYS_fcntl];

/// These are `futex_waitv`, in which Proton waits, and `futex_wait`. Their numbers are the same
/// everywhere.
pub const FUTEX_2: &[c_long] = &[449, 455];
