-- As much of PostgreSQL's catalog as its clients read. It has one database, in whose schema
-- `public` are the ledger's views. The numbers 11, 2200 and 1259 are PostgreSQL's own, for
-- pg_catalog, public and pg_class.

CREATE TEMP VIEW "pg.pg_database" AS SELECT
    1::BIGINT AS oid, 'sledger' AS datname, 10::BIGINT AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
    true AS datallowconn, -1 AS datconnlimit, 0::BIGINT AS dattablespace, 'C' AS datcollate, 'C.UTF-8' AS datctype,
    NULL::VARCHAR AS daticulocale, NULL::VARCHAR[] AS datacl;
CREATE TEMP VIEW "pg.pg_roles" AS SELECT
    10::BIGINT AS oid, 'sledger' AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb,
    true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls;
CREATE TEMP VIEW "pg.pg_namespace" AS
SELECT oid::BIGINT AS oid, nspname, 10::BIGINT AS nspowner, NULL::VARCHAR[] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) AS listed(oid, nspname);
CREATE TEMP VIEW "pg.pg_settings" AS FROM "pg.settings";

CREATE TEMP VIEW "pg.pg_type" AS
SELECT
    unnest([oid, array_oid])::BIGINT AS oid, unnest([name, '_' || name]) AS typname, 11::BIGINT AS typnamespace, 10::BIGINT AS typowner,
    -1::SMALLINT AS typlen, 'b' AS typtype,
    unnest([
        CASE
            WHEN name = 'bool' THEN 'B' WHEN name IN ('text', 'varchar') THEN 'S' WHEN name = 'interval' THEN 'T'
            WHEN name IN ('bytea', 'json') THEN 'U' WHEN name = 'date' OR prefix(name, 'time') THEN 'D' ELSE 'N'
        END,
        'A'
    ]) AS typcategory,
    ',' AS typdelim, 0::BIGINT AS typrelid, unnest([0, oid])::BIGINT AS typelem, unnest([array_oid, 0])::BIGINT AS typarray,
    unnest([prefix_of || 'in', 'array_in']) AS typinput, unnest([prefix_of || 'recv', 'array_recv']) AS typreceive,
    unnest([prefix_of || 'send', 'array_send']) AS typsend, false AS typnotnull, 0::BIGINT AS typbasetype, -1 AS typtypmod,
    0 AS typndims, 0::BIGINT AS typcollation, NULL::VARCHAR AS typdefault, true AS typisdefined
FROM (SELECT *, name || if(name IN ('json', 'date', 'interval', 'numeric') OR prefix(name, 'time'), '_', '') AS prefix_of FROM "pg.types");

CREATE TEMP VIEW "pg.pg_class" AS
SELECT DISTINCT
    view_oid::BIGINT AS oid, view_name AS relname, 2200::BIGINT AS relnamespace, 0::BIGINT AS reltype, 0::BIGINT AS reloftype,
    10::BIGINT AS relowner, 0::BIGINT AS relam, 0::BIGINT AS reltablespace, 0 AS relpages, -1::FLOAT AS reltuples,
    0::BIGINT AS reltoastrelid, false AS relhasindex, false AS relisshared, 'p' AS relpersistence, 'v' AS relkind,
    (count(*) OVER (PARTITION BY view_oid))::SMALLINT AS relnatts, 0::SMALLINT AS relchecks, false AS relhasrules, false AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'n' AS relreplident,
    false AS relispartition, NULL::VARCHAR[] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM "pg.columns";
CREATE TEMP VIEW "pg.pg_attribute" AS
SELECT
    view_oid::BIGINT AS attrelid, name AS attname, type_oid::UINTEGER AS atttypid, -1::SMALLINT AS attlen, position::SMALLINT AS attnum,
    0 AS attndims, -1 AS atttypmod, 'p' AS attstorage, '' AS attcompression, false AS attnotnull, false AS atthasdef, '' AS attidentity,
    '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::BIGINT AS attcollation, -1 AS attstattarget,
    NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
