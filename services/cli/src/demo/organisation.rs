//! The synthetic centre's departments, accounts and users. No one has a name, since no one is real.

use itertools::Itertools;

pub struct Account {
    pub name: &'static str,
    pub department: &'static str,
    funder: &'static str,
    /// How many jobs it submits, against the others.
    pub weight: u32,
    /// How many in a hundred of those use GPUs.
    pub gpu_percent: u32,
}

const fn account(
    name: &'static str,
    department: &'static str,
    funder: &'static str,
    [weight, gpu_percent]: [u32; 2],
) -> Account {
    Account { name, department, funder, weight, gpu_percent }
}

pub const ACCOUNTS: [Account; 14] = [
    account("lattice", "Physics", "Research council", [14, 15]),
    account("plasma", "Physics", "Industry", [9, 0]),
    account("optics", "Physics", "University", [4, 5]),
    account("genomes", "Biology", "Foundation", [13, 5]),
    account("proteins", "Biology", "Research council", [7, 55]),
    account("ecology", "Biology", "University", [2, 0]),
    account("catalysis", "Chemistry", "Industry", [9, 10]),
    account("polymers", "Chemistry", "Research council", [5, 20]),
    account("climate", "Geoscience", "Research council", [11, 0]),
    account("seismic", "Geoscience", "Industry", [4, 10]),
    account("vision", "Informatics", "Industry", [6, 85]),
    account("language", "Informatics", "Foundation", [5, 90]),
    account("turbines", "Engineering", "Industry", [6, 0]),
    account("materials", "Engineering", "University", [3, 10]),
];
pub const CLUSTERS: [&str; 2] = ["north", "south"];
pub const USERS_OF_AN_ACCOUNT: usize = 6;

/// An account's first member is its PI.
pub fn login(account: usize, member: usize) -> String {
    format!("user{:02}", account * USERS_OF_AN_ACCOUNT + member + 1)
}

/// As sacctmgr lists them.
pub fn associations() -> String {
    let mut rows = vec!["|root|||1".to_owned()];
    for (number, Account { name, department, weight, .. }) in ACCOUNTS.iter().enumerate() {
        let parent = department.to_lowercase();
        rows.extend([format!("|{parent}||root|10"), format!("|{name}||{parent}|{weight}")]);
        rows.extend((0..USERS_OF_AN_ACCOUNT).map(|it| format!("|{name}|{}||1", login(number, it))));
    }
    let rows = CLUSTERS.iter().cartesian_product(rows.iter().unique());
    format!(
        "Cluster|Account|User|ParentName|Share\n{}\n",
        rows.map(|(cluster, row)| format!("{cluster}{row}")).join("\n")
    )
}

/// For `account import`. The first PI leads two accounts.
pub fn attributes() -> String {
    let rows =
        ACCOUNTS.iter().enumerate().map(|(number, Account { name, department, funder, .. })| {
            let pi = login(if number == 2 { 0 } else { number }, 0);
            format!("{name},{pi},{department},{funder},P-{}\n", 101 + number)
        });
    format!("account,pi,department,funder,code\n{}", rows.collect::<String>())
}
