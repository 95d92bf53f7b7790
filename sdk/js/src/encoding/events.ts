/** Splits a stream into its events. */

import { isFilled, isObject, parse, type Value } from "../json";
import tables from "../tables.json";

export interface Body {
  value: Value;
  /** The JSON that `value` was read from, sent as it is unless `value` has been changed since. */
  source?: string;
}

export const DONE = tables.sse.DONE;

export function parseBody(source: string): Body | undefined {
  const value = parse(source);
  return value === undefined ? undefined : { value, source };
}

export const toText = (data: Buffer): string => data.toString().replace(/^\ufeff/, "");

/** Whether a reply, or one event of a stream, reports an error. */
export function isError(event: Value): boolean {
  if (!isObject(event)) return false;
  if (isFilled(event.error) || event.type === "error" || event.type === "response.failed") return true;
  const names = Object.keys(event);
  return names.length === 1 && names[0].endsWith("Exception");
}

/** Relays mislabel their replies, so the content type is no guide. */
export function isSse(text: string): boolean {
  const opening = text.slice(0, 64).trimStart();
  return tables.sse.STARTS.some((start) => opening.startsWith(start));
}

/** The events, and whether `[DONE]` followed them. */
export function sseEvents(stream: string): [Body, boolean] {
  const text = stream.includes("\r") ? stream.replace(/\r\n?/g, "\n") : stream;
  const payloads = dataLines(text);
  const isDone = payloads.at(-1)?.trim() === DONE;
  if (isDone) payloads.pop();
  const events = parseBody(`[${payloads.join()}]`);
  if (events?.value.length === payloads.length) return [events, isDone];
  const value = text.split("\n\n").flatMap((block) => {
    const event = parse(dataLines(block).join("\n"));
    return event === undefined ? jsonLines(dataLines(block)) : [event];
  });
  return [{ value }, isDone];
}

function dataLines(text: string): string[] {
  return text
    .split("\n")
    .filter((line) => line.startsWith("data:"))
    .map((line) => line.slice(5));
}

/** Only objects: a line that was cut may parse as a string or a number. */
export const jsonLines = (lines: string[]): Value[] => lines.map(parse).filter(isObject);

/** The whole items of a JSON array that was cut short, which is how Gemini streams without SSE. */
export function arrayPrefix(text: string): Value[] {
  const items: string[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"?|[{}]/gs)) {
    if (token === "{" && depth++ === 0) start = index;
    if (token === "}" && --depth === 0) items.push(text.slice(start, index + 1));
  }
  return jsonLines(items);
}

/** The whole messages of an AWS event stream, named as the AWS SDKs name them. */
export function amazonEvents(data: Buffer): Value[] {
  const events = [];
  for (let start = 0, length = 0; start + 12 <= data.length; start += length) {
    length = data.readUInt32BE(start);
    if (length < 16 || start + length > data.length) break;
    const payloadStart = start + 12 + data.readUInt32BE(start + 4);
    const headers = amazonHeaders(data.subarray(start + 12, payloadStart));
    const payload = parse(toText(data.subarray(payloadStart, start + length - 4)));
    const name = headers.get(":event-type") ?? headers.get(":exception-type");
    if (!name) events.push({ error: { code: headers.get(":error-code"), message: headers.get(":error-message") } });
    else if (isObject(payload)) {
      const { p: _padding, ...event } = payload;
      // InvokeModel wraps the vendor's own events.
      if (name === "chunk") events.push(...jsonLines([toText(Buffer.from(event.bytes ?? "", "base64"))]));
      else events.push({ [name]: event });
    }
  }
  return events;
}

function amazonHeaders(data: Buffer): Map<string, string> {
  const fixedSizes: Record<number, number | undefined> = tables.events.FIXED_HEADER_SIZES;
  const headers = new Map<string, string>();
  for (let start = 0; start < data.length; ) {
    const nameEnd = start + 1 + data[start];
    const fixedSize = fixedSizes[data[nameEnd]];
    const end = nameEnd + 1 + (fixedSize ?? 2 + data.readUInt16BE(nameEnd + 1));
    headers.set(data.toString("utf8", start + 1, nameEnd), data.toString("utf8", nameEnd + 3, end));
    start = end;
  }
  return headers;
}
