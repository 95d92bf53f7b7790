/** A scripted model provider, and a collector that stands for the Toolvitals server. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { flush, init } from "toolvitals";

export const CHAT = { model: "gpt-4o", messages: [{ role: "user", content: "Order an umbrella" }] };
export const EVENT = { choices: [{ index: 0, delta: { content: "Hé" } }] };
export const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
export const json = (body, status = 200, headers = {}) => {
  return (response) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
};
export const failure = (status, headers) =>
  json({ error: { message: "Try later" } }, status, { "retry-after-ms": 1, ...headers });
export const streamed = (text) => (response) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).end(text);

/** A Chat Completion with calls to `charge`, else with text. */
export function completion(...calls) {
  const tool_calls = calls.map(([id, args]) => ({
    id,
    type: "function",
    function: { name: "charge", arguments: JSON.stringify(args) },
  }));
  const message = calls.length ? { role: "assistant", tool_calls } : { role: "assistant", content: "Done" };
  const choice = { index: 0, message, finish_reason: calls.length ? "tool_calls" : "stop" };
  return {
    id: "chatcmpl-1",
    created: 1,
    model: "gpt-4o",
    choices: [choice],
    usage: { prompt_tokens: 9, completion_tokens: 2 },
  };
}

export async function listen(t, answer) {
  const server = createServer(async (request, response) => answer(response, await buffer(request), request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function startProvider(t) {
  const script = [];
  const url = await listen(t, (response) => (script.shift() ?? json(completion()))(response));
  return {
    url,
    will: (...steps) => script.push(...steps),
    post: (body = CHAT, options = {}, path = "/v1/chat/completions") =>
      fetch(url + path, { method: "POST", body: JSON.stringify(body), ...options }),
    async call(...given) {
      return (await this.post(...given)).text();
    },
    /** Begins a stream, and gives the provider's end of it. */
    willStall: (opening = sse(EVENT)) =>
      new Promise((resolve) => {
        script.push((response) => {
          response.writeHead(200, { "content-type": "text/event-stream" }).write(opening);
          resolve(response);
        });
      }),
  };
}

async function startCollector(t) {
  const collector = { posts: [], script: [], stored: { attempts: [], executions: [] }, refuses: () => undefined };
  collector.url = await listen(t, (response, body, { headers, url }) => {
    const text = (headers["content-encoding"] === "gzip" ? gunzipSync(body) : body).toString();
    const records = text === "[]" ? [] : text.split("\n").map((line) => JSON.parse(line));
    collector.posts.push({ headers, records, at: performance.now() });
    const step = collector.script.shift() ?? collector.refuses(records, url);
    if (!step) collector.stored[url.split("/").pop()].push(...records);
    (step ?? json({ accepted: records.length, rejected: [] }))(response);
  });
  collector.init = (options) => init({ url: collector.url, key: "ingest-key", ...options });
  collector.records = async (kind = "attempts") => {
    assert.equal(await flush(20_000), true);
    return collector.stored[kind];
  };
  collector.only = async (kind) => {
    const records = await collector.records(kind);
    assert.equal(records.length, 1);
    return records[0];
  };
  return collector;
}

/** A test with the SDK on. It fails if the SDK caught a fault of its own. */
export function scenario(name, body) {
  test(name, { timeout: 60_000 }, async (t) => {
    const { mock } = t.mock.method(console, "warn", () => {});
    const warnings = () => mock.calls.map((call) => call.arguments.join(" ")).join("\n");
    const [provider, collector] = [await startProvider(t), await startCollector(t)];
    collector.init();
    await body({ t, provider, collector, warnings });
    assert.equal(await flush(20_000), true);
    assert.doesNotMatch(warnings(), /failed, so records/);
  });
}

export const distinct = (records, field) => new Set(records.map((record) => record[field])).size;
