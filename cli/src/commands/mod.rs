//! A module for each command.

pub mod bench;
pub mod compare;
pub mod ctl;
pub mod doctor;
pub mod export;
pub mod install;
pub mod manuals;
pub mod report;
pub mod run;
pub mod shader;
pub mod trial;
pub mod view;
