//! The GPU's work in a capture, or in some of its frames.

use super::books::Books;
use super::creations::Creations;
use super::draws::Draws;
use super::naming::Naming;
use super::row_times::RowTimes;

/// No two stages of the summary fill the same part, so that they can run at the same time.
#[derive(Default)]
pub struct Work {
    pub naming: Naming,
    pub creations: Creations,
    pub times: RowTimes,
    pub draws: Draws,
    pub books: Books,
}
