//! Avro's schema resolution: a record of one schema, written again in the layout of another.
//!
//! apache-avro resolves a union by the shape of its value, and would read a step as a job. Here
//! everything goes by name. Nothing is dropped either: a schema with a field or type that ours
//! lacks is refused.

mod plan;

use apache_avro::Schema;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use plan::{Field, Plan};

use crate::binary::Malformed;

/// Far deeper than our schemas, none of which refers to itself.
const MAX_DEPTH: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("its schema is not one that this sledger reads: {0}")]
pub struct Incompatible(String);

pub struct Resolver {
    plan: Plan,
    changes_nothing: bool,
}

impl Resolver {
    pub fn new(writer_json: &str, reader_json: &str) -> Result<Self, Incompatible> {
        let refuse = |error: apache_avro::Error| Incompatible(error.to_string());
        let writer = Schema::parse_str(writer_json).map_err(refuse)?;
        let reader = Schema::parse_str(reader_json).map_err(refuse)?;
        let theirs = ResolvedSchema::try_from(&writer).map_err(refuse)?;
        let ours = ResolvedSchema::try_from(&reader).map_err(refuse)?;
        let planner = Planner { theirs: theirs.get_names(), ours: ours.get_names() };
        let plan = planner.plan(&writer, &reader, 0).map_err(Incompatible)?;
        let changes_nothing = writer.canonical_form() == reader.canonical_form();
        Ok(Self { plan, changes_nothing })
    }

    pub fn changes_nothing(&self) -> bool {
        self.changes_nothing
    }

    /// Takes the writer's record off the front of `bytes`, and gives it in our layout.
    pub fn rewrite(&self, bytes: &mut &[u8]) -> Result<Vec<u8>, Malformed> {
        self.plan.rewrite(bytes)
    }
}

struct Planner<'a> {
    theirs: &'a NamesRef<'a>,
    ours: &'a NamesRef<'a>,
}

fn defined<'a>(schema: &'a Schema, names: &NamesRef<'a>) -> &'a Schema {
    match schema {
        Schema::Ref { name } => names.get(name).copied().unwrap_or(schema),
        _ => schema,
    }
}

impl Planner<'_> {
    fn plan(&self, theirs: &Schema, ours: &Schema, depth: usize) -> Result<Plan, String> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply".into());
        }
        let inner = |theirs, ours| self.plan(theirs, ours, depth + 1);
        let (theirs, ours) = (defined(theirs, self.theirs), defined(ours, self.ours));
        let no_place = || match theirs.name() {
            Some(name) => format!("there is no place for {name}"),
            None => format!("there is no place for {}", theirs.canonical_form()),
        };
        Ok(match (theirs, ours) {
            (Schema::Union(union), _) => {
                let branches = union.variants().iter().map(|branch| inner(branch, ours));
                Plan::union(branches.collect::<Result<_, _>>()?)
            }
            (_, Schema::Union(union)) => {
                let is_null = |schema: &Schema| matches!(schema, Schema::Null);
                let (at, branch) = (union.variants().iter().enumerate())
                    .find(|(_, branch)| {
                        branch.name() == theirs.name() && is_null(branch) == is_null(theirs)
                    })
                    .ok_or_else(no_place)?;
                Plan::Branch(at, Box::new(inner(theirs, branch)?))
            }
            _ if theirs.name() != ours.name() => return Err(no_place()),
            (Schema::Record(theirs), Schema::Record(ours)) => {
                let name = &ours.name;
                if let Some(field) =
                    theirs.fields.iter().find(|field| !ours.lookup.contains_key(&field.name))
                {
                    return Err(format!("{name} has no field {}", field.name));
                }
                let fields = ours.fields.iter().map(|field| match theirs.lookup.get(&field.name) {
                    Some(&at) => inner(&theirs.fields[at].schema, &field.schema)
                        .map(|plan| Field::Written(at, plan))
                        .map_err(|reason| format!("{}: {reason}", field.name)),
                    None if field.default.as_ref().is_some_and(is_empty) => Ok(Field::Default),
                    None => Err(format!("{name} lacks {}, which has no default", field.name)),
                });
                Plan::record(fields.collect::<Result<_, _>>()?)
            }
            (Schema::Enum(theirs), Schema::Enum(ours)) => {
                let indexes = theirs.symbols.iter().map(|symbol| {
                    let at = ours.symbols.iter().position(|own| own == symbol);
                    at.ok_or_else(|| format!("{} has no symbol {symbol}", ours.name))
                });
                Plan::Enum(indexes.collect::<Result<_, _>>()?)
            }
            (Schema::Array(theirs), Schema::Array(ours)) => {
                Plan::Array(Box::new(inner(&theirs.items, &ours.items)?))
            }
            (Schema::Map(theirs), Schema::Map(ours)) => {
                Plan::Map(Box::new(inner(&theirs.types, &ours.types)?))
            }
            (Schema::Null, Schema::Null) => Plan::Null,
            (Schema::Boolean, Schema::Boolean) | (Schema::Int | Schema::Long, Schema::Long) => {
                Plan::Number
            }
            (Schema::String, Schema::String) | (Schema::Bytes, Schema::Bytes) => Plan::Bytes,
            _ => return Err(no_place()),
        })
    }
}

fn is_empty(default: &serde_json::Value) -> bool {
    matches!(default.to_string().as_str(), "null" | "false" | "0" | "\"\"" | "[]" | "{}")
}
