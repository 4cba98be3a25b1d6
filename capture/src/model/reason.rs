//! Why something has no time or no statistics.

super::coded_enum! {
    /// Why a command was not timed, or not counted.
    Reason {
        Level = 1, "level";
        NoTimestamps = 2, "no_timestamps";
        SimultaneousSecondary = 3, "simultaneous_secondary";
        SimultaneousOnSeveralQueues = 4, "simultaneous_on_several_queues";
        SimultaneousResume = 5, "simultaneous_resume";
        ReusableWithoutTimelines = 6, "reusable_without_timelines";
        TransferOrVideoQueue = 7, "transfer_or_video_queue";
        UnsupportedQueue = 8, "unsupported_queue";
        Protected = 9, "protected";
        DeviceGroup = 10, "device_group";
        ProfilingLock = 11, "profiling_lock";
        PerTile = 12, "per_tile";
        OutOfResources = 13, "out_of_resources";
        NoReadbackMemory = 14, "no_readback_memory";
        Unavailable = 15, "unavailable";
        ClockJump = 16, "clock_jump";
        RepeatedWithoutReset = 17, "repeated_without_reset";
        StatisticsOff = 18, "statistics_off";
        NoStatistics = 19, "no_statistics";
        ProgramQuery = 20, "program_query";
        UncountableCommand = 21, "uncountable_command";
        NotSampled = 22, "not_sampled";
        RecordedBeforeStart = 23, "recorded_before_start";
        ReusedUnexpectedly = 24, "reused_unexpectedly";
        Pictures = 25, "pictures";
        Counts = 26, "counts";
        DriverFault = 27, "driver_fault"; Unknown = 255, "unknown";
    }
}

impl Reason {
    /// Zero stands for no reason. A code from a later version is still a reason.
    #[inline]
    pub fn decode(code: u8) -> Option<Self> {
        (code != 0).then(|| Self::from_code(code).unwrap_or(Self::Unknown))
    }

    #[inline]
    pub fn encode(reason: Option<Self>) -> u8 {
        reason.map_or(0, |reason| reason as u8)
    }

    /// Whether the user's own settings are the cause, so that there is nothing to warn of.
    pub fn is_by_request(self) -> bool {
        matches!(
            self,
            Self::Level | Self::StatisticsOff | Self::NotSampled | Self::Pictures | Self::Counts
        )
    }

    /// Completes the sentence "These were not measured because…".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Level => "this level does not time single commands",
            Self::NoTimestamps => "their queue family has no timestamps",
            Self::SimultaneousSecondary => {
                "they are in a simultaneous-use secondary command buffer"
            }
            Self::SimultaneousOnSeveralQueues => {
                "they are in a simultaneous-use command buffer that may run on several queues at once"
            }
            Self::SimultaneousResume => {
                "they are in a simultaneous-use command buffer that resumes a render pass"
            }
            Self::ReusableWithoutTimelines => {
                "their command buffer may move between queues, and the device has no timeline semaphores"
            }
            Self::TransferOrVideoQueue => {
                "a transfer or video queue can only time whole command buffers"
            }
            Self::UnsupportedQueue => "their kind of queue cannot be timed on this device",
            Self::Protected => "protected work cannot run queries",
            Self::DeviceGroup => "the device is a group of several GPUs",
            Self::ProfilingLock => {
                "the program held the profiling lock for its own performance queries"
            }
            Self::PerTile => "per-tile execution forbids queries",
            Self::OutOfResources => {
                "the driver refused Tickline a query pool, a command buffer or a semaphore"
            }
            Self::NoReadbackMemory => "there was no memory to copy their results into",
            Self::Unavailable => "the driver left their results unavailable",
            Self::ClockJump => "the GPU clock jumped, or gave times that cannot be true",
            Self::RepeatedWithoutReset => {
                "their command buffer ran twice with no place to reset its queries between"
            }
            Self::StatisticsOff => "statistics were switched off",
            Self::NoStatistics => "the device has no pipeline statistics",
            Self::ProgramQuery => {
                "the program's own statistics query was active, or could be inherited"
            }
            Self::UncountableCommand => {
                "Vulkan allows no statistics query around that kind of command"
            }
            Self::NotSampled => "--every or --budget passed over them",
            Self::RecordedBeforeStart => {
                "their command buffer was recorded long before the capture started"
            }
            Self::ReusedUnexpectedly => {
                "their command buffer was submitted again, although those before it had all been used once"
            }
            Self::Pictures => "their batch took pictures",
            Self::Counts => "--counts was counting in their batch",
            Self::DriverFault => "this driver would crash on a statistics query there",
            Self::Unknown => "of a cause that only a later Tickline knows",
        }
    }

    /// This is the [`explanation`](Self::explanation) for that many commands.
    pub fn explanation_for(self, commands: u64) -> String {
        let singulars = [("they are", "it is"), ("their", "its"), ("them", "it")];
        let needed = singulars.into_iter().filter(|_| commands == 1);
        needed.fold(self.explanation().into(), |text, (many, one)| {
            text.replace(many, one)
        })
    }
}
