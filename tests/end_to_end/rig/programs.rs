//! The command lines of real programs that several modules of tests run.

use super::{Bench, Display, installed, source};

pub const FFMPEG_FILTERS: &str =
    "format=yuv420p,hwupload,gblur_vulkan,scale_vulkan=160:120,hwdownload,format=yuv420p";
/// This needs [`Bench::write_godot_script`].
pub const GODOT_YARD: &str =
    "godot --path project --verbose --rendering-method forward_plus yard.tscn";

/// It prints `HASH` and a hash of its output.
pub fn wgpu_scene() -> String {
    format!(
        "{} {}",
        installed("python/bin/python").display(),
        source("validation/programs/wgpu_scene.py").display()
    )
}

/// It prints `MD5=` and a hash of its output.
pub fn ffmpeg(filters: &str) -> String {
    let device = "-loglevel error -init_hw_device vulkan=vk:0 -filter_hw_device vk";
    format!(
        "{} {device} -f lavfi -i testsrc2=s=320x240:r=10:d=1 -vf {filters} -f md5 -",
        installed("conda/bin/ffmpeg").display()
    )
}

impl Bench {
    /// Returns a command that runs the perceptron with one of IREE's tools.
    pub fn iree(&mut self, tool: &str) -> String {
        let tools = installed("iree/bin");
        let tools = tools.display();
        let model = source("validation/programs/perceptron.mlir");
        self.without_validation()
            .run(&format!(
                "{tools}/iree-compile --iree-hal-target-device=vulkan {} -o model.vmfb",
                model.display()
            ))
            .succeeded();
        format!(
            "{tools}/{tool} --device=vulkan --module=model.vmfb --function=infer \
             --input=1024x512xf32=1 --input=512x512xf32=1 --input=512x32xf32=1"
        )
    }

    /// This lets a program on RADV have a window.
    pub fn present_without_gpu(&mut self) -> Display {
        let display = Display::start(self);
        self.set("LD_LIBRARY_PATH", installed("radv/lib"))
            .set("MESA_VK_WSI_HEADLESS_SWAPCHAIN", "1")
            .set("MESA_VK_WSI_DEBUG", "sw");
        display
    }

    /// It also copies the project to `project`.
    pub fn write_godot_script(&mut self) {
        self.script(
            "godot",
            &installed("godot/launchers/godot").to_string_lossy(),
        );
        let project = source("validation/programs/godot");
        self.without_validation()
            .run(&format!("cp -r {} project", project.display()))
            .succeeded();
    }
}
