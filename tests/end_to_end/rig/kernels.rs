//! Builds `validation/programs/kernels.c`, and shaders for it.

use super::{Bench, source};
use std::fs;

impl Bench {
    /// It leaves `./kernels` in the test's folder.
    pub fn build_kernels_program(&self) {
        let program = source("validation/programs/kernels.c");
        let flags = "-Wall -Wextra -Werror -o kernels -lvulkan -ldl";
        self.run(&format!("gcc {} {flags}", program.display()))
            .succeeded();
    }

    /// Writes `NAME.spv` and returns its bytes. Its source is a copy at `secret-folder/NAME.comp`.
    pub fn compile_kernel(&self, name: &str, values: u32, flags: &str) -> Vec<u8> {
        let copy = self.path(&format!("secret-folder/{name}.comp"));
        fs::create_dir_all(self.path("secret-folder")).unwrap();
        fs::copy(source("validation/programs/kernels.comp"), &copy).unwrap();
        let copy = copy.display();
        self.run(&format!(
            "glslangValidator -V -DVALUES={values} {flags} -o {name}.spv {copy}"
        ))
        .succeeded();
        fs::read(self.path(&format!("{name}.spv"))).unwrap()
    }

    /// Writes `libshaders.so`, which has only dynamic symbols, with an array for each kernel.
    pub fn build_shader_library(&self, kernels: &[(&str, u32)]) {
        let array = |&(name, values): &(&str, u32)| {
            let code = self.compile_kernel(name, values, "-g0");
            let bytes = Vec::from_iter(code.iter().map(u8::to_string)).join(",");
            format!(
                "_Alignas(4) const unsigned char {name}[] = {{{bytes}}};\nconst unsigned {name}_bytes = {};\n",
                code.len()
            )
        };
        self.write("shaders.c", String::from_iter(kernels.iter().map(array)));
        self.run("gcc -shared -fPIC -s -o libshaders.so shaders.c")
            .succeeded();
    }
}
