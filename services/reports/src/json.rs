//! The metadata around the JSON output of Slurm's commands, and how that JSON is printed.

use std::io::{self, Write};

use serde_json::{Value, json};
use sledger_slurm::release::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    V38,
    V42,
    V45,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::V38, Self::V42, Self::V45];

    pub fn name(self) -> &'static str {
        ["v0.0.38", "v0.0.42", "v0.0.45"][self as usize]
    }

    /// The release that prints it.
    pub fn release(self) -> Release {
        [Release(22, 5), Release(24, 11), Release(26, 5)][self as usize]
    }

    /// The layout of `release`, or else that of the nearest later release.
    pub fn nearest(release: Release) -> Self {
        Self::ALL.into_iter().find(|layout| layout.release() >= release).unwrap_or(Self::V45)
    }
}

pub struct Envelope {
    pub layout: Layout,
    /// Such as 24.11.5.
    pub version: String,
    pub local_cluster: String,
    pub command: Vec<String>,
    /// The user and group of the caller.
    pub caller: (String, String),
}

impl Envelope {
    /// A whole document, which begins with the members of `content`.
    pub fn write_after(&self, content: &Value, out: &mut dyn Write) -> io::Result<()> {
        let mut text = String::from("{");
        self.print_members(content, true, &mut text);
        self.print_members(&self.members()[1], false, &mut text);
        writeln!(out, "{text}\n}}")
    }

    /// The members that come before the content, and those after it.
    pub(crate) fn members(&self) -> [Value; 2] {
        let parts: Vec<&str> = self.version.split(['.', '-']).chain(["0"; 3]).collect();
        let (major, minor, micro) = (parts[0], parts[1], parts[2]);
        if self.layout == Layout::V38 {
            let [major, minor, micro] = [major, minor, micro].map(|part| part.parse::<u32>().ok());
            let meta = json!({
                "plugin": {"type": "openapi/dbv0.0.38", "name": "Slurm OpenAPI DB v0.0.38"},
                "Slurm": {"version": {"major": major, "micro": micro, "minor": minor}, "release": self.version},
            });
            return [json!({"meta": meta, "errors": []}), json!({})];
        }
        // Before 26.05, Slurm drops the last word of the command line.
        let command = &self.command[..self.command.len() - usize::from(self.layout == Layout::V42)];
        let meta = json!({
            "plugin": {
                "type": "", "name": "", "data_parser": format!("data_parser/{}", self.layout.name()),
                "accounting_storage": "accounting_storage/slurmdbd",
            },
            "client": {"source": "", "user": self.caller.0, "group": self.caller.1},
            "command": command,
            "slurm": {
                "version": {"major": major, "micro": micro, "minor": minor},
                "release": self.version, "cluster": self.local_cluster,
            },
        });
        [json!({}), json!({"meta": meta, "errors": [], "warnings": []})]
    }

    /// Prints a value in the same layout as Slurm's JSON library.
    pub(crate) fn print(&self, value: &Value, depth: usize, out: &mut String) {
        let (brackets, members): (_, Vec<(Option<&String>, &Value)>) = match value {
            Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Value::Object(members) => {
                (['{', '}'], members.iter().map(|(key, value)| (Some(key), value)).collect())
            }
            _ => return out.push_str(&value.to_string().replace('/', "\\/")),
        };
        out.push(brackets[0]);
        for (at, (key, member)) in members.iter().enumerate() {
            self.begin_member(at == 0, key.map(String::as_str), depth + 1, out);
            self.print(member, depth + 1, out);
        }
        self.close(brackets[1], members.is_empty(), depth, out);
    }

    pub(crate) fn begin_member(
        &self,
        is_first: bool,
        key: Option<&str>,
        depth: usize,
        out: &mut String,
    ) {
        out.push_str(if is_first { "\n" } else { ",\n" });
        out.extend(std::iter::repeat_n("  ", depth));
        out.extend(key.into_iter().flat_map(|key| ["\"", key, "\": "]));
    }

    pub(crate) fn close(&self, bracket: char, is_empty: bool, depth: usize, out: &mut String) {
        if !is_empty || self.layout == Layout::V38 {
            self.begin_member(true, None, depth, out);
        }
        out.push(bracket);
    }

    pub(crate) fn print_members(&self, object: &Value, is_first: bool, out: &mut String) {
        for (at, (key, member)) in object.as_object().into_iter().flatten().enumerate() {
            self.begin_member(is_first && at == 0, Some(key), 1, out);
            self.print(member, 1, out);
        }
    }
}
