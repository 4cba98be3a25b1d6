//! The `scripted` workload under `tickline run`, steered line by line.

use super::{Bench, Ran, eventually};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

pub struct Scripted<'a> {
    bench: &'a Bench,
    tool: Child,
    pub output: Lines<BufReader<ChildStdout>>,
    /// Whatever it printed besides its answers, such as validation messages.
    other_lines: String,
    errors: tempfile::NamedTempFile,
}

impl<'a> Scripted<'a> {
    /// Returns once its frame 0 has run.
    pub fn start(bench: &'a Bench, flags: &str) -> Self {
        Self::start_behind(bench, flags, "")
    }

    /// `wrapper` is a command that runs the rest of its line, such as a sandbox.
    pub fn start_behind(bench: &'a Bench, flags: &str, wrapper: &str) -> Self {
        Self::start_program(
            bench,
            flags,
            &format!("{wrapper} tickline-workload scripted"),
        )
    }

    pub fn start_program(bench: &'a Bench, flags: &str, program: &str) -> Self {
        let line = format!("tickline run {flags} -- {program}");
        let errors = tempfile::NamedTempFile::new().unwrap();
        let mut command = bench.command(&Vec::from_iter(line.split_whitespace()));
        let mut tool = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.reopen().unwrap())
            .spawn()
            .unwrap();
        let output = BufReader::new(tool.stdout.take().unwrap()).lines();
        let mut scripted = Self {
            bench,
            tool,
            output,
            other_lines: String::new(),
            errors,
        };
        scripted.await_answer();
        scripted
    }

    fn await_answer(&mut self) {
        loop {
            match self.output.next() {
                Some(Ok(line)) if line == "ok" => return,
                Some(line) => self.other_lines += &(line.unwrap() + "\n"),
                None => panic!(
                    "the workload ended: {}",
                    std::fs::read_to_string(self.errors.path()).unwrap()
                ),
            }
        }
    }

    pub fn send(&mut self, line: &str) -> &mut Self {
        writeln!(self.tool.stdin.as_ref().unwrap(), "{line}").unwrap();
        self
    }

    pub fn tell(&mut self, line: &str) -> &mut Self {
        self.send(line).await_answer();
        self
    }

    /// The workload's own, which is the tool's one child.
    pub fn pid(&self) -> String {
        self.bench
            .run(&format!("pgrep --parent {}", self.tool.id()))
            .succeeded()
            .stdout
            .trim()
            .into()
    }

    /// It gets no chance to do anything more.
    pub fn kill(&self) {
        let line = if self.bench.stack.is_windows() {
            let status = self.ctl("status");
            let pid = status.split(' ').next().unwrap();
            format!("tickline-workload kill {pid}")
        } else {
            format!("kill -KILL {}", self.pid())
        };
        self.bench.run(&line).succeeded();
    }

    pub fn tool_pid(&self) -> u32 {
        self.tool.id()
    }

    pub fn signal_tool(&self, signal: &str) {
        self.bench
            .run(&format!("kill -{signal} {}", self.tool.id()))
            .succeeded();
    }

    pub fn ctl(&self, action: &str) -> String {
        self.bench
            .run(&format!("tickline ctl {action}"))
            .succeeded()
            .stdout
    }

    pub fn await_status(&self, part: &str) {
        eventually(part, || self.ctl("status").contains(part).then_some(()));
    }

    /// Ends its input, and checks that validation had nothing to say.
    pub fn finish(mut self) -> Ran {
        drop(self.tool.stdin.take());
        let stdout = std::mem::take(&mut self.other_lines)
            + &Vec::from_iter(self.output.by_ref().map(Result::unwrap)).join("\n");
        let ran = Ran {
            code: self.tool.wait().unwrap().code(),
            stdout,
            stderr: std::fs::read_to_string(self.errors.path()).unwrap(),
        };
        assert_eq!(ran.validation_messages(), Default::default());
        ran
    }
}

impl Drop for Scripted<'_> {
    fn drop(&mut self) {
        if matches!(self.tool.try_wait(), Ok(None)) {
            let _ = self
                .bench
                .command(&["kill", "-KILL", "--", &format!("-{}", self.tool.id())])
                .status();
            let _ = self.tool.wait();
        }
    }
}
