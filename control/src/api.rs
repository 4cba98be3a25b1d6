//! For programs that want their own numbers. `include/tickline.h` is the same for C.
//!
//! No function here waits for the GPU or the disk, and any thread may call them.

pub use crate::socket::State;

use ash::vk;
use std::ffi::CStr;

pub const GET_NEWEST_FRAME: &CStr = c"vkGetNewestFrameTICKLINE";
pub const GET_CAPTURE_STATUS: &CStr = c"vkGetCaptureStatusTICKLINE";
pub const START_CAPTURE: &CStr = c"vkStartCaptureTICKLINE";
pub const STOP_CAPTURE: &CStr = c"vkStopCaptureTICKLINE";
pub const SAVE_RING: &CStr = c"vkSaveRingTICKLINE";

pub type GetNewestFrame = unsafe extern "system" fn(vk::Device, *mut Frame) -> vk::Bool32;
pub type GetCaptureStatus = unsafe extern "system" fn(vk::Device, *mut CaptureStatus);
pub type Steer = unsafe extern "system" fn(vk::Device);

/// A frame whose work on this device has all finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    pub index: u64,
    /// The time for which its command buffers ran, summed over the device's queues.
    pub gpu_ns: u64,
    /// 0 if it had no render pass.
    pub longest_pass_ns: u64,
    /// The pass's debug name, or else the label around it: UTF-8, padded with at least one zero.
    pub longest_pass_name: [u8; 64],
}

impl Frame {
    pub const EMPTY: Self = Self {
        index: 0,
        gpu_ns: 0,
        longest_pass_ns: 0,
        longest_pass_name: [0; 64],
    };

    pub fn longest_pass_name(&self) -> &str {
        CStr::from_bytes_until_nul(&self.longest_pass_name)
            .ok()
            .and_then(|name| name.to_str().ok())
            .unwrap_or_default()
    }
}

/// Of the process's latest capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct CaptureStatus {
    pub frames: u64,
    pub bytes: u64,
    pub state: State,
}

/// The layer, as seen from one device. `examples/own_numbers.rs` uses it.
#[derive(Clone, Copy)]
pub struct Tickline {
    device: vk::Device,
    get_newest_frame: GetNewestFrame,
    get_capture_status: GetCaptureStatus,
    start_capture: Steer,
    stop_capture: Steer,
    /// An earlier layer lacks this.
    save_ring: Option<Steer>,
}

/// The layer compares the handle with those of its live devices and never follows it, so these
/// calls stay sound even after the device is gone. Its library is never unloaded.
impl Tickline {
    /// `None` without the layer. From here on, the device's frames are measured whether or not a
    /// capture is running.
    ///
    /// # Safety
    /// `device` is live, and was made from `instance`.
    pub unsafe fn load(instance: &ash::Instance, device: vk::Device) -> Option<Self> {
        type Untyped = unsafe extern "system" fn();
        // SAFETY: the caller passes a live device of this instance
        // (VUID-vkGetDeviceProcAddr-device-parameter), and the layer gives each name the type that
        // it gets here.
        unsafe {
            let find = |name: &CStr| instance.get_device_proc_addr(device, name.as_ptr());
            Some(Self {
                device,
                get_newest_frame: std::mem::transmute::<Untyped, GetNewestFrame>(find(
                    GET_NEWEST_FRAME,
                )?),
                get_capture_status: std::mem::transmute::<Untyped, GetCaptureStatus>(find(
                    GET_CAPTURE_STATUS,
                )?),
                start_capture: std::mem::transmute::<Untyped, Steer>(find(START_CAPTURE)?),
                stop_capture: std::mem::transmute::<Untyped, Steer>(find(STOP_CAPTURE)?),
                save_ring: find(SAVE_RING).map(|it| std::mem::transmute::<Untyped, Steer>(it)),
            })
        }
    }

    /// `None` until a frame has finished.
    pub fn newest_frame(&self) -> Option<Frame> {
        let mut frame = Frame::EMPTY;
        // SAFETY: see above, and `frame` is a valid place for the result.
        (unsafe { (self.get_newest_frame)(self.device, &mut frame) } == vk::TRUE).then_some(frame)
    }

    pub fn status(&self) -> CaptureStatus {
        let mut status = CaptureStatus::default();
        // SAFETY: see above, and `status` is a valid place for the result.
        unsafe { (self.get_capture_status)(self.device, &mut status) };
        status
    }

    /// Starts a capture in a new file, with the next whole frame. Does nothing if one is running.
    pub fn start(&self) {
        // SAFETY: see above.
        unsafe { (self.start_capture)(self.device) }
    }

    /// The file is finished once the state is [`State::Stopped`].
    pub fn stop(&self) {
        // SAFETY: see above.
        unsafe { (self.stop_capture)(self.device) }
    }

    /// With `--ring`, writes it to a file, which goes on for `--after`. Otherwise it does nothing.
    pub fn save_ring(&self) {
        if let Some(save_ring) = self.save_ring {
            // SAFETY: see above.
            unsafe { save_ring(self.device) }
        }
    }
}
