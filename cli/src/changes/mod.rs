//! What `try` and `--replace` share: finding the pipeline that the user means, and making a module of the user's file.

mod pipeline_id;
pub mod replacements;
mod shader_file;

pub use pipeline_id::pipeline_id;
pub use shader_file::module_file;
