//! Decodes the kernel's requests that matter here. The layouts are those of `drm.h` and
//! `amdgpu_drm.h`.

use std::ffi::{c_int, c_ulong, c_void};

/// The low 16 bits of a request are its type and its number. The rest, a size and a direction, vary
/// between versions.
const TYPE_AND_NUMBER: c_ulong = 0xffff;
const GEM_CREATE: c_ulong = 0x6440;
const GEM_MMAP: c_ulong = 0xc008_6441;
const COMMAND_SUBMIT: c_ulong = 0x6444;
const INFO: c_ulong = 0x6445;
const GEM_VA: c_ulong = 0x6448;
const SYNC_CREATE: c_ulong = 0x64bf;
const SYNC_IMPORT: c_ulong = 0x64c2;
const SYNC_WAIT: c_ulong = 0x64c3;
const SYNC_RESET: c_ulong = 0x64c4;
const SYNC_SIGNAL: c_ulong = 0x64c5;
const SYNC_TIMELINE_WAIT: c_ulong = 0x64ca;
const SYNC_QUERY: c_ulong = 0x64cb;
const SYNC_TRANSFER: c_ulong = 0x64cc;
const SYNC_TIMELINE_SIGNAL: c_ulong = 0x64cd;

const INFO_TIMESTAMP: u32 = 5;
const VA_MAP: u32 = 1;
const CHUNK_COMMANDS: u32 = 1;
const CHUNK_BINARY_SIGNALS: u32 = 5;
const CHUNK_TIMELINE_SIGNALS: u32 = 9;
const ENGINE_COMPUTE: u32 = 1;
const CREATE_SIGNALLED: u32 = 1;
const IMPORT_SYNC_FILE: u32 = 1;
const WAIT_FOR_ALL: u32 = 1;

/// A synchronization object and a value. One that is no timeline counts from 0 to 1.
pub type Point = (u32, u64);

pub enum Request<'a> {
    ReadClock(&'a mut u64),
    /// It holds the size in bytes.
    CreateBuffer(&'a mut u64),
    MapBuffer(Mapping),
    Unmap {
        address: u64,
    },
    Submit(Job),
    CreateSync {
        handle: &'a mut u32,
        is_signalled: bool,
    },
    /// A signal or a reset by the host.
    Set(Vec<Point>),
    SignalAfterQueuedWork(Point),
    Query {
        handles: &'a [u32],
        values: &'a mut [u64],
    },
    Wait(Wait),
}

/// `drm_amdgpu_gem_va`: where a buffer appears in the GPU's address space.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mapping {
    pub buffer: u32,
    padding: u32,
    operation: u32,
    flags: u32,
    pub address: u64,
    offset: u64,
    pub size: u64,
}

/// One submission.
#[derive(Default)]
pub struct Job {
    /// The address of each stream of commands, and its length in words.
    pub streams: Vec<(u64, u32)>,
    pub signals: Vec<Point>,
}

pub struct Wait {
    pub points: Vec<Point>,
    pub for_all: bool,
    /// On `CLOCK_MONOTONIC`.
    pub deadline_ns: u64,
}

#[repr(C)]
struct Info {
    result: *mut u64,
    size: u32,
    query: u32,
}

#[repr(C)]
struct Submission {
    context_and_buffer_list: [u32; 2],
    count: u32,
    flags: u32,
    chunks: *const *const Chunk,
}

#[repr(C)]
struct Chunk {
    kind: u32,
    words: u32,
    data: *const u32,
}

#[repr(C)]
struct BinaryArray {
    handles: *const u32,
    count: u32,
}

#[repr(C)]
struct TimelineArray {
    handles: *const u32,
    values: *mut u64,
    count: u32,
}

#[repr(C)]
struct BinaryWait {
    handles: *const u32,
    deadline_ns: u64,
    count: u32,
    flags: u32,
}

#[repr(C)]
struct TimelineWait {
    handles: *const u32,
    values: *const u64,
    deadline_ns: u64,
    count: u32,
    flags: u32,
}

#[repr(C)]
struct Transfer {
    source: u32,
    destination: u32,
    source_value: u64,
    destination_value: u64,
}

