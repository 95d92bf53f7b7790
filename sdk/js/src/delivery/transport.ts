/** One POST to the server. */

import http from "node:http";
import https from "node:https";
import { clearTimeout, setTimeout } from "node:timers";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { isObject, parse } from "../json";
import type { Settings } from "../settings";
import tables from "../tables.json";

// Unlike an open socket, one that is connecting keeps the process alive.
const CONNECT_MS = 3_000;
const ANSWER_BYTES = 2 ** 23;

export interface PostResult {
  /** 0 if the server could not be reached. */
  status: number;
  problem?: string;
  rejected?: number;
  retryAfterMs?: number;
}

/** Each line ends in a line break, which the last one loses. */
export function joinLines(lines: Buffer[]): Buffer {
  return lines.length ? Buffer.concat(lines).subarray(0, -1) : Buffer.from("[]");
}

export function headersFor(settings: Settings, lines: Buffer[], dropped?: string): Record<string, string> {
  return {
    Authorization: `Bearer ${settings.key}`,
    "Content-Type": lines.length ? "application/x-ndjson" : "application/json",
    "User-Agent": "toolvitals-sdk-js",
    // Lets the server correct the times of the records, if this clock is wrong.
    "Toolvitals-Sent-At": (Date.now() / 1000).toFixed(3),
    ...(dropped ? { "Toolvitals-Dropped": dropped } : {}),
  };
}

export interface Batch {
  path: string;
  lines: Buffer[];
  compress: boolean;
}

export async function post(settings: Settings, batch: Batch, dropped?: string): Promise<PostResult> {
  try {
    const headers = headersFor(settings, batch.lines, dropped);
    let body = joinLines(batch.lines);
    if (batch.compress) {
      body = await promisify(gzip)(body, { level: 1, chunkSize: 2 ** 16 });
      headers["Content-Encoding"] = "gzip";
    }
    const response = await send(settings.url + batch.path, headers, body);
    const parts: Buffer[] = [];
    let size = 0;
    for await (const part of response) {
      parts.push(part);
      size += part.length;
      if (size > ANSWER_BYTES) break;
    }
    return read(response, Buffer.concat(parts).toString());
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    return { status: 0, problem: message || code };
  }
}

/** Not `fetch`, whose sockets keep the process alive. No redirect is followed, so the key goes nowhere else. */
function send(url: string, headers: http.OutgoingHttpHeaders, body: Buffer): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = (/^https/i.test(url) ? https : http).request(url, { method: "POST", headers }, resolve);
    const expire = () => request.destroy(new Error("timed out"));
    const deadline = setTimeout(expire, tables.transport.TIMEOUT_SECONDS * 1000).unref();
    request.on("socket", (socket) => {
      socket.unref();
      if (socket.connecting) setTimeout(() => socket.connecting && expire(), CONNECT_MS).unref();
    });
    request.on("close", () => clearTimeout(deadline));
    request.on("error", (error: NodeJS.ErrnoException) => {
      // The server had closed an idle connection, as happens while a serverless function is frozen.
      if (request.reusedSocket && error.code === "ECONNRESET") resolve(send(url, headers, body));
      else reject(error);
    });
    request.end(body);
  });
}

function read({ statusCode: status = 0, headers }: http.IncomingMessage, text: string): PostResult {
  if (status >= 300) {
    const wait = headers["retry-after"] ?? "";
    const ms = /^\d+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now() || 0;
    return {
      status,
      problem: `HTTP ${status}`,
      retryAfterMs: Math.min(ms, tables.transport.LONGEST_RETRY_AFTER * 1000),
    };
  }
  const answer = parse(text);
  if (!isObject(answer)) return { status, problem: "its answer is not that of a Toolvitals server" };
  return { status: 200, problem: answer.rejected?.[0]?.reason, rejected: answer.rejected?.length };
}
