"""Time `sledger forget` on the synthetic year, beside a replay."""

import shutil

from measuring import SLEDGER, ask, emptied, measure, options, synthetic_in

BUSIEST = "SELECT mode(user_name), date_trunc('month', median(submitted_at))::DATE FROM jobs"
USAGE = "SELECT sum(tres_seconds), (SELECT sum(amount) FROM billed_lines) FROM usage_monthly"

args = options(__doc__).parse_args()
ledger = emptied(args.work / "scratch") / "ledger"
shutil.copytree(synthetic_in(args.work, args.jobs), ledger)
(user, middle), before = ask(ledger, BUSIEST), ask(ledger, USAGE)
print("| | Wall, s | Peak memory, MB |\n|---|--:|--:|")
for name, command in {
    "`replay`": ["replay"],
    "`forget` of the busiest user": ["forget", user, "--reason=r", "--yes"],
    "`forget --before` the middle of the year": [
        "forget",
        f"--before={middle}",
        "--reason=r",
        "--yes",
    ],
}.items():
    cost = measure(SLEDGER, "--data", ledger, *command)
    print(f"| {name} | {cost.wall_s:.1f} | {cost.peak_mb:,.0f} |")
assert ask(ledger, USAGE) == before
