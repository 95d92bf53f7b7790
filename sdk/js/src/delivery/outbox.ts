/** Encoded records on their way to the server: batches, resends and backoff. */

import { warnOnce } from "../faults";
import tables from "../tables.json";
import type { Batch, PostResult } from "./transport";

const ADVICE: Record<number, string | undefined> = tables.outbox.ADVICE;

export class Outbox {
  readonly lines: Buffer[] = [];
  private batchRecords = tables.outbox.BATCH_RECORDS;
  private compressesAll = false;
  private failures = 0;
  private crashes = 0;

  /** `finalStatuses` are the answers after which a batch is not worth sending again. */
  constructor(
    private readonly path: string,
    private readonly finalStatuses: number[],
    readonly drop: (count: number, reason: string) => void,
  ) {}

  /** The oldest lines, from the position `start`. */
  batch(start = 0): Batch {
    let size = 0;
    const lines = this.lines.slice(start, start + this.batchRecords).filter((line, at) => {
      size += line.length;
      return at === 0 || size <= tables.outbox.BATCH_BYTES;
    });
    // Large records go uncompressed, as compressing them would cost the app more CPU than the model call did.
    const isHuge = lines.reduce((sum, line) => sum + line.length, 0) > tables.outbox.HUGE_RECORD_BYTES * lines.length;
    return { path: this.path, lines, compress: !isHuge || this.compressesAll };
  }

  /** Takes the answer to the oldest batch. Gives the lines that are done with, and how long to back off. */
  settle({ lines: { length: count }, compress }: Batch, answer: PostResult): { done: Buffer[]; backoffMs: number } {
    const { status, problem, rejected } = answer;
    this.crashes = status === 500 && count === 1 ? this.crashes + 1 : 0;
    const isHopeless =
      this.finalStatuses.includes(status) || this.crashes >= tables.outbox.TRIES_FOR_A_RECORD_THAT_CRASHES;
    if (status === 413 && !compress) {
      this.compressesAll = true;
      return { done: [], backoffMs: 0 };
    }
    if ((status === 413 || status === 500) && count > 1) {
      // A proxy's limit, or one record that trips the server: halving saves the rest.
      this.batchRecords = Math.floor(count / 2);
      return { done: [], backoffMs: 0 };
    }
    if (status === 200 && (rejected || !problem)) {
      this.batchRecords = Math.min(this.batchRecords * 2, tables.outbox.BATCH_RECORDS);
      // Not drops: the server has counted these itself.
      if (rejected) warnOnce("rejected", `the server rejected a record: ${problem}`);
    } else if (count && isHopeless) this.drop(count, `the server answered ${problem}`);
    else return { done: [], backoffMs: this.backOff(answer) };
    this.failures = this.crashes = 0;
    return { done: this.lines.splice(0, count), backoffMs: 0 };
  }

  private backOff({ status, problem, retryAfterMs = 0 }: PostResult): number {
    const advice = ADVICE[status] ?? "";
    warnOnce(`send${advice}`, `cannot send to the server (${problem}) and will keep trying.${advice}`);
    const seconds = Math.min(
      tables.outbox.FIRST_BACKOFF_SECONDS * 2 ** this.failures++,
      tables.outbox.LONGEST_BACKOFF_SECONDS,
    );
    return Math.max(retryAfterMs, seconds * (500 + 500 * Math.random()));
  }
}
