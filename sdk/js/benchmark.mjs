/**
 * CPU that the SDK adds to a call through OpenAI's client, sending included.
 * Run `npm ci && npx tsc && node benchmark.mjs`.
 *
 * Each contender is a process of its own that calls a mock. They take turns in short rounds, each ending
 * with a flush, and the figure is the median of the differences within a round.
 */

import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import OpenAI from "openai";
import { context, flush, init } from "toolvitals";

const [WARM_UP, ROUNDS] = [8, 11];
const HEAD = { id: "chatcmpl-1", object: "chat.completion", created: 1, model: "gpt-4o-2024-08-06" };
const WORKLOADS = [
  { name: "A tool call", calls: 60, characters: 400, stream: false },
  { name: "A stream of 2,000 events", calls: 2, characters: 400, stream: true },
  { name: "A 1 MB prompt", calls: 4, characters: 2 ** 20, stream: false },
];

const word = (n) => (((n * n) % 4_999) * 2_654_435_761).toString(36).slice(0, 2 + (n % 7));
const prose = (characters) =>
  Array.from({ length: characters / 4 }, (_, n) => word(n))
    .join(" ")
    .slice(0, characters);
const median = (values) => values.sort((one, other) => one - other)[values.length >> 1];

function contend(url, mode) {
  globalThis.fetch = withStreams(fetch);
  if (mode !== "bare") init({ url, key: "benchmark-key" });
  // From its first use, AsyncLocalStorage follows every promise in the process.
  if (mode === "labelled") context({}, () => {});
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "dummy" });
  const tools = [{ type: "function", function: { name: "create_order", parameters: { type: "object" } } }];
  const text = prose(2 ** 20);
  process.on("message", async ({ calls, characters, stream }) => {
    const request = {
      model: "gpt-4o",
      messages: [{ role: "user", content: text.slice(0, characters) }],
      tools,
      stream,
    };
    const started = process.cpuUsage();
    for (let n = 0; n < calls; n++) {
      const reply = await client.chat.completions.create(request);
      if (stream) for await (const _ of reply);
    }
    if (!(await flush())) throw new Error("The records were not delivered");
    const { user, system } = process.cpuUsage(started);
    process.send((user + system) / calls);
  });
  process.send("ready");
}

function mock() {
  const call = { id: "call_1", type: "function", function: { name: "create_order", arguments: '{"total": 399}' } };
  const whole = JSON.stringify({
    ...HEAD,
    choices: [{ message: { tool_calls: [call] }, finish_reason: "tool_calls" }],
  });
  return createServer(async (request, response) => {
    await buffer(request);
    response.setHeader("content-type", "application/json").end(request.url.startsWith("/api") ? "{}" : whole);
  });
}

/** Streams come from memory, an event at a time as from a model. A socket would merge the events by chance. */
function withStreams(original) {
  const event = (_, n) => JSON.stringify({ ...HEAD, choices: [{ index: 0, delta: { content: word(n) } }] });
  const frames = [...Array.from({ length: 2_000 }, event), "[DONE]"].map((data) => Buffer.from(`data: ${data}\n\n`));
  return async (url, options) =>
    options.body.endsWith('"stream":true}') ? new Response(ReadableStream.from(frames)) : original(url, options);
}

async function measure() {
  const server = mock().listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const contenders = ["bare", "watched", "labelled"].map((mode) => fork(import.meta.filename, [url, mode]));
  await Promise.all(contenders.map((child) => once(child, "message")));
  for (const workload of WORKLOADS) {
    const rounds = [];
    for (let n = 0; n < WARM_UP + ROUNDS; n++) {
      const cpu = [];
      for (const child of contenders) {
        child.send(workload);
        cpu.push(...(await once(child, "message")).slice(0, 1));
      }
      if (n >= WARM_UP) rounds.push(cpu);
    }
    const bare = Math.round(median(rounds.map((cpu) => cpu[0])));
    const [watched, labelled] = [1, 2].map((at) => Math.round(median(rounds.map((cpu) => cpu[at] - cpu[0]))));
    console.log(`${workload.name}: ${bare} µs bare, +${watched} watched, +${labelled} with AsyncLocalStorage in use`);
  }
  for (const child of contenders) child.kill();
  server.close().closeAllConnections();
}

if (process.send) contend(...process.argv.slice(2));
else await measure();
