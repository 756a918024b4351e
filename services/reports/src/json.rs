//! The metadata around the JSON output of Slurm's commands, and how that JSON is printed.

use std::io::{self, Write};

use serde_json::{Value, json};
use sledger_slurm::release::Release;

/// Each release of Slurm has brought a layout of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    V38,
    V39,
    V40,
    V41,
    V42,
    V43,
    V44,
    V45,
}

impl Layout {
    pub const ALL: [Self; 8] =
        [Self::V38, Self::V39, Self::V40, Self::V41, Self::V42, Self::V43, Self::V44, Self::V45];

    pub fn name(self) -> &'static str {
        self.name_and_release().0
    }

    /// The release that prints it by default.
    pub fn release(self) -> Release {
        self.name_and_release().1
    }

    fn name_and_release(self) -> (&'static str, Release) {
        match self {
            Self::V38 => ("v0.0.38", Release(22, 5)),
            Self::V39 => ("v0.0.39", Release(23, 2)),
            Self::V40 => ("v0.0.40", Release(23, 11)),
            Self::V41 => ("v0.0.41", Release(24, 5)),
            Self::V42 => ("v0.0.42", Release(24, 11)),
            Self::V43 => ("v0.0.43", Release(25, 5)),
            Self::V44 => ("v0.0.44", Release(25, 11)),
            Self::V45 => ("v0.0.45", Release(26, 5)),
        }
    }

    /// The layout of `release`, or else that of the nearest later release.
    pub fn nearest(release: Release) -> Self {
        Self::ALL.into_iter().find(|layout| layout.release() >= release).unwrap_or(Self::V45)
    }
}

pub struct Envelope {
    pub layout: Layout,
    /// The release whose command is imitated. The metadata goes by this, and not by the layout.
    pub release: Release,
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
        let numbers = [major, minor, micro].map(|part| part.parse::<u32>().ok());
        let older_version = json!({
            "version": {"major": numbers[0], "micro": numbers[2], "minor": numbers[1]},
            "release": self.version,
        });
        if self.layout == Layout::V38 {
            let meta = json!({
                "plugin": {"type": "openapi/dbv0.0.38", "name": "Slurm OpenAPI DB v0.0.38"},
                "Slurm": older_version,
            });
            return [json!({"meta": meta, "errors": []}), json!({})];
        }
        let parser = format!("data_parser/{}", self.layout.name());
        if self.release < Release(23, 11) {
            let meta = json!({
                "plugins": {"data_parser": parser, "accounting_storage": "accounting_storage/slurmdbd"},
                "command": self.command, "Slurm": older_version,
            });
            return [json!({"meta": meta}), json!({"warnings": [], "errors": []})];
        }
        // From 23.11 to 25.11, Slurm drops the last word of the command line.
        let dropped = usize::from(self.release < Release(26, 5));
        let command = &self.command[..self.command.len().saturating_sub(dropped)];
        let meta = json!({
            "plugin": {
                "type": "", "name": "", "data_parser": parser,
                "accounting_storage": "accounting_storage/slurmdbd",
            },
            "client": {"source": "", "user": self.caller.0, "group": self.caller.1},
            "command": command,
            "slurm": {
                "version": {"major": major, "micro": micro, "minor": minor},
                "release": self.version, "cluster": self.local_cluster,
            },
        });
        match self.layout {
            Layout::V39 => [json!({}), json!({"meta": meta, "warnings": [], "errors": []})],
            _ => [json!({}), json!({"meta": meta, "errors": [], "warnings": []})],
        }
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