FROM "pg.columns";
CREATE TEMP VIEW "pg.pg_description" AS
SELECT view_oid::BIGINT AS objoid, 1259::BIGINT AS classoid, position AS objsubid, description FROM "pg.columns"
UNION
SELECT view_oid, 1259::BIGINT, 0, view_description FROM "pg.columns";
CREATE TEMP VIEW "pg.pg_views" AS
SELECT 'public' AS schemaname, relname AS viewname, 'sledger' AS viewowner, NULL::VARCHAR AS definition FROM "pg.pg_class";

CREATE TEMP VIEW "pg.information_schema.schemata" AS
SELECT 'sledger' AS catalog_name, nspname AS schema_name, 'sledger' AS schema_owner FROM "pg.pg_namespace";
CREATE TEMP VIEW "pg.information_schema.tables" AS
SELECT 'sledger' AS table_catalog, 'public' AS table_schema, relname AS table_name, 'VIEW' AS table_type, 'NO' AS is_insertable_into
FROM "pg.pg_class";
CREATE TEMP VIEW "pg.information_schema.views" AS
SELECT table_catalog, table_schema, table_name, NULL::VARCHAR AS view_definition, 'NO' AS is_updatable FROM "pg.information_schema.tables";
CREATE TEMP VIEW "pg.information_schema.columns" AS
SELECT
    'sledger' AS table_catalog, 'public' AS table_schema, view_name AS table_name, columns.name AS column_name,
    position AS ordinal_position, NULL::VARCHAR AS column_default, 'YES' AS is_nullable,
    if(type_oid = oid, in_sql, 'ARRAY') AS data_type, NULL::INTEGER AS character_maximum_length, NULL::INTEGER AS numeric_precision,
    NULL::INTEGER AS numeric_scale, 'pg_catalog' AS udt_schema, if(type_oid = oid, '', '_') || types.name AS udt_name,
    'NO' AS is_identity, 'NEVER' AS is_generated
FROM "pg.columns" AS columns JOIN "pg.types" AS types ON type_oid IN (oid, array_oid);

-- The ledger has none of these.
CREATE TEMP VIEW "pg.pg_am" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS amname, NULL::VARCHAR AS amtype
WHERE false;
CREATE TEMP VIEW "pg.pg_attrdef" AS SELECT
    NULL::BIGINT AS oid, NULL::BIGINT AS adrelid, NULL::BIGINT AS adnum, NULL::VARCHAR AS adbin
WHERE false;
CREATE TEMP VIEW "pg.pg_auth_members" AS SELECT
    NULL::BIGINT AS roleid, NULL::BIGINT AS member
WHERE false;
CREATE TEMP VIEW "pg.pg_collation" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS collname, NULL::BIGINT AS collnamespace
WHERE false;
CREATE TEMP VIEW "pg.pg_constraint" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS conname, NULL::BIGINT AS connamespace, NULL::VARCHAR AS contype,
    NULL::BIGINT AS conrelid, NULL::BIGINT AS contypid, NULL::BIGINT AS conindid, NULL::BIGINT AS confrelid,
    NULL::BIGINT[] AS conkey, NULL::BIGINT[] AS confkey, NULL::VARCHAR AS confupdtype, NULL::VARCHAR AS confdeltype,
    NULL::BOOLEAN AS condeferrable, NULL::BOOLEAN AS condeferred, NULL::BOOLEAN AS connoinherit, NULL::BOOLEAN AS convalidated,
    NULL::BIGINT AS conparentid
WHERE false;
CREATE TEMP VIEW "pg.pg_depend" AS SELECT
    NULL::BIGINT AS classid, NULL::BIGINT AS objid, NULL::BIGINT AS objsubid, NULL::BIGINT AS refclassid,
    NULL::BIGINT AS refobjid, NULL::BIGINT AS refobjsubid, NULL::VARCHAR AS deptype
