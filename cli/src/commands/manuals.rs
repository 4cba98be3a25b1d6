//! Shell completions and man pages, from the same definitions as `--help`.

use crate::output::text;
use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use std::fs;
use std::io::Write;
use std::path::Path;

/// Under a data folder, where each shell looks.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/tickline"),
    (Shell::Zsh, "zsh/vendor-completions/_tickline"),
    (Shell::Fish, "fish/vendor_completions.d/tickline.fish"),
];

fn completions(command: &Command, shell: Shell) -> Vec<u8> {
    // The generator would offer the hidden commands too.
    let public = command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
        .cloned();
    let mut public = Command::new("tickline")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(public);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public, "tickline", &mut script);
    script
}

pub fn print_completions(command: &Command, shell: Shell) -> Result<()> {
    Ok(text::stdout().write_all(&completions(command, shell))?)
}

pub fn write_all(command: Command, data_folder: &Path) -> Result<()> {
    let write = || {
        for (shell, place) in COMPLETIONS {
            let path = data_folder.join(place);
            fs::create_dir_all(crate::output::new_file::folder_of(&path))?;
            fs::write(path, completions(&command, shell))?;
        }
        let pages = data_folder.join("man/man1");
        fs::create_dir_all(&pages).and_then(|()| clap_mangen::generate_to(command, &pages))
    };
    write().with_context(|| format!("cannot write in the folder {}", data_folder.display()))
}
