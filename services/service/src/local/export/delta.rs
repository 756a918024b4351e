//! A Delta table: Parquet files, and a log whose numbered commits add and remove them.
//!
//! It needs only the first version of Delta's reader. Nothing else may write to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sledger_query::StagedTable;

use super::files::{files_in, move_into};

const LOG: &str = "_delta_log";
/// A file that was removed stays for this long, for those who are still reading it.
const GRACE_MS: i64 = 24 * 3600 * 1000;

#[derive(Default)]
pub struct Log {
    next_version: u64,
    /// Null before the first commit.
    metadata: Value,
    files: BTreeSet<String>,
    removed_at_ms: BTreeMap<String, i64>,
}

pub fn is_table(folder: &Path) -> bool {
    folder.join(LOG).exists()
}

fn commit_file(table: &Path, version: u64) -> PathBuf {
    table.join(LOG).join(format!("{version:020}.json"))
}

/// The log has a path as a URI would.
fn in_log(path: &str) -> String {
    path.replace('%', "%25")
}

impl Log {
    pub fn read(table: &Path) -> Result<Self> {
        let mut log = Self::default();
        while commit_file(table, log.next_version).exists() {
            let file = commit_file(table, log.next_version);
            for line in fs::read_to_string(&file)?.lines() {
                log.apply(serde_json::from_str(line).with_context(|| file.display().to_string())?);
            }
            log.next_version += 1;
        }
        Ok(log)
    }

    fn apply(&mut self, action: Value) {
        let path_of = |kind: &str| {
            Some(
                percent_decode_str(action[kind]["path"].as_str()?).decode_utf8_lossy().into_owned(),
            )
        };
        self.files.extend(path_of("add"));
        if let Some(path) = path_of("remove") {
            self.files.remove(&path);
            self.removed_at_ms
                .insert(path, action["remove"]["deletionTimestamp"].as_i64().unwrap_or(0));
        }
        if let Some(metadata) = action.get("metaData") {
            self.metadata = metadata.clone();
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// Makes all of a table's change in one commit, or none if nothing has changed.
    pub fn commit(
        mut self,
        table: &StagedTable,
        folder: &Path,
        now_ms: i64,
        keeps_replaced: bool,
    ) -> Result<()> {
        fs::create_dir_all(folder.join(LOG))?;
        let mut actions = self.declarations(table, now_ms)?;
        let kept: BTreeSet<_> = table.kept.iter().collect();
        let outdated = self.files.iter().filter(|path| !kept.contains(path));
        actions.extend(outdated.map(|path| json!({"remove": {"path": in_log(path), "deletionTimestamp": now_ms, "dataChange": true}})));
        for file in &table.new {
            // Rows that come back, as after an undo, must not overwrite a file that someone is still reading.
            let path = file.path.replace(".parquet", &format!(".{}.parquet", self.next_version));
            let size = fs::metadata(&file.staged_at)?.len();
            move_into(&file.staged_at, &folder.join(&path))?;
            actions.push(json!({"add": {
                "path": in_log(&path), "partitionValues": {"cluster": file.cluster, "month": file.month},
                "size": size, "modificationTime": now_ms, "dataChange": true,
            }}));
        }
        if !actions.is_empty() {
            actions.push(json!({"commitInfo": {"timestamp": now_ms, "operation": "WRITE", "engineInfo": "sledger"}}));
            let draft = folder.join(LOG).join(".draft");
            let mut file = File::create(&draft)?;
            file.write_all(format!("{}\n", actions.iter().format("\n")).as_bytes())
                .and_then(|()| file.sync_all())?;
            fs::rename(draft, commit_file(folder, self.next_version))?;
            actions.into_iter().for_each(|action| self.apply(action));
        }
        let is_needed = |path: &String| {
            self.has(path)
                || keeps_replaced
                    && self.removed_at_ms.get(path).is_some_and(|at| now_ms - at < GRACE_MS)
        };
        Ok(files_in(folder)?
            .iter()
            .filter(|path| !is_needed(path))
            .try_for_each(|path| fs::remove_file(folder.join(path)))?)
    }

    /// What a new table, or one whose columns have changed, says of itself.
    fn declarations(&self, table: &StagedTable, now_ms: i64) -> Result<Vec<Value>> {
        let fields = table.columns.iter().map(|(name, of)| {
            Ok(json!({"name": name, "type": type_for(of)?, "nullable": true, "metadata": {}}))
        });
        let schema =
            json!({"type": "struct", "fields": fields.collect::<Result<Vec<_>>>()?}).to_string();
        if self.metadata["schemaString"] == schema {
            return Ok(Vec::new());
        }
        let id = self.metadata["id"]
            .as_str()
            .map_or_else(|| uuid::Uuid::new_v4().to_string(), String::from);
        Ok(vec![
            json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
            json!({"metaData": {
                "id": id, "format": {"provider": "parquet", "options": {}}, "schemaString": schema,
                "partitionColumns": ["cluster", "month"], "configuration": {}, "createdTime": now_ms,
            }}),
        ])
    }
}

fn type_for(in_duckdb: &str) -> Result<Value> {
    Ok(match in_duckdb {
        "VARCHAR" => "string".into(),
        "BIGINT" => "long".into(),
        "TIMESTAMP WITH TIME ZONE" => "timestamp".into(),
        "MAP(VARCHAR, VARCHAR)" => {
            json!({"type": "map", "keyType": "string", "valueType": "string", "valueContainsNull": true})
        }
        same if ["BOOLEAN", "INTEGER", "DOUBLE", "DATE"].contains(&same)
            || same.starts_with("DECIMAL") =>
        {
            same.to_lowercase().into()
        }
        other => bail!("Delta has no type for {other}"),
    })
}
