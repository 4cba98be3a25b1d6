//! Chooses the frame whose pictures a capture takes.
//!
//! The copies go into a command buffer while it is recorded, but only its submit shows which frame
//! it belongs to. So where a program records a frame ahead, the first try misses some passes, and
//! the next frame is tried.

const MOST_TRIES: u32 = 4;

/// What the command buffers of one submit hold.
#[derive(Clone, Copy, Default)]
pub struct HeldByCall {
    /// They have some pass.
    pub any: bool,
    pub have_pictures: bool,
    /// Some lack pictures, and are of a kind that is recorded again for each frame.
    pub were_recorded_ahead: bool,
    pub has_twins: bool,
}

#[derive(Default)]
pub struct PictureFrame {
    /// Pictures are wanted from this frame on. It is `None` once they have been taken.
    from: Option<u64>,
    tries: u32,
    frames_with_pictures: u32,
    /// What the frame that has not ended yet has had.
    current: HeldByCall,
}

impl PictureFrame {
    pub fn new(from: Option<u64>) -> Self {
        Self {
            from,
            ..Self::default()
        }
    }

    pub fn is_due(&self, frame: u64) -> bool {
        self.from.is_some_and(|from| frame >= from)
    }

    /// Returns whether the capture wants the call's pictures.
    pub fn note_call(&mut self, frame: u64, passes: HeldByCall) -> bool {
        self.current.any |= passes.any;
        self.current.have_pictures |= passes.have_pictures;
        self.current.were_recorded_ahead |= passes.were_recorded_ahead;
        passes.any && self.is_due(frame)
    }

    /// Returns whether to leave the frame out, since pictures were copied in it. A command buffer that
    /// the program keeps submitting copies them for ever, and those frames have to count.
    pub fn end_frame(&mut self, frame: u64) -> bool {
        let ended = std::mem::take(&mut self.current);
        if self.is_due(frame) && ended.any {
            self.tries += 1;
            if !ended.were_recorded_ahead || self.tries == MOST_TRIES {
                self.from = None;
            }
        }
        self.frames_with_pictures = self
            .frames_with_pictures
            .saturating_add(ended.have_pictures.into());
        ended.have_pictures && self.frames_with_pictures <= MOST_TRIES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a frame: `-` has no pass, `p` has pictures, and `a` was recorded ahead.
    /// Returns the frames whose pictures are taken.
    fn taken(from: u64, frames: &str) -> Vec<u64> {
        let mut schedule = PictureFrame::new(Some(from));
        let mut take = |&(frame, letter): &(u64, char)| {
            let passes = HeldByCall {
                any: letter != '-',
                have_pictures: letter == 'p',
                were_recorded_ahead: letter == 'a',
                has_twins: false,
            };
            let is_taken = schedule.note_call(frame, passes);
            assert_eq!(schedule.end_frame(frame), letter == 'p');
            is_taken
        };
        (0..)
            .zip(frames.chars())
            .filter(|it| take(it))
            .map(|it| it.0)
            .collect()
    }

    #[test]
    fn it_ends_with_the_first_frame_that_has_all_its_passes() {
        assert_eq!(taken(1, "appp"), [1]);
        assert_eq!(taken(1, "a--pp"), [3]);
        assert_eq!(taken(2, "aaapp"), [2, 3]);
        assert_eq!(taken(0, "aaaaaaa"), [0, 1, 2, 3]);
    }
}
