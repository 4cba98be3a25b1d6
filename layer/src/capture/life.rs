//! The states that a capture goes through.
//!
//! ```text
//! Empty ── work ──► Recording ── stop ──► Draining ── last lease gone ──► Closing ── written ──►
//! Closed
//!                    │     ▲
//!                 pause   work
//!                    ▼     │
//!                  Pausing ── written ──► Paused
//! ```

/// Why a capture ends, for good or for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// `tickline ctl stop`, F10 or the program asked for it.
    Request,
    Frames,
    Seconds,
    MaxSize,
    LayerFault,
    /// The last device is gone. The program may leave without running exit handlers, or make
    /// another device.
    DeviceDestroyed,
    /// The process is exiting. Its exit handlers may still submit work.
    Exit,
}

impl StopReason {
    /// Whether more work may take the capture up again.
    pub fn only_pauses(self) -> bool {
        matches!(self, Self::DeviceDestroyed | Self::Exit)
    }

    /// This is how a closing record spells it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Frames => "frames",
            Self::Seconds => "seconds",
            Self::MaxSize => "max_size",
            Self::LayerFault => "layer_fault",
            Self::DeviceDestroyed => "device_destroyed",
            Self::Exit => "exit",
        }
    }
}

/// Where a capture is in its life. The diagram above shows how the states follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has had no work, so it has no output yet. A process that submits nothing leaves no file.
    Empty,
    Recording,
    /// Its output is to be made complete with what has arrived so far.
    Pausing(StopReason),
    /// Its output is complete as it stands, and it has no thread. More work takes it up again.
    Paused,
    /// It takes no new frames, and waits for the results of those in flight.
    Draining(StopReason),
    /// Nothing more will arrive, and the rest is being written.
    Closing(StopReason),
    Closed,
}

/// Something that may move a capture to another state.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A submit with command buffers has been admitted, or results have arrived.
    Work,
    Pause(StopReason),
    Stop(StopReason),
    /// The last lease is gone, or nobody can wait for it any longer.
    Drained,
    /// Everything has been written, with a closing record.
    Written,
    OutputFailed,
}

impl State {
    /// An event that means nothing in this state leaves it as it is. So the first reason to stop is
    /// the one that stands.
    pub fn after(self, event: Event) -> Self {
        use State::*;
        match (self, event) {
            (Empty | Pausing(_) | Paused, Event::Work) => Recording,
            (Recording, Event::Pause(reason)) => Pausing(reason),
            (Empty | Paused, Event::Stop(_)) => Closed,
            (Recording | Pausing(_), Event::Stop(reason)) => Draining(reason),
            (Draining(reason), Event::Drained) => Closing(reason),
            (Pausing(_), Event::Written) => Paused,
            (Closing(_), Event::Written) | (_, Event::OutputFailed) => Closed,
            _ => self,
        }
    }

    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Draining(_) | Self::Closing(_) | Self::Closed)
    }

    /// Whether there is output that is not complete.
    pub fn needs_writer(self) -> bool {
        !matches!(self, Self::Empty | Self::Paused | Self::Closed)
    }

    /// This is set where a closing record is due.
    pub fn reason_to_complete(self) -> Option<StopReason> {
        match self {
            Self::Pausing(reason) | Self::Closing(reason) => Some(reason),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Event::*, State::*, StopReason::*, *};

    #[test]
    fn each_history_ends_in_its_state() {
        let histories: [(&[Event], State); 11] = [
            (&[Pause(Exit), Written], Empty),
            (&[Stop(Request), Work], Closed),
            (&[Work, Stop(Frames), Work], Draining(Frames)),
            (
                &[Work, Stop(Frames), Stop(Request), Pause(Exit), Drained],
                Closing(Frames),
            ),
            (&[Work, Stop(Frames), Written], Draining(Frames)),
            (&[Work, Stop(Frames), Drained, Written, Work], Closed),
            (&[Work, Pause(DeviceDestroyed), Written], Paused),
            (&[Work, Pause(DeviceDestroyed), Written, Work], Recording),
            (&[Work, Pause(DeviceDestroyed), Work, Written], Recording),
            (
                &[Work, Pause(DeviceDestroyed), Written, Stop(Request)],
                Closed,
            ),
            (&[Work, OutputFailed, Work], Closed),
        ];
        for (events, expected) in histories {
            assert_eq!(
                events
                    .iter()
                    .fold(Empty, |state, &event| state.after(event)),
                expected,
                "{events:?}"
            );
        }
    }
}
