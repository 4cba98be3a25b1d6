use super::*;

fn with(key: &str, value: &str) -> Result<Settings, SettingError> {
    let mut settings = Settings::new();
    let definition = Definition::by_key(key).unwrap();
    settings
        .set(definition, &definition.variable(), value.as_ref())
        .map(|()| settings)
}

#[test]
fn defaults_are_those_of_the_manual() {
    let settings = Settings::new();
    assert_eq!(
        (settings.level, settings.stats, settings.isolate),
        (Level::Workload, true, false)
    );
    assert_eq!(
        (settings.warn_size, settings.min_wait),
        (512 << 20, Duration::from_micros(25))
    );
    assert_eq!((settings.frames, settings.output), (None, None));
}

#[test]
fn switches_read_in_any_case() {
    for (text, on) in [
        ("1", true),
        ("true", true),
        ("On", true),
        (" YES\r", true),
        ("0", false),
        ("Off", false),
    ] {
        assert_eq!(with("isolate", text).unwrap().isolate, on, "{text}");
        assert_eq!(with("stats", text).unwrap().stats, on, "{text}");
    }
}

#[test]
fn sizes_read_with_units() {
    let cases = [
        ("512MiB", 512 << 20),
        ("2 GB", 2_000_000_000),
        ("1.5gib", 3 << 29),
        ("65536", 65536),
        (" 64k ", 64_000),
    ];
    for (text, bytes) in cases {
        assert_eq!(
            with("max_size", text).unwrap().max_size,
            Some(bytes),
            "{text}"
        );
    }
}

#[test]
fn times_read_with_or_without_units() {
    let cases = [
        ("1.5", 1500),
        ("30s", 30_000),
        ("30 S", 30_000),
        ("1.5s", 1500),
        ("250ms", 250),
        ("1m 30s", 90_000),
    ];
    for (text, milliseconds) in cases {
        assert_eq!(
            with("seconds", text).unwrap().seconds,
            Some(Duration::from_millis(milliseconds)),
            "{text}"
        );
    }
    assert_eq!(
        with("min_wait", "100µs").unwrap().min_wait,
        Duration::from_micros(100)
    );
}

#[test]
fn a_budget_reads_with_or_without_its_sign() {
    for (text, percent) in [
        ("2%", 2.0),
        ("2", 2.0),
        (" 0.5 %\r", 0.5),
        ("5\u{a0}%", 5.0),
        ("100%", 100.0),
    ] {
        assert_eq!(
            with("budget", text).unwrap().budget,
            Some(percent),
            "{text}"
        );
    }
    let both = Settings {
        every: 4,
        ..with("budget", "2%").unwrap()
    };
    assert!(
        both.check()
            .unwrap_err()
            .to_string()
            .contains("left out with --every")
    );
}

#[test]
fn an_empty_value_changes_nothing() {
    assert_eq!(with("level", " ").unwrap(), Settings::new());
}

#[test]
fn only_takes_a_name_or_a_path() {
    assert_eq!(
        with("only", "/usr/bin/vkcube").unwrap().only,
        Some("vkcube".into())
    );
}

#[test]
fn a_bad_value_is_named_with_its_source_and_its_cure() {
    let error = with("level", "all").unwrap_err().to_string();
    assert_eq!(
        error,
        r#"TICKLINE_LEVEL is "all", but must be one of timing, structure, workload, verbose"#
    );
    let bad = [
        ("frames", "0"),
        ("frames", "-3"),
        ("frames", "1,000"),
        ("seconds", "1,5"),
        ("seconds", "-1"),
        ("seconds", "1 30s"),
        ("seconds", "0"),
        ("delay", "nan"),
        ("delay", "1e30"),
        ("max_size", "100"),
        ("max_size", "1,5 GB"),
        ("max_size", "-1GB"),
        ("wait", "maybe"),
        ("budget", "0%"),
        ("budget", "101"),
        ("budget", "0,5%"),
        ("budget", "nan"),
        ("budget", "2ms"),
    ];
    for (key, value) in bad {
        assert!(with(key, value).is_err(), "{key}={value}");
    }
}
