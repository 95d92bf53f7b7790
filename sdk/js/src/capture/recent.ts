/** The latest replies, kept to tell which call each execution of a tool answers. */

import { type Call, callsIn } from "../encoding/calls";
import type { RawAttempt, RawReply } from "../encoding/raw";
import { readReply } from "../encoding/replies";
import type { Json } from "../json";
import tables from "../tables.json";
import { currentLabels } from "../tracking/labels";
import { currentLine } from "../tracking/origin";

/** Where work runs: its line, and the labels that tell one user's work from another's. */
export function currentPlace(): string {
  const { session_id, run_id, trace_id } = currentLabels();
  return [currentLine().id, session_id, run_id, trace_id].join();
}

/** An attempt less its request, which is most of its size. */
export class Reply {
  readonly place = currentPlace();
  /** The positions of the calls that have an execution, and whether the last one succeeded. */
  readonly reported = new Map<number, boolean>();
  private read = { size: 0, calls: [] as Call[] };

  constructor(
    readonly raw: RawReply,
    readonly fields: Json,
    readonly key: string,
  ) {}

  /** Read when first needed, and again if the stream has grown since. */
  calls(): Call[] {
    if (this.read.size !== this.raw.keptSize) {
      const { response, chunks } = readReply(this.raw).bodies;
      this.read = { size: this.raw.keptSize, calls: callsIn((response ?? chunks)?.value) };
    }
    return this.read.calls;
  }
}

/** Newest first. It is replaced and never changed, so an execution can hold it as it was. */
let replies: readonly Reply[] = [];
// An app that has no watched tool keeps no replies.
let isWanted = false;

export const now = (): readonly Reply[] => replies;

export function want(): void {
  isWanted = true;
}

export function keep({ reply, fields, settings }: RawAttempt): Reply | undefined {
  if (!isWanted) return undefined;
  replies = [new Reply(reply, fields, settings.key), ...replies.slice(0, tables.recent.MOST_REPLIES - 1)];
  return replies[0];
}

export function trim(): void {
  let bytes = 0;
  replies = replies.filter(({ raw }, at) => {
    bytes += raw.keptSize;
    return at === 0 || bytes <= tables.recent.MOST_BYTES;
  });
}

export interface Clues {
  tool: string;
  args: Json;
  place: string;
  /** Some frameworks tell a tool the id of its call. */
  callId?: string;
  succeeded?: boolean;
}

/** The call that an execution answers. */
export function claim(among: readonly Reply[], fields: Json, clues: Clues): [Reply, Call] | undefined {
  const { tool, args, place, callId } = clues;
  let best: { score: number; reply: Reply; at: number } | undefined;
  const nearestFirst = [...among.filter((one) => one.place === place), ...among.filter((one) => one.place !== place)];
  for (const reply of nearestFirst) {
    let isSettled = false;
    for (const [at, call] of reply.calls().entries()) {
      const isIdentified = callId !== undefined && call.id === callId;
      if (!isIdentified && (!names(call.name, tool) || (callId && call.id))) continue;
      const shared = Object.keys(args).filter((name) => Object.hasOwn(call.args, name));
      const equal = shared.filter((name) => isEqual(args[name], call.args[name])).length;
      // Labels alone rule out no call, since a queue may run a tool with those of the task before.
      if (!(isIdentified || equal) && Object.keys(args).length && areApart(fields, reply.fields)) continue;
      const signs = [isIdentified || equal === shared.length, reply.place === place, !reply.reported.has(at)];
      const [agrees, isNear, isUnreported] = signs.map(Number);
      // One sign may be missing: middleware changes arguments, a tool is retried, a queue's worker runs it.
      if (!isIdentified && agrees + isNear + isUnreported < 2) continue;
      // A call that has succeeded is seldom run again, however near it is.
      const score = agrees * 1e6 + (reply.reported.get(at) ? 0 : isNear * 1e5) + equal * 2 + isUnreported;
      if (score > (best?.score ?? -1)) best = { score, reply, at };
      isSettled ||= Boolean(agrees && isUnreported);
    }
    if (isSettled) break;
  }
  best?.reply.reported.set(best.at, clues.succeeded === true);
  return best && [best.reply, best.reply.calls()[best.at]];
}

function areApart(one: Json, other: Json): boolean {
  return ["session_id", "run_id"].some((name) => one[name] && other[name] && one[name] !== other[name]);
}

/** Some frameworks put the name of a plugin or a server before a tool's own. */
function names(onWire: string, tool: string): boolean {
  return onWire === tool || ["_", "-", "."].some((separator) => onWire.endsWith(separator + tool));
}

/** Allows for a framework's coercion, as of "399.0" to 399. */
function isEqual(passed: unknown, asked: unknown): boolean {
  if (typeof asked === "object") return false;
  return Number(passed) === Number(asked) || String(passed).toLowerCase() === String(asked).toLowerCase();
}
