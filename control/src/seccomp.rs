//! The groups of system calls that a capture can do without, and that the layer does not make under
//! a seccomp filter unless somebody has vouched for them.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    Threads,
    Perf,
    Control,
    Descriptors,
    Scheduling,
    Cache,
    /// The layer does without these only under a filter that came after `vkCreateInstance`.
    Files,
}

impl Calls {
    pub const ALL: [Self; 7] = [
        Self::Threads,
        Self::Perf,
        Self::Control,
        Self::Descriptors,
        Self::Scheduling,
        Self::Cache,
        Self::Files,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Threads => "threads",
            Self::Perf => "perf",
            Self::Control => "control",
            Self::Descriptors => "descriptors",
            Self::Scheduling => "scheduling",
            Self::Cache => "cache",
            Self::Files => "files",
        }
    }

    /// It completes the sentence "The layer did without…".
    fn purpose(self) -> &'static str {
        match self {
            Self::Threads => "watching the threads",
            Self::Perf => "the stacks of running threads",
            Self::Control => "`tickline ctl` and the keys",
            Self::Descriptors => "a descriptor table of its own",
            Self::Scheduling => "resetting its threads' cores and priority",
            Self::Cache => "its cache of disassembly",
            Self::Files => "opening files",
        }
    }
}

/// As text it is `none`, `all`, or names with commas between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallSet(u8);

impl CallSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Calls::ALL.len()) - 1);

    pub fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u8 {
        self.0
    }

    pub fn with(self, calls: Calls) -> Self {
        Self(self.0 | 1 << calls as u8)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, calls: Calls) -> bool {
        self.with(calls) == self
    }

    fn iter(self) -> impl Iterator<Item = Calls> {
        (Calls::ALL.into_iter()).filter(move |&calls| self.contains(calls))
    }

    /// Says that the layer left these calls out, and how to ask for them.
    pub fn notice(self) -> Option<String> {
        let purposes = Vec::from_iter(self.iter().map(Calls::purpose)).join("; ");
        (self != Self::NONE).then(|| {
            format!(
                "While the program was under a seccomp filter, which may kill it for a system call, the layer did \
                 without: {purposes}. If the filter allows or only refuses those calls, as Docker's does, ask for them \
                 with --seccomp-allows {self} (TICKLINE_SECCOMP_ALLOWS)."
            )
        })
    }
}

impl fmt::Display for CallSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NONE => out.write_str("none"),
            _ => out.write_str(&Vec::from_iter(self.iter().map(Calls::name)).join(",")),
        }
    }
}

impl FromStr for CallSet {
    /// It says what was expected.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let mut names = text.split([',', ' ']).filter(|name| !name.is_empty());
        names.try_fold(Self::NONE, |set, name| {
            match Calls::ALL.into_iter().find(|calls| calls.name() == name) {
                // The watcher's hundreds of files must stay out of the program's table.
                Some(Calls::Threads) => Ok(set.with(Calls::Threads).with(Calls::Descriptors)),
                Some(calls) => Ok(set.with(calls)),
                None if name == "all" => Ok(Self::ALL),
                None if name == "none" => Ok(set),
                None => Err(format!("all, none, or some of {}", Self::ALL)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_type_it() {
        let read = |text: &str| text.parse::<CallSet>().map(|set| set.to_string());
        assert_eq!(read("Control, perf,").unwrap(), "perf,control");
        assert_eq!(read("threads").unwrap(), "threads,descriptors");
        assert_eq!("all".parse(), Ok(CallSet::ALL));
        assert_eq!(read("none").unwrap(), "none");
        assert!(read("stacks").unwrap_err().contains("threads,perf,control"));
    }
}
