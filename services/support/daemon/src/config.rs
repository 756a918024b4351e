//! The configuration file. `deploy/sledger.toml` documents each key, and a test checks it against
//! these types.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub log: Log,
    pub kafka: Kafka,
    pub collect: Collect,
    pub agent: Agent,
    pub server: Server,
    pub sql: Sql,
    pub access: Access,
    pub notices: Notices,
    pub retention: Retention,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    pub brokers: Option<String>,
    pub topic_prefix: String,
    #[serde(deserialize_with = "librdkafka_settings")]
    pub settings: BTreeMap<String, Secret>,
    pub registry: Option<Registry>,
}

impl Default for Kafka {
    fn default() -> Self {
        let topic_prefix = "sledger.".into();
        Self { brokers: None, topic_prefix, settings: BTreeMap::new(), registry: None }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    /// A secret, since the URL may contain a password.
    pub url: Secret,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    pub interval_s: NonZeroU32,
    pub site_interval_s: u32,
    pub sshare_interval_s: u32,
    pub overlap_s: u32,
    pub timeout_s: NonZeroU32,
    pub since: Option<String>,
    pub drop_fields: Vec<String>,
    pub slurm_bin: Option<PathBuf>,
}

impl Default for Collect {
    fn default() -> Self {
        Self {
            interval_s: const { NonZeroU32::new(60).unwrap() },
            site_interval_s: 300,
            sshare_interval_s: 3600,
            overlap_s: 600,
            timeout_s: const { NonZeroU32::new(300).unwrap() },
            since: None,
            drop_fields: Vec::new(),
            slurm_bin: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub spool: Option<PathBuf>,
    pub spool_limit_kib: NonZeroU32,
}

impl Default for Agent {
    fn default() -> Self {
        Self { spool: None, spool_limit_kib: const { NonZeroU32::new(1 << 20).unwrap() } }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: SocketAddr,
    pub postgres: Option<SocketAddr>,
    pub socket: Option<PathBuf>,
    pub tls: Option<Tls>,
    pub allow_plain_text: bool,
    pub collect: bool,
    pub group: Option<String>,
    #[serde(deserialize_with = "cluster_names")]
    pub clusters: Vec<String>,
    #[serde(rename = "topic")]
    pub topics: Vec<Topic>,
}

impl Default for Server {
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, 9477).into();
        Self {
            listen,
            postgres: None,
            socket: None,
            tls: None,
            allow_plain_text: false,
            collect: false,
            group: None,
            clusters: Vec::new(),
            topics: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    pub name: String,
    #[serde(deserialize_with = "cluster_names")]
    pub clusters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sql {
    pub timeout_s: NonZeroU32,
    pub memory_mib: NonZeroU32,
    pub at_once: NonZeroU32,
}

impl Default for Sql {
    fn default() -> Self {
        Self {
            timeout_s: const { NonZeroU32::new(120).unwrap() },
            memory_mib: const { NonZeroU32::new(2048).unwrap() },
            at_once: const { NonZeroU32::new(4).unwrap() },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub operators: Vec<String>,
    pub analysts: Vec<String>,
    pub munge: bool,
    pub munge_socket: Option<PathBuf>,
    pub login_s: NonZeroU32,
    #[serde(rename = "token")]
    pub tokens: Vec<Token>,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub header: String,
    pub peers: Vec<IpAddr>,
    pub secret: Option<Secret>,
    #[serde(default)]
    pub suffix: String,
}

impl Default for Access {
    fn default() -> Self {
        let (operators, analysts, munge, munge_socket, tokens, proxy) = Default::default();
        let login_s = const { NonZeroU32::new(8 * 3600).unwrap() };
        Self { operators, analysts, munge, munge_socket, login_s, tokens, proxy }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub user: String,
    pub role: Option<TokenRole>,
    #[serde(deserialize_with = "sha256")]
    pub sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenRole {
    User,
    Analyst,
    Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub keep_days: Option<NonZeroU32>,
    pub users: bool,
    pub every_days: NonZeroU32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep_days: None, users: false, every_days: const { NonZeroU32::new(7).unwrap() } }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notices {
    #[serde(deserialize_with = "percentages")]
    pub used_percent: Vec<u32>,
    pub days_before_end: Vec<u32>,
    pub interval_s: NonZeroU32,
    pub smtp: Option<Smtp>,
    pub webhook: Option<Webhook>,
}

impl Default for Notices {
    fn default() -> Self {
        Self {
            used_percent: vec![80, 100],
            days_before_end: vec![14],
            interval_s: const { NonZeroU32::new(60).unwrap() },
            smtp: None,
            webhook: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    /// A secret, since the URL may contain a password.
    pub url: Secret,
    pub from: String,
    #[serde(default)]
    pub to: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// A secret, since a chat service's URL is all that it takes to post there.
    pub url: Secret,
    pub token: Option<Secret>,
}

/// A value that is never shown, not even in the message that says what is wrong with it.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    fn of(value: toml::Value) -> Result<Self, &'static str> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Integer(number) => Ok(Self(number.to_string())),
            toml::Value::Boolean(flag) => Ok(Self(flag.to_string())),
            _ => Err("expected a string in quotation marks"),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::of(toml::Value::deserialize(input)?).map_err(D::Error::custom)
    }
}

/// Flattens nested tables into dotted keys, since TOML reads an unquoted `sasl.username` as a
/// nested table.
fn librdkafka_settings<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, Secret>, D::Error> {
    let toml::Value::Table(table) = toml::Value::deserialize(input)? else {
        return Err(D::Error::custom("expected a table"));
    };
    let (mut open, mut settings) = (Vec::from_iter(table), BTreeMap::new());
    while let Some((key, value)) = open.pop() {
        if let toml::Value::Table(inner) = value {
            open.extend(inner.into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)));
        } else {
            let value = Secret::of(value).map_err(|why| D::Error::custom(format!("{key}: {why}")));
            settings.insert(key, value?);
        }
    }
    Ok(settings)
}

fn sha256<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let digest = Secret::deserialize(input)?.0.to_lowercase();
    match digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(digest),
        false => Err(D::Error::custom(
            "expected the 64 digits that `sledger token` prints, and not the token",
        )),
    }
}

fn percentages<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u32>, D::Error> {
    let shares: Vec<u32> = Vec::deserialize(input)?;
    match shares.iter().all(|percent| (1..=100).contains(percent)) {
        true => Ok(shares),
        false => Err(D::Error::custom("expected whole percentages from 1 to 100")),
    }
}

fn cluster_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let mut names: Vec<String> = Vec::deserialize(input)?;
    names.iter_mut().for_each(|name| *name = name.to_lowercase());
    names.sort();
    match names.iter().find(|name| name.is_empty() || name.contains([',', ' '])) {
        Some(name) => Err(D::Error::custom(format!("{name:?} is not the name of one cluster"))),
        None => Ok(names),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    reason: String,
}

impl Config {
    /// The defaults, if there is no file.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = fs::read_to_string(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text))
            .map_err(|reason| ConfigError { path: path.to_owned(), reason })
    }

    /// Words its own errors, since the TOML library's message quotes the line, which may contain a
    /// password.
    fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let (line, message) =
                (before.filter(|&byte| byte == b'\n').count() + 1, error.message());
            match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type"))
            {
                Some((_, expected)) => format!("line {line}: invalid type, expected {expected}"),
                None => format!("line {line}: {message}"),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: &str = include_str!("../../../../deploy/sledger.toml");

    #[test]
    fn the_example_shows_the_defaults_and_its_commented_keys_are_valid() {
        assert_eq!(Config::parse(EXAMPLE), Ok(Config::default()));

        let uncommented = EXAMPLE.lines().filter(|line| !line.starts_with("# "));
        let text: Vec<&str> = uncommented.map(|line| line.trim_start_matches('#')).collect();
        let config = Config::parse(&text.join("\n")).expect("it is valid");

        assert_eq!(config.kafka.settings["sasl.mechanism"].expose(), "SCRAM-SHA-512");
        assert_eq!(config.server.topics[0].clusters, ["west"]);
    }

    #[test]
    fn a_fault_is_placed_and_no_secret_is_quoted() {
        for (text, reason) in [
            ("[kafka]\nbroker = 'a'", "line 2: unknown field `broker`"),
            ("[kafka]\nregistry = 'https://u:hunter2@host'", "line 2: invalid type"),
            ("[collect]\ninterval_s = 0", "line 2: invalid value"),
            ("[kafka.settings]\n\nsasl.password = hunter2", "line 3: "),
            ("[kafka.settings]\nsasl.password = ['hunter2']", "sasl.password: expected a string"),
            ("[kafka.registry]\nurl = 'a'\npasword = 'hunter2'", "line 3: unknown field `pasword`"),
            ("[[access.token]]\nuser = 'a'\nsha256 = 'hunter2'", "line 3: expected the 64 digits"),
            ("[server]\nclusters = ['east,west']", "is not the name of one cluster"),
        ] {
            let error = Config::parse(text).expect_err(text);
            assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
        }
    }
}
