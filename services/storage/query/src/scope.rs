//! Connections that are restricted to what one user may see.

use itertools::Itertools;
use sledger_slurm::names::UserName;

use sledger_store::sql::{literal, params, statement};
use sledger_store::{Store, VIEWS};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/scope.sql");

/// Someone who sees their own jobs, and the accounts that they coordinate or are the PI of.
#[derive(Clone, Debug)]
pub struct Viewer {
    login: UserName,
    /// The cluster and name of each of those accounts.
    pub(crate) coordinated: Vec<(String, String)>,
}

impl Viewer {
    pub fn sees(&self, cluster: &str, account: Option<&str>, user: Option<&str>) -> bool {
        let is_meant = |(of, name): &(String, String)| of == cluster && account == Some(name);
        user == Some(self.login.as_str()) || self.coordinated.iter().any(is_meant)
    }

    /// The statements that confine a connection to what this viewer may see.
    fn script(&self) -> String {
        let accounts = self
            .coordinated
            .iter()
            .map(|(cluster, account)| literal(&format!("{cluster}/{account}")));
        let (before, after) = statement(SQL, "enter").split_once("{login}").unwrap_or_default();
        let after = after.replace("{coordinated}", &accounts.format(", ").to_string());
        [before, &literal(&self.login), &after].concat()
    }
}

/// Makes connections for a server's readers.
pub struct Connections {
    store: Store,
    /// True once the filtered views, which replace the tables on users' connections, have been
    /// created.
    has_filtered_views: bool,
}

impl Connections {
    pub fn to(store: &Store) -> Result<Self> {
        Ok(Self { store: store.connect()?, has_filtered_views: false })
    }

    pub fn connect(&self) -> Result<Store> {
        self.store.connect()
    }

    /// A connection that shows only what `login` may see.
    pub fn connect_as(&mut self, login: &UserName) -> Result<(Store, Viewer)> {
        if !self.has_filtered_views {
            Query::of(&self.connect()?).create_filtered_views()?;
            self.has_filtered_views = true;
        }
        let store = self.connect()?;
        let viewer = Query::of(&store).viewer(login)?;
        Ok((store.confined_by(viewer.script())?, viewer))
    }
}

impl Query<'_> {
    pub fn viewer(&self, login: &UserName) -> Result<Viewer> {
        // By the real clock. With `--now`, a former PI could otherwise see the present.
        let params =
            params!["login" => login.as_str(), "now" => jiff::Timestamp::now().as_second()];
        let coordinated = self.rows(statement(SQL, "coordinated"), &params)?;
        Ok(Viewer { login: login.clone(), coordinated })
    }

    fn create_filtered_views(&self) -> Result<()> {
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
