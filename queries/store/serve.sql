-- Opening the store for a server.

-- name: attach
-- Ingestion waits while a checkpoint merges row groups, so they are kept small.
ATTACH {path} AS store (ROW_GROUP_SIZE 16384);

-- name: use
USE store;
