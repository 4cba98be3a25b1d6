//! Tells why a thread is blocked, from the system call that it is in.

use super::futex::FutexWait;
use super::system_calls as calls;
use tickline_capture::model::ThreadState;

/// A line of `/proc/PID/task/TID/syscall`, for a thread that is not running.
pub struct BlockingCall {
    /// It is `None` outside any call, as in a page fault.
    pub number: Option<libc::c_long>,
    pub arguments: [u64; 6],
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
}

impl BlockingCall {
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let number = words.next()?.parse().ok()?;
        let hexadecimal = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let values: smallvec::SmallVec<[u64; 8]> = words.map(hexadecimal).collect::<Option<_>>()?;
        let (arguments, &[stack_pointer, instruction_pointer]) = values.split_last_chunk()?;
        Some(Self {
            number: (number != -1).then_some(number),
            arguments: arguments.try_into().unwrap_or_default(),
            stack_pointer,
            instruction_pointer,
        })
    }

    fn is(&self, numbers: &[libc::c_long]) -> bool {
        self.number.is_some_and(|number| numbers.contains(&number))
    }

    pub fn futex_wait(&self) -> Option<FutexWait> {
        self.is(calls::FUTEX)
            .then(|| FutexWait::new(self.arguments))
    }

    /// A read or a write is `Pipe` here, whatever its descriptor is, and a futex is `Waiting`.
    pub fn state(&self) -> ThreadState {
        let [first, second, ..] = self.arguments.map(|argument| argument as u32);
        if self.is(calls::SLEEP)
            || self.is(calls::SELECT) && first == 0
            || self.is(calls::POLL) && second == 0
        {
            ThreadState::Sleeping
        } else if self.is(calls::READ_OR_WRITE) {
            ThreadState::Pipe
        } else if self.is(calls::ON_FILES) || self.number.is_none() {
            ThreadState::Disk
        } else if self.is(calls::LOCK_FILE) {
            ThreadState::Lock
        } else if self.is(calls::FUTEX)
            || self.is(calls::FUTEX_2)
            || self.is(&[libc::SYS_ioctl]) && is_ntsync_wait(second)
        {
            ThreadState::Waiting
        } else {
            ThreadState::Events
        }
    }
}

/// Wine's threads wait for each other in `NTSYNC_IOC_WAIT_ANY` and `NTSYNC_IOC_WAIT_ALL`.
fn is_ntsync_wait(request: u32) -> bool {
    matches!(request.to_le_bytes(), [0x82 | 0x83, b'N', ..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use ThreadState::*;

    #[test]
    fn calls_are_told_apart_by_their_arguments() {
        for (number, [first, second], state) in [
            (libc::SYS_futex, [16, 0x189u32], Waiting),
            (455, [16, 0], Waiting),
            (libc::SYS_pselect6, [0, 0], Sleeping),
            (libc::SYS_pselect6, [4, 16], Events),
            (libc::SYS_ppoll, [16, 0], Sleeping),
            (libc::SYS_fsync, [3, 0], Disk),
            (libc::SYS_ioctl, [3, 0xc028_4e82], Waiting),
            (libc::SYS_ioctl, [3, 0xc028_4e83], Waiting),
            // This is `DRM_IOCTL_SYNCOBJ_WAIT`.
            (libc::SYS_ioctl, [3, 0xc020_64c3], Events),
        ] {
            let line = format!("{number} {first:#x} {second:#x} 0x0 0x0 0x0 0x0 0x7ff0 0x400\n");
            let call = BlockingCall::parse(&line).unwrap();
            assert_eq!(call.state(), state, "{line}");
            assert_eq!(
                [call.stack_pointer, call.instruction_pointer],
                [0x7ff0, 0x400]
            );
        }
        let page_fault = BlockingCall::parse("-1 0x7ff0 0x400\n").unwrap();
        assert_eq!(page_fault.state(), Disk);
    }
}
