-- Opening the store for a server.

-- name: attach
-- The stream waits while a checkpoint merges row groups, so they are small.
ATTACH {path} AS store (ROW_GROUP_SIZE 16384);

-- name: use
USE store;
