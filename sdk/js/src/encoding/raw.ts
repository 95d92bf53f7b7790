/** An attempt before it is encoded. */

import type { Json } from "../json";
import type { Settings } from "../settings";
import tables from "../tables.json";

export class RawReply {
  readonly parts: Uint8Array[] = [];
  size = 0;
  status = 0;
  contentType = "";
  errorType?: string;
  error?: Json;
  abandoned = false;
  /** The bodies of a record that the app wrote itself, as JSON, in place of captured ones. */
  written = "";

  get isTooLarge(): boolean {
    return this.size > tables.raw.REPLY_BYTES;
  }

  get keptSize(): number {
    return this.written.length + Math.min(this.size, tables.raw.REPLY_BYTES);
  }

  add(data: Uint8Array): void {
    this.size += data.length;
    if (!this.isTooLarge) this.parts.push(data);
  }
}

export interface RawAttempt {
  settings: Settings;
  fields: Json;
  request: Buffer;
  reply: RawReply;
  /** Never sent: with `query`, they tell which secrets to look for in an error. */
  headers: Json;
  query: string;
}
