-- Copying closings from the journal. If a month has two, the first in the journal counts.

-- name: standing
SELECT closed_at, author, recorded_at, part, amount_millionths FROM internal.closings WHERE cluster = $cluster AND month = $month;

-- name: has_any
SELECT EXISTS (FROM internal.closings);

-- name: add
INSERT INTO internal.closings VALUES (
    $cluster, $month, $closed_at, $part, $author, $reason, internal.items($doubts), $corrections, $evidence, $proved_runs, $proved_at,
    $recorded_at, $has_reservation_prices, $amount_millionths
);

-- name: settled
SELECT cluster, month, period_start, period_end, price_digest, accounts, priced, unpriced, without_holders FROM internal.settled_months;

-- name: unsettle
DELETE FROM internal.settled_months WHERE cluster = $cluster AND month IN internal.items($months);
