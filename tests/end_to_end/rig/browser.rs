//! Headless Chromium, steered by expressions over Playwright's `page`.

use super::{Bench, installed, source};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

pub struct Browser {
    driver: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Browser {
    pub fn open(bench: &Bench, address: &str) -> Self {
        let chromium = bench.run("which chromium").succeeded().stdout;
        let mut command = bench.command(&[
            "node",
            source("validation/programs/browser.js").to_str().unwrap(),
            chromium.trim(),
        ]);
        command
            .env("NODE_PATH", installed("node/node_modules"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut driver = command.spawn().unwrap();
        let mut browser = Self {
            answers: BufReader::new(driver.stdout.take().unwrap()).lines(),
            driver,
        };
        browser.ask(&format!("page.goto({}).then(() => null)", json!(address)));
        browser
    }

    pub fn open_file(bench: &Bench, name: &str) -> Self {
        Self::open(bench, &format!("file://{}", bench.path(name).display()))
    }

    #[track_caller]
    pub fn ask(&mut self, expression: &str) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{expression}").unwrap();
        let mut answer: Value =
            serde_json::from_str(&self.answers.next().expect("Chromium starts").unwrap()).unwrap();
        assert!(
            answer["error"].is_null(),
            "{expression}: {}",
            answer["error"]
        );
        answer["value"].take()
    }

    /// Of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.ask(&format!(
            "page.locator({}).allTextContents()",
            json!(selector)
        )))
        .unwrap()
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.ask(&format!("page.click({})", json!(selector)));
    }

    #[track_caller]
    pub fn await_text(&mut self, selector: &str, part: &str) {
        self.ask(&format!(
            "page.locator({}).filter({{ hasText: {} }}).first().waitFor()",
            json!(selector),
            json!(part)
        ));
    }

    /// `x` is a fraction of the canvas's width, and `y` is in pixels.
    pub fn point(&mut self, action: &str, canvas: &str, x: f64, y: u32) {
        let width = self.ask(&format!("page.locator('{canvas}').boundingBox()"))["width"]
            .as_f64()
            .unwrap();
        self.ask(&format!(
            "page.{action}('{canvas}', {{ position: {{ x: {}, y: {y} }} }})",
            x * width
        ));
    }

    #[track_caller]
    pub fn assert_no_faults(&mut self) {
        assert_eq!(self.ask("faults"), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        let _ = self.driver.wait();
    }
}
