/** Captures one execution of a tool. */

import { types } from "node:util";
import { activeSender, type Sender } from "../delivery/sender";
import { isSecret, scrub } from "../encoding/credentials";
import { toLine } from "../encoding/encode";
import { contain, warnOnce } from "../faults";
import { cut, isObject, isText, type Json, mapValues, type Value } from "../json";
import type { Settings } from "../settings";
import tables from "../tables.json";
import { newId } from "../tracking/ids";
import { currentLabels, forRecord, isLabel, label, merge } from "../tracking/labels";
import { typeOf } from "./attempt";
import * as recent from "./recent";

const MESSAGE_CHARACTERS = tables.execution.MESSAGE_CHARACTERS;

class Execution {
  readonly kind = "executions";
  private readonly settings: Settings;
  private readonly fields: Json;
  private readonly clues: recent.Clues;
  private readonly labels = currentLabels();
  private readonly replies = recent.now();
  private readonly started = performance.now();
  private error?: { type: string; message?: string };
  private isOver = false;

  constructor(
    private readonly sender: Sender,
    tool: string,
    [input, ...others]: Value[],
  ) {
    this.settings = sender.settings;
    this.fields = {
      ...forRecord(sender.settings.labels),
      id: newId(),
      tool,
      source: "sdk",
      timestamp: Date.now() / 1000,
    };
    // Only what cannot change while it waits to be sent.
    const isPlain = (value: unknown) => ["string", "number", "boolean"].includes(typeof value);
    const args = mapValues(isObject(input) ? input : {}, (value) => (isPlain(value) ? value : undefined));
    // As Vercel's ai, OpenAI's Agents SDK and LangChain give it.
    const ids = others.map((other) => other?.toolCallId ?? other?.toolCall?.callId ?? other?.toolCall?.id);
    this.clues = { tool, args, place: recent.currentPlace(), callId: ids.find(isText) };
  }

  get size(): number {
    return this.error?.message?.length ?? 0;
  }

  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.fields.duration_ms = Number((performance.now() - this.started).toFixed(3));
    contain("Ending an execution", () => this.sender.submit(this));
  }

  fail(error: Value): void {
    contain("Reading a tool's error", () => {
      // LangGraph throws to pause a run for a person or to hand it on. The tool has neither failed nor finished.
      this.isOver = error?.is_bubble_up === true;
      if (error?.name === "AbortError") return; // The app's doing.
      this.error = { type: label(typeOf(error)) };
      // Far more than is sent, so that a secret is masked before it is cut.
      if (this.settings.sendPrompts) this.error.message = cut(String(error?.message ?? error), 10 * MESSAGE_CHARACTERS);
    });
    this.end();
  }

  encode(): string | undefined {
    const error = this.error && { ...this.error };
    if (error?.message) {
      const secrets = Object.entries(this.clues.args).flatMap(([name, value]) => (isSecret(name) ? [`${value}`] : []));
      error.message = cut(scrub(error.message, [this.settings.key, ...secrets]), MESSAGE_CHARACTERS);
    }
    return toLine({ ...this.fields, ...this.ties(), error }, this.settings);
  }

  /** The fields that come from the model call that asked for it. */
  private ties(): Json {
    const among = this.replies.filter(({ key }) => key === this.settings.key);
    const [reply, call] = recent.claim(among, this.fields, { ...this.clues, succeeded: !this.error }) ?? [];
    const id = call ? call.id : this.clues.callId;
    const byId = id && id.length <= tables.limits.ID_LENGTH ? { tool_call_id: id } : {};
    if (!(reply && call)) return byId;
    const inherited = mapValues(reply.fields, (value, name) => (isLabel(name) ? value : undefined));
    return { ...merge(inherited, this.labels), ...byId, tool: label(call.name), attempt_id: reply.fields.id };
  }
}

type Work<Given extends unknown[], Result> = (...given: Given) => Result;

/**
 * Wraps a tool's function, to record how long each run took and what it threw.
 * Give a `name` if the model knows the tool by another than the function's.
 */
export function tool<Given extends unknown[], Result>(work: Work<Given, Result>): Work<Given, Result>;
export function tool<Given extends unknown[], Result>(name: string, work: Work<Given, Result>): Work<Given, Result>;
export function tool(...given: Value[]): unknown {
  const work = given.pop();
  const name = given[0] ?? work?.name;
  if (typeof work !== "function" || !name) {
    warnOnce(
      "tool",
      'tool() needs a function and its name, as in tool("pay", async () => ...). This one is not recorded.',
    );
    return work;
  }
  recent.want();
  return new Proxy(work, {
    apply(_, receiver, args) {
      const sender = activeSender();
      const execution = sender && contain("Watching a tool", () => new Execution(sender, label(name), args));
      const run = () => Reflect.apply(work, receiver, args);
      return execution ? watch(execution, run) : run();
    },
  });
}

function watch(execution: Execution, run: () => Value): unknown {
  const end = (result: unknown) => {
    execution.end();
    return result;
  };
  const fail = (error: unknown) => {
    execution.fail(error);
    throw error;
  };
  const settle = (step: () => Value, then: (result: Value) => unknown) => {
    let result: Value;
    try {
      result = step();
    } catch (error) {
      fail(error);
    }
    return typeof result?.then === "function" ? result.then(then, fail) : then(result);
  };
  return settle(run, (result) => {
    if (!types.isGeneratorObject(result)) return end(result);
    for (const method of ["next", "return", "throw"] as const) {
      const step = (result[method] as Work<unknown[], unknown>).bind(result);
      result[method] = (value?: unknown) =>
        settle(
          () => step(value),
          (item) => (item.done ? end(item) : item),
        );
    }
    return result;
  });
}
