//! Has the kernel sample one running thread, through `perf_event_open`.

use perf_event_open_sys::{bindings as perf, perf_event_open};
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

const SAMPLED_REGISTERS: u64 =
    1 << perf::PERF_REG_X86_BP | 1 << perf::PERF_REG_X86_SP | 1 << perf::PERF_REG_X86_IP;

/// Where a thread was, and the top of its stack then.
pub struct Sample<'a> {
    pub instruction_pointer: u64,
    pub stack_pointer: u64,
    pub frame_pointer: Option<u64>,
    pub stack: &'a [u8],
}

pub struct StackSampler {
    /// This is a page of bookkeeping, and then the ring.
    mapping: NonNull<u8>,
    _event: OwnedFd,
}

impl StackSampler {
    /// The error completes the sentence "Running threads were not sampled, because…".
    pub fn open(thread: u32) -> Result<Option<Self>, String> {
        let mut attributes = perf::perf_event_attr {
            type_: perf::PERF_TYPE_SOFTWARE,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: perf::PERF_COUNT_SW_TASK_CLOCK.into(),
            sample_type: (perf::PERF_SAMPLE_REGS_USER | perf::PERF_SAMPLE_STACK_USER).into(),
            sample_regs_user: SAMPLED_REGISTERS,
            sample_stack_user: STACK_BYTES,
            ..Default::default()
        };
        attributes.__bindgen_anon_1.sample_period = SAMPLE_PERIOD_NS;
        // Sampling the kernel would need privilege.
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        const ANY_CORE: i32 = -1;
        const NO_GROUP: i32 = -1;
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are live, and state their own size.
        let descriptor =
            unsafe { perf_event_open(&mut attributes, thread as i32, ANY_CORE, NO_GROUP, flags) };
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
        let event = unsafe { OwnedFd::from_raw_fd(descriptor) };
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

    /// Visits the samples since the last time, and returns how many more the ring had no room for.
    /// The kernel tells of those with the next sample that fits. `record` is only a buffer.
    pub fn drain(&mut self, record: &mut Vec<u8>, mut visit: impl FnMut(Sample<'_>)) -> u64 {
        const HEADER_BYTES: usize = size_of::<perf::perf_event_header>();
        let page = self.mapping.cast::<perf::perf_event_mmap_page>().as_ptr();
        // SAFETY: both words lie aligned in the first page, which is mapped while `self` lives, and
        // the kernel accesses them atomically.
        let [head, tail] = unsafe {
            [&raw mut (*page).data_head, &raw mut (*page).data_tail]
                .map(|it| AtomicU64::from_ptr(it))
        };
        let mut at = tail.load(Ordering::Relaxed);
        let end = head.load(Ordering::Acquire);
        let mut lost = 0;
        while at < end {
            self.copy(at, HEADER_BYTES, record);
            // SAFETY: the buffer has a header's length, and any bytes are a valid header.
            let header = unsafe {
                record
                    .as_ptr()
                    .cast::<perf::perf_event_header>()
                    .read_unaligned()
            };
            let length = usize::from(header.size);
            if length < HEADER_BYTES || length as u64 > end - at {
                break;
            }
            self.copy(at + HEADER_BYTES as u64, length - HEADER_BYTES, record);
            match header.type_ {
                perf::PERF_RECORD_SAMPLE => parse_sample(record).into_iter().for_each(&mut visit),
                perf::PERF_RECORD_LOST => lost += parse_lost(record).unwrap_or(0),
                _ => {}
            }
            at += length as u64;
        }
        tail.store(end, Ordering::Release);
        lost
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

impl Drop for StackSampler {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing refers to it any more.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), PAGE_BYTES + RING_BYTES) };
    }
}

/// The registers come in the order of their bits. The stack has its room before it, and its real
/// length after it.
fn parse_sample(record: &[u8]) -> Option<Sample<'_>> {
    let (words, rest) = record.split_at_checked(size_of::<[u64; 5]>())?;
    let [abi, bp, sp, ip, room] = bytemuck::pod_read_unaligned::<[u64; 5]>(words);
    let (stack, length) = rest.split_at_checked(room as usize)?;
    let length = u64::from_ne_bytes(*length.first_chunk()?);
    (abi == u64::from(perf::PERF_SAMPLE_REGS_ABI_64)).then_some(Sample {
        instruction_pointer: ip,
        stack_pointer: sp,
        frame_pointer: Some(bp),
        stack: stack.get(..length as usize)?,
    })
}

/// The count follows the event's id.
fn parse_lost(record: &[u8]) -> Option<u64> {
    Some(bytemuck::pod_read_unaligned(record.get(8..16)?))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::linux::{read_clock, thread_id};

    fn run_for_periods(count: u64) {
        let own_time_ns = || read_clock(libc::CLOCK_THREAD_CPUTIME_ID);
        let until_ns = own_time_ns() + count * SAMPLE_PERIOD_NS;
        while own_time_ns() < until_ns {
            // A sample that falls into the kernel is not taken, so this seldom goes there.
            (0..100_000).for_each(|round| _ = std::hint::black_box(round));
        }
    }

    /// Where the system allows no sampling, the end-to-end tests check that it really does not.
    #[test]
    fn samples_that_overflow_the_ring_are_counted() {
        let Ok(Some(mut sampler)) = StackSampler::open(thread_id()) else {
            return;
        };
        let mut kept = 0;
        run_for_periods(40);
        let mut lost = sampler.drain(&mut Vec::new(), |_| kept += 1);
        assert_eq!(kept, 7);
        run_for_periods(5);
        lost += sampler.drain(&mut Vec::new(), |_| kept += 1);
        // The host of a virtual machine may take the core away, which only one of the clocks counts.
        assert!(kept + lost >= 30, "{kept} kept and {lost} lost");
    }
}
