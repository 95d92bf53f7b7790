import assert from "node:assert/strict";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { context, tool } from "toolvitals";
import { z } from "zod";
import { CHAT, completion, json, scenario, sse } from "./loopback.mjs";

class CardError extends Error {}

scenario("a tool that ai runs is tied to its call, and its error is sent", async ({ provider, collector }) => {
  const execute = tool("charge", async ({ amount }) => {
    if (amount > 5) throw new CardError("Card declined");
  });
  provider.will(json(completion(["call_1", { amount: 1 }], ["call_2", { amount: 9 }])));
  const model = createOpenAI({ baseURL: `${provider.url}/v1`, apiKey: "provider-key" }).chat("gpt-4o");
  const tools = { charge: { inputSchema: z.object({ amount: z.number() }), execute } };
  await generateText({ model, prompt: "Pay", tools, stopWhen: stepCountIs(2) });
  const [{ id }] = await collector.records();
  const executions = await collector.records("executions");
  assert.deepEqual(executions.map((one) => [one.tool_call_id, one.attempt_id, one.error]).sort(), [
    ["call_1", id, undefined],
    ["call_2", id, { type: "CardError", message: "Card declined" }],
  ]);
});

scenario("with no id, a tool's call is known by its arguments and its session", async ({ provider, collector }) => {
  const charge = tool(function charge({ amount }) {
    return amount + this.fee;
  });
  provider.will(
    json(completion(["a1", { amount: 1 }], ["a2", { amount: "2.0" }])),
    json(completion(["b2", { amount: 2 }])),
  );
  for (const sessionId of ["a", "b"]) await context({ sessionId }, () => provider.call());
  assert.equal(
    context({ sessionId: "a" }, () => charge.call({ fee: 1 }, { amount: 2 })),
    3,
  );
  charge.call({}, { amount: 2 });
  const executions = await collector.records("executions");
  assert.deepEqual(
    executions.map((one) => [one.tool_call_id, one.session_id]),
    [
      ["a2", "a"],
      ["b2", "b"],
    ],
  );
  assert.deepEqual([charge.name, charge.length], ["charge", 1]);
});

scenario("edited arguments do not tie a tool to another session's call", async ({ provider, collector }) => {
  const charge = tool("charge", () => {});
  provider.will(json(completion(["a1", {}])), json(completion(["b1", { amount: 2 }])));
  for (const sessionId of ["a", "b"]) await context({ sessionId }, () => provider.call());
  context({ sessionId: "b" }, () => charge({ amount: 77 }));
  assert.equal((await collector.only("executions")).tool_call_id, "b1");
});

scenario("a queue that keeps one session's context runs each call once", async ({ provider, collector }) => {
  const charge = tool("charge", () => {});
  provider.will(json(completion(["q1", { amount: 31 }])), json(completion(["q2", { amount: 31 }])));
  for (const sessionId of ["first", "second"]) await context({ sessionId }, () => provider.call());
  context({ sessionId: "first" }, () => [charge({ amount: 31 }), charge({ amount: 31 })]);
  const executions = await collector.records("executions");
  assert.deepEqual(
    executions.map((one) => one.tool_call_id),
    ["q1", "q2"],
  );
});

scenario("a tool that starts before its stream ends is tied too", async ({ provider, collector }) => {
  const charge = tool("charge", () => {});
  provider.willStall(sse({ choices: [{ delta: completion(["early", {}]).choices[0].message }] }));
  const reader = (await provider.post(CHAT)).body.getReader();
  await reader.read();
  charge({});
  await reader.cancel();
  assert.equal((await collector.only("executions")).tool_call_id, "early");
});

scenario(
  "an error passes through unchanged, and is sent without secrets or, if asked, its message",
  async ({ collector }) => {
    const error = new TypeError("GET https://me:hunter22@db.test/x?sig=abc with token=tok_12345678 and pw-of-the-user");
    const pay = tool("pay", () => {
      throw error;
    });
    for (const sendPrompts of [true, false]) {
      collector.init({ sendPrompts });
      assert.throws(
        () => pay({ password: "pw-of-the-user" }),
        (thrown) => thrown === error,
      );
    }
    const message = "GET https://[removed]@db.test/x?[removed] with token=[removed] and [removed]";
    assert.deepEqual(
      (await collector.records("executions")).map((one) => one.error),
      [{ type: "TypeError", message }, { type: "TypeError" }],
    );
  },
);

scenario("a generator runs until it ends, an abort is no error, and a pause is no execution", async ({ collector }) => {
  const progress = tool(async function* progress() {
    yield 1;
    throw new RangeError("Late");
  });
  await assert.rejects(async () => {
    for await (const _ of progress()) assert.deepEqual(await collector.records("executions"), []);
  }, RangeError);
  await assert.rejects(tool("aborted", async () => AbortSignal.abort().throwIfAborted())());
  await assert.rejects(tool("paused", () => Promise.reject(Object.assign(new Error(), { is_bubble_up: true })))());
  const executions = await collector.records("executions");
  assert.deepEqual(
    executions.map((one) => [one.tool, one.error?.type]),
    [
      ["progress", "RangeError"],
      ["aborted", undefined],
    ],
  );
});
