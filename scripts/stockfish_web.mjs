#!/usr/bin/env node
// Stockfish 19 from npm's @lichess-org/stockfish-web, as a UCI program for `nnue verify`.
// STOCKFISH_WEB is the folder in which `npm install` ran, from the shell's folder. That build takes its net as a buffer,
// so EvalFile is handled here. It doesn't report a net of another architecture: it then evaluates everything as 0.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const script = resolve(process.env.PWD ?? ".", process.env.STOCKFISH_WEB ?? ".", "node_modules/@lichess-org/stockfish-web/sf_19.js");
const engine = await (await import(pathToFileURL(script))).default();
let ready;
engine.listen = (text) => (text === "readyok" ? ready() : console.log(text));
engine.onError = (text) => console.log(`ERROR: ${text}`);

const synchronize = () => new Promise((resolve) => ((ready = resolve), engine.uci("isready")));

for await (const line of createInterface({ input: process.stdin })) {
  const file = line.match(/^setoption name EvalFile value (.+)/);
  if (line === "quit") break;
  if (file) engine.setNnueBuffer(readFileSync(file[1]));
  else if (line !== "isready") engine.uci(line);
  await synchronize();
  if (line === "isready") console.log("readyok");
}
process.stdout.write("", () => process.exit(0));
