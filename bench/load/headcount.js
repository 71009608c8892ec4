// What the load tests share: the connection, checked queries, and the pass marks.

import { SharedArray } from "k6/data";
import exec from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import grpc from "k6/net/grpc";

const SERVER = __ENV.HEADCOUNT_SERVER || "http://127.0.0.1:7433";
const TOKEN = __ENV.HEADCOUNT_TOKEN;
const AUTHORITY = __ENV.HEADCOUNT_TLS_CA && open(__ENV.HEADCOUNT_TLS_CA);
const RESOURCE_EXHAUSTED = 8;

const answered = new Counter("answered");
const wrong = new Counter("wrong");
const failed = new Counter("failed");
const refused = new Counter("refused");
const answerTime = new Trend("answer_time", true);
const refusalTime = new Trend("refusal_time", true);

const client = new grpc.Client();
client.load(["../../proto"], "headcount/v1/headcount.proto");
let connected = false;

/** A scenario that starts `rate` calls a second, however slowly they are answered. */
export function fixedRate(name, rate) {
  return {
    executor: "constant-arrival-rate",
    exec: name,
    rate: Number(rate),
    duration: __ENV.DURATION || "60s",
    preAllocatedVUs: Number(__ENV.CLIENTS || 32),
  };
}

/** Refusals are how overload should end, so only wrong answers and other errors fail a run. */
export function optionsFor(scenarios) {
  return {
    scenarios,
    thresholds: { wrong: ["count==0"], failed: ["count==0"], answered: ["count>0"] },
    summaryTrendStats: ["med", "p(90)", "p(99)", "max"],
  };
}

/** Asks the prepared questions of one mix in turn, so that each kind gets an equal part. */
export function asker(mix) {
  const questions = new SharedArray(mix, () =>
    JSON.parse(open(__ENV.QUESTIONS)).filter((question) => question.mix === mix),
  );
  return () => ask(questions[exec.scenario.iterationInTest % questions.length]);
}

export async function ask({ name, sql, answer }) {
  const started = Date.now();
  const rows = await run(sql);
  if (rows === null) return;
  answered.add(1, { name });
  answerTime.add(Date.now() - started, { name });
  if (rows !== answer) {
    wrong.add(1, { name });
    console.error(`wrong answer to ${sql}`);
  }
}

/** A statement's rows as lines of comma-separated values, or null if it did not succeed. */
export function run(sql) {
  connect();
  const started = Date.now();
  const metadata = TOKEN ? { authorization: `Bearer ${TOKEN}` } : {};
  const stream = new grpc.Stream(client, "headcount.v1.Headcount/Query", { metadata });
  const lines = [];
  let complete = false;
  let error = { message: "the reply ended before its summary" };
  return new Promise((resolve) => {
    stream.on("data", (reply) => {
      for (const row of reply.rows?.rows ?? []) {
        lines.push(row.values.map((value) => Object.values(value)[0]).join(","));
      }
      complete ||= Boolean(reply.summary);
    });
    stream.on("error", (cause) => (error = cause));
    stream.on("end", () => {
      if (!complete) countFailure(error, Date.now() - started);
      resolve(complete ? lines.join("\n") : null);
    });
    stream.write({ sql });
    stream.end();
  });
}

function countFailure(error, milliseconds) {
  if (Number(error.code) === RESOURCE_EXHAUSTED) {
    refused.add(1);
    refusalTime.add(milliseconds);
  } else {
    failed.add(1);
    console.error(error.message);
  }
}

/** Clients are spread over the coordinators. */
function connect() {
  if (connected) return;
  const servers = SERVER.split(",");
  const [scheme, address] = servers[exec.vu.idInTest % servers.length].split("://");
  const tls = AUTHORITY ? { tls: { cacerts: [AUTHORITY] } } : {};
  client.connect(address, { plaintext: scheme === "http", ...tls });
  connected = true;
}
