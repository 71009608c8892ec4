// Builds dist/, which is committed so that installing needs no Node.js. With --check, it fails
// if dist/ is not what the sources give.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/style/index.css", out: "app" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  legalComments: "none",
  banner: { js: "/* Licences of the libraries in this file: licenses.txt */" },
  metafile: true,
  write: false,
});

const libraries = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const licences = [...new Set(libraries)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[sc]e/i.test(entry));
  return `== ${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});

const files = [
  ...outputFiles.map(({ path, text }) => [basename(path), text]),
  ...readdirSync("static").map((name) => [name, readFileSync(`static/${name}`, "utf8")]),
  ["licenses.txt", licences.join("\n")],
];
for (const [name, text] of files) {
  // An untouched file spares Cargo a rebuild.
  if (readFileSync(`dist/${name}`, { encoding: "utf8", flag: "a+" }) === text) continue;
  if (process.argv.includes("--check")) {
    throw new Error(`dist/${name} is out of date: run \`cargo xtask console\``);
  }
  writeFileSync(`dist/${name}`, text);
}
