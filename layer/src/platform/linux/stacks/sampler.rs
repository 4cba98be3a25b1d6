//! Has the kernel sample one running thread, through `perf_event_open`.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

/// This is of the thread's own time on a core.
pub const SAMPLE_PERIOD_NS: u64 = 5_000_000;
const STACK_BYTES: u32 = 16 << 10;
const PAGE_BYTES: usize = 4096;
/// The ring counts as locked memory, of which a user has little. It holds seven samples.
const RING_BYTES: usize = 128 << 10;

/// This is the start of the kernel's `perf_event_attr`, up to the fields that are used.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 4],
    sample_regs_user: u64,
    sample_stack_user: u32,
    clock: i32,
}

const TYPE_SOFTWARE: u32 = 1;
const COUNT_TASK_CLOCK: u64 = 1;
const SAMPLE_REGS_AND_STACK: u64 = 1 << 12 | 1 << 13;
/// Sampling the kernel would need privilege.
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
const REGISTERS_BP_SP_IP: u64 = 1 << 6 | 1 << 7 | 1 << 8;
const FLAG_CLOSE_ON_EXEC: libc::c_ulong = 8;
const RECORD_SAMPLE: u32 = 9;
const ABI_64: u64 = 2;
/// These are the offsets of `data_head` and `data_tail` in the page before the ring.
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;

/// Where a thread was, and the top of its stack then.
pub struct Sample<'a> {
    pub instruction_pointer: u64,
    pub stack_pointer: u64,
    pub frame_pointer: Option<u64>,
    pub stack: &'a [u8],
}

pub struct Sampler {
    /// This is a page of bookkeeping, and then the ring.
    mapping: NonNull<u8>,
    _event: OwnedFd,
}

impl Sampler {
    /// The error completes the sentence "Running threads were not sampled, because…".
    pub fn open(thread: u32) -> Result<Option<Self>, String> {
        let attributes = Attributes {
            kind: TYPE_SOFTWARE,
            size: size_of::<Attributes>() as u32,
            config: COUNT_TASK_CLOCK,
            sample_period: SAMPLE_PERIOD_NS,
            sample_type: SAMPLE_REGS_AND_STACK,
            flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
            sample_regs_user: REGISTERS_BP_SP_IP,
            sample_stack_user: STACK_BYTES,
            ..Attributes::default()
        };
        let (any_core, no_group) = (-1, -1);
        // SAFETY: the attributes are live, and state their own size.
        let descriptor = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                thread,
                any_core,
                no_group,
                FLAG_CLOSE_ON_EXEC,
            )
        };
        if descriptor < 0 {
            let error = io::Error::last_os_error();
            let has_ended = error.raw_os_error() == Some(libc::ESRCH);
            return if has_ended {
                Ok(None)
            } else {
                Err(refusal(&error))
            };
        }
        // SAFETY: the call has just returned this descriptor, and nothing else has it.
        let event = unsafe { OwnedFd::from_raw_fd(descriptor as i32) };
        // SAFETY: the kernel chooses the address, so no memory of the program's is replaced.
        let mapping = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                PAGE_BYTES + RING_BYTES,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED,
                event.as_raw_fd(),
                0,
            )
        };
        let mapping = NonNull::new(mapping.cast()).filter(|_| mapping != libc::MAP_FAILED);
        let mapping = mapping.ok_or("no more memory may be locked for their samples. `ulimit -l unlimited` or a higher kernel.perf_event_mlock_kb allows it")?;
        Ok(Some(Self {
            mapping,
            _event: event,
        }))
    }

    /// Visits the samples since the last time. `record` is only a buffer.
    pub fn drain(&mut self, record: &mut Vec<u8>, mut visit: impl FnMut(Sample<'_>)) {
        // SAFETY: both words lie aligned in the first page, which is mapped while `self` lives, and
        // the kernel accesses them atomically.
        let [head, tail] = [HEAD_OFFSET, TAIL_OFFSET]
            .map(|offset| unsafe { AtomicU64::from_ptr(self.mapping.add(offset).cast().as_ptr()) });
        let (mut at, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        while at < end {
            self.copy(at, 8, record);
            let kind = bytemuck::pod_read_unaligned::<u32>(&record[..4]);
            let length = bytemuck::pod_read_unaligned::<u16>(&record[6..8]);
            if length < 8 || u64::from(length) > end - at {
                break;
            }
            self.copy(at + 8, usize::from(length) - 8, record);
            if let Some(sample) = parse(record).filter(|_| kind == RECORD_SAMPLE) {
                visit(sample);
            }
            at += u64::from(length);
        }
        tail.store(end, Ordering::Release);
    }

    /// The bytes must lie between the tail and the head.
    fn copy(&self, at: u64, length: usize, out: &mut Vec<u8>) {
        let start = at as usize % RING_BYTES;
        let before_wrap = length.min(RING_BYTES - start);
        out.clear();
        for (start, length) in [(start, before_wrap), (0, length - before_wrap)] {
            // SAFETY: a record is shorter than the ring, so each part lies inside it. The kernel
            // leaves those bytes alone until the tail has passed them.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.mapping.add(PAGE_BYTES + start).as_ptr(), length)
            });
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing refers to it any more.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), PAGE_BYTES + RING_BYTES) };
    }
}

/// The registers come in the order of their bits. The stack has its room before it, and its real
/// length after it.
fn parse(record: &[u8]) -> Option<Sample<'_>> {
    let (words, rest) = record.split_at_checked(size_of::<[u64; 5]>())?;
    let [abi, bp, sp, ip, room] = bytemuck::pod_read_unaligned::<[u64; 5]>(words);
    let (stack, length) = rest.split_at_checked(room as usize)?;
    let length = u64::from_ne_bytes(*length.first_chunk()?);
    (abi == ABI_64).then_some(Sample {
        instruction_pointer: ip,
        stack_pointer: sp,
        frame_pointer: Some(bp),
        stack: stack.get(..length as usize)?,
    })
}

fn refusal(error: &io::Error) -> String {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    match level
        .ok()
        .and_then(|level| level.trim().parse::<i32>().ok())
    {
        Some(level @ 3..) => format!(
            "kernel.perf_event_paranoid is {level}. `sudo sysctl kernel.perf_event_paranoid=2` allows it"
        ),
        _ => format!(
            "perf_event_open failed: {error}. It needs kernel.perf_event_paranoid at 2 or less, and in a container \
             a seccomp profile that allows it, as with Docker's `--cap-add PERFMON`"
        ),
    }
}
