//! The types that the port has, and DuckDB's names for them.

use postgres_types::{Kind, Type};

/// Each with its array's type, its name in SQL, and DuckDB's.
pub const ALL: [(Type, Type, &str, &str); 17] = [
    (Type::BOOL, Type::BOOL_ARRAY, "boolean", "BOOLEAN"),
    (Type::BYTEA, Type::BYTEA_ARRAY, "bytea", "BLOB"),
    (Type::INT8, Type::INT8_ARRAY, "bigint", "BIGINT"),
    (Type::INT2, Type::INT2_ARRAY, "smallint", "SMALLINT"),
    (Type::INT4, Type::INT4_ARRAY, "integer", "INTEGER"),
    (Type::TEXT, Type::TEXT_ARRAY, "text", "VARCHAR"),
    (Type::JSON, Type::JSON_ARRAY, "json", "JSON"),
    (Type::FLOAT4, Type::FLOAT4_ARRAY, "real", "FLOAT"),
    (Type::FLOAT8, Type::FLOAT8_ARRAY, "double precision", "DOUBLE"),
    (Type::DATE, Type::DATE_ARRAY, "date", "DATE"),
    (Type::TIME, Type::TIME_ARRAY, "time without time zone", "TIME"),
    (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY, "timestamp without time zone", "TIMESTAMP"),
    (
        Type::TIMESTAMPTZ,
        Type::TIMESTAMPTZ_ARRAY,
        "timestamp with time zone",
        "TIMESTAMP WITH TIME ZONE",
    ),
    (Type::INTERVAL, Type::INTERVAL_ARRAY, "interval", "INTERVAL"),
    (Type::NUMERIC, Type::NUMERIC_ARRAY, "numeric", "DECIMAL"),
    (Type::VARCHAR, Type::VARCHAR_ARRAY, "character varying", "VARCHAR"),
    (Type::OID, Type::OID_ARRAY, "oid", "BIGINT"),
];

pub fn element_of(array: &Type) -> Option<&Type> {
    match array.kind() {
        Kind::Array(element) => Some(element),
        _ => None,
    }
}

pub fn array_of(element: &Type) -> Option<Type> {
    ALL.into_iter().find(|(own, ..)| own == element).map(|(_, array, ..)| array)
}

/// Of a type that is not an array's.
pub fn in_duckdb(of: &Type) -> Option<&'static str> {
    ALL.into_iter().find(|(own, ..)| own == of).map(|(.., name)| name)
}

/// The nearest to one of DuckDB's, in any of its spellings. A map or a struct is JSON.
pub fn nearest(name: &str) -> Type {
    let name = name.to_uppercase();
    // asyncpg asks about any array but this and text's, and the answer has the catalog's numbers in one.
    if name == "UINTEGER[]" {
        return Type::OID_ARRAY;
    }
    if let Some((element, _)) = name.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
        let element = Some(nearest(element)).filter(|it| *it != Type::JSON);
        return element.and_then(|it| array_of(&it)).unwrap_or(Type::JSON);
    }
    match name.split('(').next().unwrap_or_default() {
        "TINYINT" | "UTINYINT" | "INT2" => Type::INT2,
        "USMALLINT" | "INT4" | "INT" => Type::INT4,
        "UINTEGER" | "INT8" => Type::INT8,
        "UBIGINT" | "HUGEINT" | "UHUGEINT" | "NUMERIC" => Type::NUMERIC,
        "FLOAT8" => Type::FLOAT8,
        "FLOAT4" => Type::FLOAT4,
        "BOOL" => Type::BOOL,
        "TIMESTAMPTZ" => Type::TIMESTAMPTZ,
        "TIMESTAMP_S" | "TIMESTAMP_MS" | "TIMESTAMP_NS" => Type::TIMESTAMP,
        "MAP" | "STRUCT" | "JSONB" => Type::JSON,
        other => ALL.into_iter().find(|(.., own)| *own == other).map_or(Type::TEXT, |it| it.0),
    }
}

pub fn is_integer(of: &Type) -> bool {
    [Type::INT2, Type::INT4, Type::INT8].contains(of)
}

pub fn is_float(of: &Type) -> bool {
    [Type::FLOAT4, Type::FLOAT8].contains(of)
}

pub fn is_exact(of: &Type) -> bool {
    is_integer(of) || *of == Type::NUMERIC
}

pub fn is_moment(of: &Type) -> bool {
    [Type::DATE, Type::TIMESTAMP, Type::TIMESTAMPTZ].contains(of)
}
