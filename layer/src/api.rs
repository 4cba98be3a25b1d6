//! The functions that a program can look up for its own numbers. `tickline-control` has their
//! documentation.
//!
//! They take any handle and never follow it, so that the Rust wrapper can be safe.

use crate::device::Device;
use crate::session::Session;
use crate::{fault, raw};
use ash::vk;
use std::any::Any;
use tickline_capture::model::TriggerCause;
use tickline_control::api::{self, CaptureStatus, Frame};
use tickline_control::socket::{Request, Status};

pub fn function(device: &Device, name: &str) -> vk::PFN_vkVoidFunction {
    let functions = [
        (
            api::GET_NEWEST_FRAME,
            get_newest_frame as api::GetNewestFrame as *const (),
        ),
        (
            api::GET_CAPTURE_STATUS,
            get_capture_status as api::GetCaptureStatus as _,
        ),
        (api::START_CAPTURE, start_capture as api::Steer as _),
        (api::STOP_CAPTURE, stop_capture as api::Steer as _),
        (api::SAVE_RING, save_ring as api::Steer as _),
    ];
    let (found, function) = functions
        .into_iter()
        .find(|(known, _)| known.to_bytes() == name.as_bytes())?;
    if [api::GET_NEWEST_FRAME, api::START_CAPTURE].contains(&found) {
        device.session.demand.note_program_steers();
    }
    if found == api::GET_NEWEST_FRAME {
        device.queues.start_metering();
    }
    // SAFETY: each was cast above from the type that the API's header gives its name.
    unsafe { raw::untyped(function) }
}

fn steer(request: Request) -> Option<Status> {
    fault::contain(|| Some(Session::existing()?.steer(request))).flatten()
}

fn newest_frame(handle: vk::Device) -> Option<Frame> {
    let sources = Session::existing()?.sources();
    let mut devices = sources
        .iter()
        .filter_map(|source| (&**source as &dyn Any).downcast_ref::<Device>());
    devices
        .find(|device| device.calls.device() == handle)?
        .collector
        .newest_frame()
}

unsafe extern "system" fn get_newest_frame(device: vk::Device, out: *mut Frame) -> vk::Bool32 {
    let Some(frame) = fault::contain(|| newest_frame(device)).flatten() else {
        return vk::FALSE;
    };
    // SAFETY: the API's header asks the caller for a valid place for the result.
    unsafe { out.write(frame) };
    vk::TRUE
}

unsafe extern "system" fn get_capture_status(_: vk::Device, out: *mut CaptureStatus) {
    let status = steer(Request::Status).map(
        |Status {
             frames,
             bytes,
             state,
             ..
         }| CaptureStatus {
            frames,
            bytes,
            state,
        },
    );
    // SAFETY: the caller gives a valid place for the result.
    unsafe { out.write(status.unwrap_or_default()) };
}

extern "system" fn start_capture(_: vk::Device) {
    steer(Request::Start);
}

extern "system" fn stop_capture(_: vk::Device) {
    steer(Request::Stop);
}

extern "system" fn save_ring(_: vk::Device) {
    if let Some(session) = Session::existing() {
        fault::contain(|| session.save_ring(TriggerCause::Program));
    }
}
