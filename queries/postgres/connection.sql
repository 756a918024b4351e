-- Setting up a connection that answers as PostgreSQL does, and asking it about queries.

-- name: begin
-- A division by zero is an error, and not an infinity.
SET ieee_floating_point_ops = false;

-- name: views
SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main' ORDER BY view_name;

-- name: stand_in
-- It hides the store's view of the same name.
CREATE TEMP VIEW {view} AS SELECT {columns} FROM store.main.{view};

-- name: stand_in_for_budgets
CREATE OR REPLACE TEMP TABLE budgets AS SELECT {columns} FROM budgets;

-- name: parse
SELECT json_serialize_sql($sql::VARCHAR)::VARCHAR;

-- name: print
SELECT json_deserialize_sql($tree::JSON);
