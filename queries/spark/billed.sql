-- Each account's total in the statement of each closed month.
SELECT cluster, month, account, sum(amount) AS amount
FROM billed_lines
GROUP BY ALL
ORDER BY ALL
