//! Compiles a test's own shaders, and has the workload `given_shaders` run them.

use super::{Bench, installed};
use serde_json::Value;

/// Kernels have 64 invocations in a group, and can use the buffers `a`, `b` and `c`. This takes one line,
/// like the version before it, so a kernel's own text starts in line 3.
const KERNEL_DECLARATIONS: &str = "layout(local_size_x = 64) in; layout(binding = 0) buffer A { float a[]; }; \
    layout(binding = 1) buffer B { float b[]; }; layout(binding = 2) buffer C { float c[]; };";

/// Each three vertices cover the whole target, at a depth of constant 0 tenths.
pub const COVER: &str = "#version 450
layout(constant_id = 0) const int DEPTH = 5;
void main() {
    int corner = gl_VertexIndex % 3;
    gl_Position = vec4(corner == 1 ? 3 : -1, corner == 2 ? 3 : -1, float(DEPTH) / 10, 1);
}";

pub fn kernel(text: &str) -> String {
    format!("#version 450\n{KERNEL_DECLARATIONS}\n{text}\n")
}

impl Bench {
    /// Writes the file, whose name ends in its stage, and returns the name of its module.
    pub fn compile_shader(&self, name: &str, source: &str, flags: &str) -> String {
        self.write(name, source);
        let compiler = if self.stack.is_new() {
            installed("conda/bin/glslangValidator")
        } else {
            "glslangValidator".into()
        };
        self.run(&format!(
            "{} -V {flags} -o {name}.spv {name}",
            compiler.display()
        ))
        .succeeded();
        format!("{name}.spv")
    }

    /// Returns the workload that runs that program.
    pub fn given_shaders(&self, program: Value) -> &'static str {
        self.write("program.json", program.to_string());
        "given_shaders program.json"
    }
}
