// Prints what clients.py does, through node-postgres.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.argv[2], user: "analyst" });
  const rows = async (text, values) => (await pool.query({ text, values, rowMode: "array" })).rows;
  const views = "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 ORDER BY 1";
  const columns = "SELECT column_name FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position";
  console.log((await rows(views, ["public"])).join(" "));
  console.log((await rows(columns, ["jobs"])).join(" "));
  const [[startedAt]] = await rows("SELECT min(started_at) FROM jobs WHERE account <> ALL ($1)", [["a'b", "c"]]);
  console.log(startedAt.getTime() / 1000);
  const totals = await rows(
    "SELECT account, sum(tres_seconds) FROM usage_hourly WHERE tres = $1 AND hour >= $2 AND hour < $3 GROUP BY 1 ORDER BY 1",
    ["cpu", new Date("2026-03-01T00:00:00Z"), new Date("2026-04-01T00:00:00Z")],
  );
  console.log(totals.join("\n"));
  await pool.end();
}

main();
