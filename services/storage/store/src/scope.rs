//! Connections that see only what one user may.

use itertools::Itertools;

use crate::sql::{literal, params, statement};
use crate::{Result, Store, VIEWS};

const SQL: &str = include_str!("../../../../queries/scope.sql");

/// Someone who sees their own jobs, and the accounts that they coordinate.
#[derive(Clone, Debug)]
pub struct Viewer {
    login: String,
    /// Clusters and accounts.
    coordinated: Vec<(String, String)>,
}

impl Viewer {
    pub fn sees(&self, cluster: &str, account: Option<&str>, user: Option<&str>) -> bool {
        let is_meant = |(of, name): &(String, String)| of == cluster && account == Some(name);
        user == Some(&self.login) || self.coordinated.iter().any(is_meant)
    }

    pub(crate) fn enter(&self, store: &Store) -> Result<()> {
        let accounts = self
            .coordinated
            .iter()
            .map(|(cluster, account)| literal(&format!("{cluster}/{account}")));
        let (before, after) = statement(SQL, "enter").split_once("{login}").unwrap_or_default();
        let after = after.replace("{coordinated}", &accounts.format(", ").to_string());
        store.run_script(&[before, &literal(&self.login), &after].concat())
    }
}

impl Store {
    pub fn viewer(&self, login: &str) -> Result<Viewer> {
        let coordinated = self.rows(statement(SQL, "coordinated"), &params!["login" => login])?;
        Ok(Viewer { login: login.to_owned(), coordinated })
    }

    /// Another connection to a server's store, on which nothing exists that `login` may not see.
    pub fn connect_as(&self, login: &str) -> Result<Self> {
        if !self.has_stand_ins.get() {
            self.connect()?.make_stand_ins()?;
            self.has_stand_ins.set(true);
        }
        let mut store = self.connect()?;
        let viewer = store.viewer(login)?;
        viewer.enter(&store)?;
        store.scope = Some(viewer);
        Ok(store)
    }

    fn make_stand_ins(&self) -> Result<()> {
        let tables: Vec<String> = self.map_rows(statement(SQL, "tables"), &[], |row| row.get(0))?;
        let listed = |name| {
            statement(SQL, name)
                .lines()
                .filter(|line| !line.starts_with("--"))
                .flat_map(str::split_whitespace)
        };
        let steps = (tables.iter().map(|table| ("hide", table.as_str())))
            .chain(listed("whole").map(|table| ("show", table)))
            .chain(listed("sums").map(|table| ("show_sums", table)));
        let stand_ins: String =
            steps.map(|(step, table)| statement(SQL, step).replace("{table}", table)).collect();
        self.run_script(
            &[statement(SQL, "begin"), &stand_ins, statement(SQL, "visible"), VIEWS, "COMMIT"]
                .concat(),
        )
    }
}
