-- Sweeping for overallocation, over the changed period of each changed node.

-- name: stage
CREATE OR REPLACE TEMP TABLE changed_nodes (node VARCHAR, tres VARCHAR, held_from BIGINT, held_until BIGINT);

-- name: widen
-- Widens each period to include any known overallocation that it touches.
CREATE OR REPLACE TEMP TABLE node_windows AS
SELECT
    changed.node, changed.tres,
    least(changed.held_from, min(known.held_from)) AS held_from,
    greatest(changed.held_until, max(known.held_until)) AS held_until
FROM changed_nodes AS changed
LEFT JOIN (FROM internal.overallocations WHERE cluster = $cluster) AS known
    ON (known.node, known.tres) = (changed.node, changed.tres)
    AND known.held_from <= changed.held_until AND known.held_until >= changed.held_from
GROUP BY changed.node, changed.tres, changed.held_from, changed.held_until;

-- name: forget
DELETE FROM internal.overallocations AS known USING node_windows AS w
WHERE cluster = $cluster AND (known.node, known.tres) = (w.node, w.tres)
    AND known.held_from >= w.held_from AND known.held_until <= w.held_until;

-- name: earliest
SELECT min(held_from) FROM node_windows;

-- name: holdings
SELECT w.node, w.tres, job, greatest(held.held_from, w.held_from), least(held.held_until, w.held_until), count, capacity
FROM internal.holdings AS held JOIN node_windows AS w USING (node, tres)
WHERE cluster = $cluster AND held.held_until > $earliest AND held.held_from < w.held_until AND held.held_until > w.held_from
ORDER BY w.node, w.tres;
