-- What clients ask about the server and its catalog. They are named as in functions.sql.

CREATE TEMP MACRO "pg.current_setting/1"(wanted) AS coalesce(
    (SELECT listed.setting FROM "pg.settings" AS listed WHERE lower(listed.name) = lower(wanted)),
    error('unrecognized configuration parameter ' || wanted)
);
CREATE TEMP MACRO "pg.version/0"() AS 'PostgreSQL ' || "pg.current_setting/1"('server_version') || ' (sledger, on DuckDB ' || version() || ')';
CREATE TEMP MACRO "pg.current_database/0"() AS 'sledger';
CREATE TEMP MACRO "pg.current_schema/0"() AS 'public';
CREATE TEMP MACRO "pg.current_schemas/1"(with_implicit) AS if(with_implicit, ['pg_catalog', 'public'], ['public']);
CREATE TEMP MACRO "pg.pg_get_userbyid/1"(owner) AS 'sledger';
CREATE TEMP MACRO "pg.pg_encoding_to_char/1"(encoding) AS 'UTF8';
CREATE TEMP MACRO "pg.pg_advisory_unlock_all/0"() AS '';
CREATE TEMP MACRO "pg.pg_is_in_recovery/0"() AS false;
CREATE TEMP MACRO "pg.pg_backend_pid/0"() AS 0;
CREATE TEMP MACRO "pg.parse_ident/1"(name) AS [trim(part, chr(34)) FOR part IN string_split(name, '.')];

CREATE TEMP MACRO "pg.to_regclass/1"(wanted) AS if(
    "pg.parse_ident/1"(wanted)[-1] = 'pg_class', 1259,
    (SELECT any_value(listed.view_oid) FROM "pg.columns" AS listed WHERE listed.view_name = "pg.parse_ident/1"(wanted)[-1])
);
CREATE TEMP MACRO "pg.name_of_class"(wanted) AS (SELECT any_value(listed.view_name) FROM "pg.columns" AS listed WHERE listed.view_oid = wanted);
CREATE TEMP MACRO "pg.to_regtype/1"(wanted) AS (SELECT listed.oid FROM "pg.types" AS listed WHERE wanted IN (listed.name, listed.in_sql));
CREATE TEMP MACRO "pg.format_type/2"(wanted, modifier) AS
    (SELECT listed.in_sql || if(listed.oid = wanted, '', '[]') FROM "pg.types" AS listed WHERE wanted IN (listed.oid, listed.array_oid));
CREATE TEMP MACRO "pg.pg_typeof/1"(x) AS coalesce(
    (SELECT arg_min(listed.in_sql, listed.oid) FILTER (listed.name <> 'oid') FROM "pg.types" AS listed WHERE listed.in_duckdb = split_part(typeof(x), '(', 1)),
    if(typeof(x) IN ('HUGEINT', 'UBIGINT'), 'numeric', lower(typeof(x)))
);

CREATE TEMP MACRO "pg.obj_description/1"(wanted) AS
    (SELECT any_value(listed.view_description) FROM "pg.columns" AS listed WHERE listed.view_oid = wanted);
CREATE TEMP MACRO "pg.obj_description/2"(wanted, catalog) AS "pg.obj_description/1"(wanted);
CREATE TEMP MACRO "pg.col_description/2"(wanted, place) AS
    (SELECT listed.description FROM "pg.columns" AS listed WHERE listed.view_oid = wanted AND listed.position = place);

-- The views have no defaults, keys or files, and how they are made is not part of the contract.
CREATE TEMP MACRO "pg.pg_get_expr/2"(expression, relation) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_expr/3"(expression, relation, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_viewdef/1"(relation) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_viewdef/2"(relation, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_ruledef/2"(rule, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_triggerdef/2"(trigger, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_constraintdef/2"(key, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_indexdef/3"(index, place, is_pretty) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_partkeydef/1"(relation) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_get_serial_sequence/2"(relation, name) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg.pg_table_size/1"(relation) AS 0::BIGINT;
CREATE TEMP MACRO "pg.pg_relation_size/1"(relation) AS 0::BIGINT;
CREATE TEMP MACRO "pg.pg_total_relation_size/1"(relation) AS 0::BIGINT;
CREATE TEMP MACRO "pg.pg_get_function_result/1"(function) AS NULL::VARCHAR;
CREATE TEMP MACRO "pg._pg_expandarray/1"(key_columns) AS NULL::STRUCT(x INTEGER, n INTEGER);
CREATE TEMP MACRO "pg.pg_get_keywords"() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords();
