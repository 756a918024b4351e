-- Keeping the journal's closings. Of two for one month the earlier counts, whichever came first.

-- name: is_known
SELECT count(*) > 0 FROM internal.closings
WHERE cluster = $cluster AND month = $month
    AND ((closed_at, author) < ($closed_at, $author) OR (closed_at, author, part) = ($closed_at, $author, $part));

-- name: drop_later
DELETE FROM internal.closings WHERE cluster = $cluster AND month = $month AND (closed_at, author) > ($closed_at, $author);

-- name: drop_lines
DELETE FROM internal.billed_lines WHERE cluster = $cluster AND month = $month;

-- name: drop_waivers
DELETE FROM internal.waivers WHERE cluster = $cluster AND closed_month = $month;

-- name: add
INSERT INTO internal.closings VALUES (
    $cluster, $month, $closed_at, $part, $author, $reason, internal.items($doubts), $corrections, $evidence, $proved_runs, $proved_at
);
