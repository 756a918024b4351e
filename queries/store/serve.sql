-- Opening the store for a server.

-- name: attach
-- The stream waits while a checkpoint compresses the log and merges row groups, so both are small.
SET checkpoint_threshold = '8MiB';
ATTACH '{path}' AS store (ROW_GROUP_SIZE 16384);

-- name: use
USE store;
