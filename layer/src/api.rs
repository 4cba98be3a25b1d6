//! The functions that a program can look up for its own numbers. `tickline-control` has their documentation.
//!
//! They take any handle and never follow it, so that the Rust wrapper can be safe.

use crate::device::Device;
use crate::fault;
use crate::loader::dispatch::untyped;
use crate::process::Process;
use ash::vk;
use tickline_control::api::{self, CaptureStatus, Frame};
use tickline_control::socket::{Request, Status};

pub fn function(device: &Device, name: &str) -> vk::PFN_vkVoidFunction {
    let functions = [
        (api::GET_NEWEST_FRAME, get_newest_frame as api::GetNewestFrame as *const ()),
        (api::GET_CAPTURE_STATUS, get_capture_status as api::GetCaptureStatus as _),
        (api::START_CAPTURE, start_capture as api::Steer as _),
        (api::STOP_CAPTURE, stop_capture as api::Steer as _),
    ];
    let (found, function) = functions.into_iter().find(|(known, _)| known.to_bytes() == name.as_bytes())?;
    if [api::GET_NEWEST_FRAME, api::START_CAPTURE].contains(&found) {
        device.session.outlook.note_program_steers();
    }
    if found == api::GET_NEWEST_FRAME {
        device.newest_frame.get_or_init(Default::default);
    }
    untyped(function)
}

fn steer(request: Request) -> Option<Status> {
    fault::contain(|| Some(Process::current().existing_session()?.steer(request))).flatten()
}

unsafe extern "system" fn get_newest_frame(device: vk::Device, out: *mut Frame) -> vk::Bool32 {
    let newest = fault::contain(|| *Process::current().existing_session()?.device(device)?.newest_frame.get()?.lock());
    // SAFETY: the caller gives a valid place for the result.
    newest.flatten().map(|frame| unsafe { out.write(frame) }).is_some().into()
}

unsafe extern "system" fn get_capture_status(_: vk::Device, out: *mut CaptureStatus) {
    let status =
        steer(Request::Status).map(|Status { frames, bytes, state, .. }| CaptureStatus { frames, bytes, state });
    // SAFETY: the caller gives a valid place for the result.
    unsafe { out.write(status.unwrap_or_default()) };
}

extern "system" fn start_capture(_: vk::Device) {
    steer(Request::Start);
}

extern "system" fn stop_capture(_: vk::Device) {
    steer(Request::Stop);
}
