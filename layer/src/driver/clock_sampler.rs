//! Reads the device's clock and the host's together.

use super::{Adapter, Calls};
use crate::platform;
use ash::vk;
use tickline_capture::clock::Sample;

/// A try can be spoilt by a preemption. Trying until one is good enough has frozen other profilers.
const TRIES: usize = 3;

/// Takes the samples by which the reader puts a device's ticks on the CPU's clock.
pub struct ClockSampler {
    device: vk::Device,
    get: vk::PFN_vkGetCalibratedTimestampsKHR,
    /// Without one, the layer reads the host's clock around the call.
    host_domain: Option<vk::TimeDomainKHR>,
}

impl ClockSampler {
    pub fn new(adapter: &Adapter<'_>, calls: &Calls) -> Option<Self> {
        let get = calls.get_calibrated_timestamps?;
        let domains = &adapter.time_domains;
        let host_domain = platform::HOST_TIME_DOMAINS
            .into_iter()
            .find(|domain| domains.contains(domain));
        let has_timestamps = adapter
            .families
            .iter()
            .any(|family| family.timestamp_valid_bits > 0);
        (has_timestamps && domains.contains(&vk::TimeDomainKHR::DEVICE)).then_some(Self {
            device: calls.device(),
            get,
            host_domain,
        })
    }

    /// # Safety
    /// The device has not been destroyed.
    pub unsafe fn sample(&self) -> Option<Sample> {
        let domains = [
            vk::TimeDomainKHR::DEVICE,
            self.host_domain.unwrap_or_default(),
        ];
        let infos =
            domains.map(|domain| vk::CalibratedTimestampInfoKHR::default().time_domain(domain));
        let count = 1 + u32::from(self.host_domain.is_some());
        let try_once = |_| {
            let mut readings = [0; 2];
            let mut deviation_ns = 0;
            let before_ns = platform::now_ns();
            // SAFETY: the domains are distinct and supported, and both arrays hold `count`
            // elements.
            unsafe {
                (self.get)(
                    self.device,
                    count,
                    infos.as_ptr(),
                    readings.as_mut_ptr(),
                    &mut deviation_ns,
                )
            }
            .result()
            .ok()?;
            let after_ns = platform::now_ns();
            let (host_ns, conversion_ns) = match self.host_domain {
                Some(domain) => platform::to_capture_clock(domain, readings[1]),
                None => (
                    before_ns.midpoint(after_ns),
                    (after_ns - before_ns).div_ceil(2),
                ),
            };
            // Both were read during the call, whatever the driver claims.
            let host_ns = host_ns.clamp(before_ns, after_ns);
            let deviation_ns = deviation_ns
                .saturating_add(conversion_ns)
                .min(after_ns - before_ns);
            Some(Sample {
                tick: readings[0],
                host_ns,
                deviation_ns: deviation_ns.try_into().ok()?,
            })
        };
        (0..TRIES)
            .filter_map(try_once)
            .min_by_key(|sample| sample.deviation_ns)
    }
}
