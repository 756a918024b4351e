//! Values in Slurm's JSON, in the spellings of all its releases.

use serde_json::Value;
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::{INFINITE, NO_VAL};

/// Paths have `/` between their keys. What is missing, null or empty is `None`.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub &'a Value);

impl<'a> Object<'a> {
    pub fn at(self, path: &str) -> Self {
        Self(path.split('/').fold(self.0, |value, key| &value[key]))
    }

    pub fn has(self, key: &str) -> bool {
        self.0.get(key).is_some()
    }

    pub fn text(self, path: &str) -> Option<&'a str> {
        self.at(path).0.as_str().filter(|text| !text.is_empty())
    }

    /// A list's items. Before 23.11 many lists were a single value.
    pub fn items(self, path: &str) -> impl Iterator<Item = Self> + use<'a> {
        let items = match self.at(path).0 {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            single => std::slice::from_ref(single),
        };
        items.iter().map(Self)
    }

    pub fn words(self, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.items(path).filter_map(|item| item.0.as_str())
    }

    /// A plain number, or one of the form `{"set": true, "infinite": false, "number": 7}`.
    pub fn number<T: TryFrom<u64>>(self, path: &str) -> Result<Option<T>, String> {
        let value = self.at(path).0;
        let number = match value {
            Value::Null => return Ok(None),
            Value::Object(_) if value["infinite"] == true => Some(INFINITE.into()),
            Value::Object(_) if value["set"] == false => return Ok(None),
            Value::Object(_) => value["number"].as_u64(),
            _ => value.as_u64(),
        };
        match number {
            Some(number) if number == u64::from(NO_VAL) => Ok(None),
            _ => number
                .and_then(|number| number.try_into().ok())
                .map(Some)
                .ok_or_else(|| format!("{path} is not a count that fits")),
        }
    }

    /// A number for which zero means none.
    pub fn id(self, path: &str) -> Result<Option<u32>, String> {
        Ok(self.number(path)?.filter(|&id| id != 0))
    }

    pub fn time(self, path: &str) -> Result<Option<UnixSeconds>, String> {
        Ok(self.id(path)?.map(UnixSeconds::from).filter(|&at| at <= LATEST))
    }
}
