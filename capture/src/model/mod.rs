//! The things that a capture describes. All times are nanoseconds on the host's monotonic clock.

/// Declares an enum whose numbers are part of the file format and whose names are part of the JSON
/// outputs.
macro_rules! coded_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $code:literal, $key:literal;)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[repr(u8)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $key)] $variant = $code,)* }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            #[inline]
            pub fn from_code(code: u8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            pub fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }
        }
    };
}
pub(crate) use coded_enum;

mod closing;
mod context;
mod counters;
mod counts;
mod detail;
mod driver;
mod formats;
mod gpu_state;
mod host;
mod incidents;
mod memory;
mod named;
mod names;
mod picture;
mod pipeline;
mod reason;
mod settings;
mod shape;
mod state;
mod submission;
mod threads;
mod trial;

pub use closing::*;
pub use context::*;
pub use counters::*;
pub use counts::*;
pub use detail::*;
pub use driver::*;
pub use formats::*;
pub use gpu_state::*;
pub use host::*;
pub use incidents::*;
pub use memory::*;
pub use named::Named;
pub use names::*;
pub use picture::*;
pub use pipeline::*;
pub use reason::*;
pub use settings::*;
pub use shape::*;
pub use state::{Blend, Setting};
pub use submission::*;
pub use threads::*;
pub use trial::{Difference, Elements, Mismatch, TrialResult, Variant};
