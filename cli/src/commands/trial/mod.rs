//! `tickline try`: has a pipeline's variants take turns with it in one run.

mod following;

use super::bench::time_limit;
use super::compare::percent_as_fraction;
use crate::changes::{module_file, pipeline_id};
use crate::flags::selection::SelectionFlags;
use crate::output::new_file::{self, NewFile};
use crate::output::terminal::Screen;
use crate::output::{document, text};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tickline_analysis::trial::{Outcome, Trial};
use tickline_capture::model::short_id;
use tickline_control::trial::{Change, Plan, WhatIf};

/// The analysis knows them by this order.
const WHAT_IFS: [(&str, WhatIf); 4] = [
    ("a scissor of one pixel", WhatIf::OnePixel),
    ("a constant colour", WhatIf::ConstantColour),
    ("no blending", WhatIf::NoBlending),
    ("no call", WhatIf::NoCall),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline's title, or at least six digits of its id
    id: String,
    /// Each is a variant: GLSL or SPIR-V for one of its stages
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Each value is a variant: of the specialization constant with that id or name
    #[arg(long, value_name = "N=A,B…")]
    constant: Vec<String>,
    /// Find whether vertices, shading or blending take its draws' time. The picture will flicker
    #[arg(long, conflicts_with_all = ["files", "constant"])]
    what_if: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    /// The folder for the pictures of a draw's variants [default: try-ID]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Two times are the same if they are shown to be within this
    #[arg(long, value_name = "PERCENT", default_value = "3", value_parser = percent_as_fraction)]
    margin: f64,
    /// End the program this long after the pipeline's first call, with a verdict or without
    #[arg(long, visible_alias = "timeout", value_name = "TIME", default_value = "30s", value_parser = time_limit)]
    time_limit: Duration,
    /// Let the program run to its own end
    #[arg(long, conflicts_with = "time_limit")]
    to_end: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Arguments {
    /// Each has its name.
    fn changes(&self) -> Result<Vec<(String, Change)>> {
        let mut all = Vec::new();
        for file in &self.files {
            all.push((
                file.to_string_lossy().into(),
                Change::Shader(module_file(file)?),
            ));
        }
        for text in &self.constant {
            let (name, values) = text
                .split_once('=')
                .map_or(("", ""), |(name, values)| (name.trim(), values));
            let values =
                Vec::from_iter(values.split(',').map(str::trim).filter(|it| !it.is_empty()));
            ensure!(
                !name.is_empty() && !values.is_empty(),
                "--constant is {text:?}, but must be a constant's id or name with values, as in 0=32,64"
            );
            all.extend(values.into_iter().map(|value| {
                (
                    format!("{name}={value}"),
                    Change::Constant {
                        name: name.into(),
                        value: value.into(),
                    },
                )
            }));
        }
        all.extend(
            WHAT_IFS
                .iter()
                .filter(|_| self.what_if)
                .map(|&(name, what_if)| (name.into(), Change::WhatIf(what_if))),
        );
        ensure!(
            !all.is_empty(),
            "name a file to try, or give --constant or --what-if. `tickline shader CAPTURE ID --glsl DIR` writes files to edit"
        );
        Ok(all)
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (names, changes): (Vec<_>, Vec<_>) = arguments.changes()?.into_iter().unzip();
    let plan = Plan {
        id: pipeline_id(&arguments.id, &arguments.command)?,
        changes: [vec![Change::None], changes].concat(),
    };
    if arguments.what_if {
        text::say("the picture will flicker, since each what-if spoils some frames");
    }
    let mut trial = following::run(arguments, &plan, &names)?;
    if let Err(error) = write_pictures(&mut trial, arguments.output.as_deref()) {
        trial
            .warnings
            .push(format!("The pictures were not written: {error:#}."));
    }
    if arguments.json {
        text::print_json(&trial)?;
    } else {
        let mut screen = Screen::for_stdout();
        document::write(&mut screen, &trial.document());
        screen.print()?;
    }
    let is_any_wrong = trial
        .variants
        .iter()
        .any(|it| it.result == Outcome::Different);
    Ok(ExitCode::from(u8::from(is_any_wrong)))
}

fn write_pictures(trial: &mut Trial, given: Option<&Path>) -> Result<()> {
    let stem = format!("try-{}", short_id(&trial.id));
    let folder = new_file::given_or_unused_folder(given, &stem);
    for (number, variant) in (1..).zip(&mut trial.variants) {
        let Some(files) = variant.compared.as_ref().and_then(|it| it.files()) else {
            continue;
        };
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create the folder {}", folder.display()))?;
        for (kind, png) in ["original", "variant", "difference"].into_iter().zip(files) {
            let path = folder.join(format!("{number}-{kind}.png"));
            NewFile::create(&path)?.keep_with(png)?;
            variant.pictures.push(path.to_string_lossy().into());
        }
    }
    Ok(())
}
