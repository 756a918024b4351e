//! The prepared statements, portals and cursors that a session has the server keep, within a bound.

use std::collections::HashMap;

use pgwire::error::PgWireResult;

use super::errors::failure;

const MOST_BYTES: usize = 32 << 20;
/// What keeping one costs beside its text.
const OVERHEAD_BYTES: usize = 1 << 10;

/// By name, each with its size.
pub struct Kept<T> {
    what: &'static str,
    items: HashMap<String, (T, usize)>,
    bytes: usize,
}

impl<T> Kept<T> {
    pub fn new(what: &'static str) -> Self {
        Self { what, items: HashMap::new(), bytes: 0 }
    }

    pub fn put(&mut self, name: String, item: T, bytes: usize) -> PgWireResult<()> {
        self.remove(&name);
        let bytes = bytes + name.len() + OVERHEAD_BYTES;
        self.bytes += bytes;
        self.items.insert(name, (item, bytes));
        if self.bytes > MOST_BYTES {
            let problem = format!(
                "a session has room for 32 MiB of {}s. Connect again, and close those that you are done with",
                self.what
            );
            return Err(failure("FATAL", "54000", problem));
        }
        Ok(())
    }

    /// With its size.
    pub fn get(&mut self, name: &str) -> PgWireResult<&mut (T, usize)> {
        let code = if self.what.contains("statement") { "26000" } else { "34000" };
        self.items
            .get_mut(name)
            .ok_or_else(|| failure("ERROR", code, format!("there is no {} {name:?}", self.what)))
    }

    pub fn remove(&mut self, name: &str) {
        self.bytes -= self.items.remove(name).map_or(0, |(_, bytes)| bytes);
    }

    pub fn retain(&mut self, is_kept: impl Fn(&T) -> bool) {
        self.items.retain(|_, (item, _)| is_kept(item));
        self.bytes = self.items.values().map(|(_, bytes)| bytes).sum();
    }
}
