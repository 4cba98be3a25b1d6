//! The GPU's work in a capture, or in some of its frames.

use super::books::Books;
use super::creations::Creations;
use super::draws::Draws;
use super::naming::Naming;
use super::row_times::RowTimes;

/// Each part is filled by one stage of the summary, so that different cores can fill them at once.
#[derive(Default)]
pub struct Work {
    pub naming: Naming,
    pub creations: Creations,
    pub times: RowTimes,
    pub draws: Draws,
    pub books: Books,
}
