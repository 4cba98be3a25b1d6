//! A command's arguments as people say them.

use crate::units::{count, counted};
use tickline_capture::model::CommandInfo;

/// Reads "36 indices, 200 instances" or "8x8x1 groups". Without arguments it is the command's name.
pub fn in_words(command: &CommandInfo, values: [u32; 3]) -> String {
    let [x, y, z] = values;
    match command.arguments.first().map(String::as_str) {
        None => return command.name.clone(),
        Some("group_count_x") => return format!("{x}x{y}x{z} groups"),
        Some("width") => return format!("{x}x{y}x{z} rays"),
        Some(_) => {}
    }
    let word = |(name, value): (&String, u32)| {
        let value = u64::from(value);
        Some(match name.as_str() {
            "instance_count" if value == 1 && command.arguments.len() > 1 => return None,
            "instance_count" => counted(value, "instance", "instances"),
            "vertex_count" => counted(value, "vertex", "vertices"),
            "index_count" => counted(value, "index", "indices"),
            "draw_count" => counted(value, "draw", "draws"),
            "max_draw_count" => format!("up to {}", counted(value, "draw", "draws")),
            other => format!("{other} {}", count(value)),
        })
    };
    Vec::from_iter(command.arguments.iter().zip(values).filter_map(word)).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instance_goes_without_saying() {
        let command = CommandInfo {
            name: "vkCmdDrawIndexed".into(),
            arguments: vec!["index_count".into(), "instance_count".into()],
        };
        assert_eq!(in_words(&command, [49_920, 1, 0]), "49,920 indices");
        assert_eq!(in_words(&command, [6, 200, 0]), "6 indices, 200 instances");
    }
}
