// Writes the portal to dist/, from the sources in the folder that is named.

import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { buildSync } from "esbuild";

const app = resolve(process.argv[2] ?? "app");
buildSync({
  entryPoints: [`${app}/main.tsx`],
  outdir: "dist",
  nodePaths: [resolve("node_modules")],
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  jsx: "automatic",
  legalComments: "eof",
  define: { "process.env.NODE_ENV": '"production"' },
});
copyFileSync(`${app}/icon.svg`, "dist/icon.svg");

// With its digest in its address, a browser may keep a file for good.
const digest = (name) =>
  createHash("sha256")
    .update(readFileSync(`dist/${name}`))
    .digest("hex")
    .slice(0, 12);
const page = readFileSync(`${app}/index.html`, "utf8");
writeFileSync(
  "dist/index.html",
  page.replace(/assets\/([\w.]+)/g, (address, name) => `${address}?${digest(name)}`),
);
