//! A headless browser, steered by expressions over Playwright's `page`. In Firefox that is
//! Puppeteer's, which has no locators.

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
        Self::open_in(bench, "chromium", address)
    }

    pub fn open_in(bench: &Bench, program: &str, address: &str) -> Self {
        let program = bench.run(&format!("which {program}")).succeeded().stdout;
        let mut command = bench.command(&[
            "node",
            source("validation/programs/browser.js").to_str().unwrap(),
            program.trim(),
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
            serde_json::from_str(&self.answers.next().expect("the browser starts").unwrap())
                .unwrap();
        assert!(
            answer["error"].is_null(),
            "{expression}: {}",
            answer["error"]
        );
        answer["value"].take()
    }

    /// Gives the value of an expression in the page.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.ask(&format!("page.evaluate({})", json!(expression)))
    }

    /// Of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let expression = format!(
            "[...document.querySelectorAll({})].map((it) => it.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&expression)).unwrap()
    }

    /// The keys have spaces between them.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.ask(&format!("page.keyboard.press({})", json!(key)));
        }
    }

    /// It ends with a reload, so that nothing of the page's state is left.
    pub fn go_to(&mut self, hash: &str) {
        self.evaluate(&format!("location.hash = {}", json!(hash)));
        self.ask("page.reload().then(() => null)");
    }

    /// Drags across the canvas, between two fractions of its width.
    pub fn drag(&mut self, canvas: &str, from: f64, to: f64) {
        let place = self.evaluate(&format!("{{ const it = document.querySelector('{canvas}'); it.scrollIntoView(); it.getBoundingClientRect().toJSON() }}"));
        let [x, y, width] = ["x", "y", "width"].map(|key| place[key].as_f64().unwrap());
        for (fraction, action) in [(from, "down"), (to, "up")] {
            self.ask(&format!(
                "page.mouse.move({}, {})",
                (x + fraction * width).round(),
                y.round() + 60.0
            ));
            self.ask(&format!("page.mouse.{action}()"));
        }
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.ask(&format!("page.click({})", json!(selector)));
    }

    #[track_caller]
    pub fn await_text(&mut self, selector: &str, part: &str) {
        for _ in 0..1500 {
            if self.texts(selector).iter().any(|text| text.contains(part)) {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!(
            "{part:?} is not in {:?}. Faults: {}",
            self.texts(selector),
            self.ask("faults")
        );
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