WHERE false;
CREATE TEMP VIEW "pg.pg_enum" AS SELECT
    NULL::BIGINT AS oid, NULL::BIGINT AS enumtypid, NULL::BIGINT AS enumsortorder, NULL::VARCHAR AS enumlabel
WHERE false;
CREATE TEMP VIEW "pg.pg_extension" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS extname, NULL::BIGINT AS extnamespace, NULL::VARCHAR AS extversion
WHERE false;
CREATE TEMP VIEW "pg.pg_index" AS SELECT
    NULL::BIGINT AS indexrelid, NULL::BIGINT AS indrelid, NULL::BIGINT AS indnatts, NULL::BIGINT AS indnkeyatts,
    NULL::BOOLEAN AS indisunique, NULL::BOOLEAN AS indnullsnotdistinct, NULL::BOOLEAN AS indisprimary, NULL::BOOLEAN AS indisclustered,
    NULL::BOOLEAN AS indisvalid, NULL::BIGINT[] AS indkey, NULL::BIGINT[] AS indclass, NULL::BIGINT[] AS indoption,
    NULL::VARCHAR AS indexprs, NULL::VARCHAR AS indpred
WHERE false;
CREATE TEMP VIEW "pg.pg_inherits" AS SELECT
    NULL::BIGINT AS inhrelid, NULL::BIGINT AS inhparent, NULL::BIGINT AS inhseqno, NULL::BOOLEAN AS inhdetachpending
WHERE false;
CREATE TEMP VIEW "pg.pg_matviews" AS SELECT
    NULL::VARCHAR AS schemaname, NULL::VARCHAR AS matviewname, NULL::VARCHAR AS matviewowner, NULL::VARCHAR AS definition
WHERE false;
CREATE TEMP VIEW "pg.pg_opclass" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS opcname, NULL::BOOLEAN AS opcdefault
WHERE false;
CREATE TEMP VIEW "pg.pg_proc" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS proname, NULL::BIGINT AS pronamespace, NULL::BIGINT AS proowner,
    NULL::VARCHAR AS prokind, NULL::BIGINT AS prorettype, NULL::BIGINT[] AS proargtypes, NULL::VARCHAR[] AS proargnames
WHERE false;
CREATE TEMP VIEW "pg.pg_range" AS SELECT
    NULL::BIGINT AS rngtypid, NULL::BIGINT AS rngsubtype, NULL::BIGINT AS rngmultitypid
WHERE false;
CREATE TEMP VIEW "pg.pg_rewrite" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS rulename, NULL::BIGINT AS ev_class, NULL::VARCHAR AS ev_enabled
WHERE false;
CREATE TEMP VIEW "pg.pg_sequence" AS SELECT
    NULL::BIGINT AS seqrelid, NULL::BIGINT AS seqstart, NULL::BIGINT AS seqincrement, NULL::BIGINT AS seqmax,
    NULL::BIGINT AS seqmin, NULL::BIGINT AS seqcache, NULL::BOOLEAN AS seqcycle
WHERE false;
CREATE TEMP VIEW "pg.pg_tables" AS SELECT
    NULL::VARCHAR AS schemaname, NULL::VARCHAR AS tablename, NULL::VARCHAR AS tableowner
WHERE false;
CREATE TEMP VIEW "pg.pg_tablespace" AS SELECT
    NULL::BIGINT AS oid, NULL::VARCHAR AS spcname
WHERE false;
CREATE TEMP VIEW "pg.information_schema.table_constraints" AS SELECT
    NULL::VARCHAR AS constraint_schema, NULL::VARCHAR AS constraint_name, NULL::VARCHAR AS table_schema, NULL::VARCHAR AS table_name,
    NULL::VARCHAR AS constraint_type
WHERE false;
CREATE TEMP VIEW "pg.information_schema.key_column_usage" AS SELECT
    NULL::VARCHAR AS constraint_schema, NULL::VARCHAR AS constraint_name, NULL::VARCHAR AS table_schema, NULL::VARCHAR AS table_name,
    NULL::VARCHAR AS column_name, NULL::BIGINT AS ordinal_position
WHERE false;