impl Request<'_> {
    /// Returns `None` for a request that is the shim's alone.
    ///
    /// # Safety
    /// `argument` points to the kernel's structure for `request`, which lasts as long as the
    /// result.
    pub unsafe fn decode(request: c_ulong, argument: *mut c_void) -> Option<Self> {
        // SAFETY: each arm casts the argument to the start of its own request's structure, and
        // reads arrays by the counts beside them.
        unsafe {
            Some(match request & TYPE_AND_NUMBER {
                INFO => {
                    let info = &*argument.cast::<Info>();
                    (info.query == INFO_TIMESTAMP).then(|| Self::ReadClock(&mut *info.result))?
                }
                GEM_CREATE => Self::CreateBuffer(&mut *argument.cast()),
                GEM_VA => match *argument.cast::<Mapping>() {
                    mapping @ Mapping {
                        operation: VA_MAP,
                        buffer: 1..,
                        ..
                    } => Self::MapBuffer(mapping),
                    Mapping { address, .. } => Self::Unmap { address },
                },
                COMMAND_SUBMIT => Self::Submit(decode_job(&*argument.cast())),
                SYNC_CREATE => {
                    let [handle, flags] = &mut *argument.cast::<[u32; 2]>();
                    Self::CreateSync {
                        handle,
                        is_signalled: *flags & CREATE_SIGNALLED != 0,
                    }
                }
                SYNC_IMPORT => {
                    let [handle, flags] = *argument.cast::<[u32; 2]>();
                    (flags & IMPORT_SYNC_FILE != 0)
                        .then_some(Self::SignalAfterQueuedWork((handle, 1)))?
                }
                SYNC_TRANSFER => {
                    let transfer = &*argument.cast::<Transfer>();
                    Self::SignalAfterQueuedWork((
                        transfer.destination,
                        transfer.destination_value.max(1),
                    ))
                }
                number @ (SYNC_RESET | SYNC_SIGNAL) => {
                    let list = &*argument.cast::<BinaryArray>();
                    Self::Set(binary_points(
                        array(list.handles, list.count),
                        u64::from(number == SYNC_SIGNAL),
                    ))
                }
                SYNC_TIMELINE_SIGNAL => {
                    let list = &*argument.cast::<TimelineArray>();
                    Self::Set(timeline_points(
                        array(list.handles, list.count),
                        array(list.values, list.count),
                    ))
                }
                SYNC_QUERY => {
                    let list = &*argument.cast::<TimelineArray>();
                    let values = std::slice::from_raw_parts_mut(list.values, list.count as usize);
                    Self::Query {
                        handles: array(list.handles, list.count),
                        values,
                    }
                }
                SYNC_WAIT => {
                    let BinaryWait {
                        handles,
                        deadline_ns,
                        count,
                        flags,
                    } = argument.cast::<BinaryWait>().read();
                    let points = binary_points(array(handles, count), 1);
                    Self::Wait(Wait {
                        points,
                        for_all: flags & WAIT_FOR_ALL != 0,
                        deadline_ns,
                    })
                }
                SYNC_TIMELINE_WAIT => {
                    let wait = &*argument.cast::<TimelineWait>();
                    let points = timeline_points(
                        array(wait.handles, wait.count),
                        array(wait.values, wait.count),
                    );
                    Self::Wait(Wait {
                        points,
                        for_all: wait.flags & WAIT_FOR_ALL != 0,
                        deadline_ns: wait.deadline_ns,
                    })
                }
                _ => return None,
            })
        }
    }
}

/// # Safety
/// The submission's chunks are valid, and each has as many words as it says.
unsafe fn decode_job(submission: &Submission) -> Job {
    let joined = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let mut job = Job::default();
    // SAFETY: the caller vouches for the array of chunks.
    for &chunk in unsafe { array(submission.chunks, submission.count) } {
        // SAFETY: the caller vouches for each chunk and its words.
        let (kind, words) = unsafe { ((*chunk).kind, array((*chunk).data, (*chunk).words)) };
        match (kind, words) {
            // The engines after these two, for transfers and video, have packets of other formats.
            (CHUNK_COMMANDS, &[_, _, low, high, bytes, ..=ENGINE_COMPUTE, ..]) => {
                job.streams.push((joined(low, high), bytes / 4));
            }
            (CHUNK_BINARY_SIGNALS, handles) => job.signals.extend(binary_points(handles, 1)),
            (CHUNK_TIMELINE_SIGNALS, _) => {
                let signals = words
                    .chunks_exact(4)
                    .map(|signal| (signal[0], joined(signal[2], signal[3]).max(1)));
                job.signals.extend(signals);
            }
            _ => {}
        }
    }
    job
}

fn binary_points(handles: &[u32], value: u64) -> Vec<Point> {
    handles.iter().map(|&handle| (handle, value)).collect()
}

/// The kernel's calls for timelines serve the other kind too, with a value of 0.
fn timeline_points(handles: &[u32], values: &[u64]) -> Vec<Point> {
    handles
        .iter()
        .zip(values)
        .map(|(&handle, &value)| (handle, value.max(1)))
        .collect()
}

/// # Safety
/// Unless `count` is 0, `first` points to that many values.
unsafe fn array<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        // SAFETY: the array is not empty here, so the caller knows that it has `count` values.
        unsafe { std::slice::from_raw_parts(first, count as usize) }
    }
}

/// Asks the shim at which offset of its file a buffer can be mapped.
pub fn file_offset(file: c_int, buffer: u32) -> Option<u64> {
    let mut handle_then_offset = u64::from(buffer);
    // SAFETY: this request takes eight bytes, which hold the handle before it and the offset after
    // it.
    let result = unsafe { crate::SHIM(file, GEM_MMAP, (&raw mut handle_then_offset).cast()) };
    (result == 0).then_some(handle_then_offset)
}
