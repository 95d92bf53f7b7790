/** Whether a tool's result is an error. The server cannot read a withheld one, so this reads it as the server would. */

import { cut, isFilled, isObject, isText, type Json, parse, type Value } from "../../json";
import { anywhere, atStart, everywhere, whole } from "../../patterns";
import tables from "../../tables.json";
import { canonical, spaced } from "./digests";

/** The flags that go beside an error's digest. */
export interface ResultError {
  refusal?: true;
  declined?: true;
}

const flags = (refusal: unknown, declined: unknown): ResultError => ({
  ...(refusal ? { refusal: true } : {}),
  ...(declined ? { declined: true } : {}),
});

/** Undefined for data. `isFlagged` says that the result is known to be an error. */
export function readResult(text: string, isFlagged: boolean): ResultError | undefined {
  const withheld = atStart(tables.reading.WITHHELD).exec(text);
  if (withheld) return flags(withheld[1], withheld[2]);
  return isFlagged && text.startsWith("[withheld:") ? {} : read(text, isFlagged, tables.reading.DEEPEST);
}

function read(result: string, isFlagged: boolean, depth: number): ResultError | undefined {
  const text = result.trimStart();
  const isShort = text.length <= tables.reading.LONGEST_OBJECT;
  if (depth && isShort && /^[{["]/.test(text) && (isFlagged || mayReportFailure(text))) {
    const value = parse(/^\[?\{'/.test(text) ? fromPython(text) : text);
    const inner = unwrap(value);
    if (inner !== undefined) return read(inner, isFlagged, depth - 1);
    const failure = isObject(value) ? failureIn(value) : undefined;
    if (failure) {
      const error = read(failure.message, true, depth - 1) ?? describe(failure.message);
      return failure.type ? flags(error.refusal, failure.type === "Declined") : error;
    }
  }
  return isFlagged || isErrorText(text) ? describe(text) : undefined;
}

function mayReportFailure(text: string): boolean {
  if (/rror|RROR/.test(text)) return true;
  return text.length <= tables.reading.SHORT_OBJECT && anywhere(tables.reading.SIGN_OF_FAILURE).test(text);
}

/** The JSON for a dict as Python prints it, which an MCP server may return. */
function fromPython(text: string): string {
  const asJson = (token: string) => (tables.reading.AS_JSON as Json)[token] ?? token;
  return text.replace(everywhere(tables.reading.PYTHON_TOKEN), (token, quote, inner) =>
    quote ? `"${inner.replace(everywhere(tables.reading.PYTHON_ESCAPE), asJson)}"` : asJson(token),
  );
}

function isErrorText(text: string): boolean {
  const opening = cut(text, tables.texts.OPENING_LENGTH).replace(/^(?:\*\*)?(?:[❌🚫⚠ ]|\ufe0f)*/u, "");
  if ([tables.texts.OPENS_AS_TOOL_FAILURE, tables.texts.DECLINED].some((one) => atStart(one).test(opening)))
    return true;
  if (tables.texts.FLAGGED_ENDINGS.some((ending) => text.endsWith(ending))) return true;
  return atStart(tables.texts.OPENS_AS_FAILURE).test(opening) && !isDocument(text);
}

/** Whether a text that opens like an error goes on as a log, a list of errors or an article. */
function isDocument(text: string): boolean {
  const start = cut(text, tables.texts.READ_LENGTH);
  if (anywhere(tables.texts.LOG_LINE).test(start) || anywhere(tables.texts.HEADING).test(start)) return true;
  const errorLines = start.match(everywhere(tables.texts.ERROR_LINE))?.length ?? 0;
  return !anywhere(tables.texts.STACK_FRAME).test(start) && (text.length > start.length || errorLines > 2);
}

function describe(text: string): ResultError {
  const start = cut(text, tables.texts.READ_LENGTH);
  const isDeclined = atStart(tables.texts.DECLINED).test(start);
  return flags(isDeclined || anywhere(tables.texts.IS_REFUSAL).test(start), isDeclined);
}

const asText = (value: Value): string => (isText(value) ? value : spaced(value));
const hasOnly = (value: Value, names: string[]) =>
  isObject(value) && Object.keys(value).length === 1 && names.includes(Object.keys(value)[0]);

/** Some clients repeat the tool's name beside the result in Gemini's `functionResponse`. */
export function withoutOwnName(part: Json): Json {
  const { name, response } = part;
  const repeats =
    isObject(response) && Object.keys(response).sort().join() === "content,name" && response.name === name;
  return repeats ? { ...part, response: { content: response.content } } : part;
}

/** The same text in every wire format, so that a fallback to another is seen to repeat the result. */
export function bare(result: Value): string {
  if (hasOnly(result, ["error", ...tables.objects.WRAPPERS])) return bare(Object.values(result)[0]);
  if (!isText(result)) return canonical(result);
  const parsed = /^[{[]/.test(result) ? parse(result) : undefined;
  return parsed === undefined ? result : bare(parsed);
}

/** The result inside a value that only carries it: a JSON string, a text block, `{"result": ...}`. */
export function unwrap(carrier: Value): string | undefined {
  const value = Array.isArray(carrier) && carrier[0]?.type === "text" ? carrier[0] : carrier;
  if (isText(value)) return value;
  // One row of a table is data, so the object must hold nothing but its error.
  if (Array.isArray(value)) return value.length === 1 && hasOnly(value[0], ["error"]) ? asText(value[0]) : undefined;
  if (value?.type === "text" && "text" in value) return asText(value.text);
  return hasOnly(value, tables.objects.WRAPPERS) ? asText(Object.values(value)[0]) : undefined;
}

const plain = (key: string) => key.toLowerCase().replaceAll("_", "");
const fieldsOf = (value: Json): Json =>
  Object.fromEntries(Object.entries(value).map(([key, item]) => [plain(key), item]));
const isTypeName = (name: Value) => isText(name) && whole(tables.objects.TYPE_NAME).test(name);
const isErrorStatus = (value: Value) => Number.isInteger(value) && value >= 400 && value < 600;

function failureIn(value: Json): { type?: string; message: string } | undefined {
  const outer = fieldsOf(value);
  const others = Object.keys(value).filter((key) => !tables.objects.ENVELOPE.includes(plain(key)));
  if (!reportsFailure(outer, others)) return undefined;
  const { error } = outer;
  if (isTypeName(error) && isFilled(outer.message)) return { type: error, message: asText(outer.message) };
  const fields = isObject(error) ? fieldsOf(error) : outer;
  const said = [...tables.objects.ERROR, "error", "errors", ...tables.objects.MESSAGE].map((key) => fields[key]);
  const message = said.find((item) => isFilled(item) && (isText(item) || typeof item === "object")) ?? error;
  const type = tables.objects.TYPE.map((key) => fields[key]).find((name) => isTypeName(name) && !/^error$/i.test(name));
  return { type, message: isFilled(message) ? asText(message) : "" };
}

function reportsFailure(fields: Json, others: string[]): boolean {
  const state = "status" in fields ? fields.status : fields.state;
  const status = isText(state) ? state.toLowerCase() : "";
  const hasId = others.some((key) => anywhere(tables.objects.ID_KEY).test(key));
  const outcomes = [fields.success, fields.successful, fields.ok];
  const [hasFailed, isAlone] = [tables.objects.FAILED.includes(status), others.length === 0];
  if (fields.iserror === true) return true;
  // An object with an id and a state, or with a log's level, describes something that the tool looked up.
  if ((hasId && status && status !== "error") || "level" in fields) return false;
  if (others.length > tables.objects.MOST_OTHER_KEYS) return false;
  if (outcomes.includes(true) || status === "ok" || status === "success") return false;
  if (outcomes.includes(false) || isSet(fields.error)) return true;
  if (hasId) return false;
  if (tables.objects.ERROR.some((key) => isSet(fields[key]))) return true;
  if (Array.isArray(fields.errors) && fields.errors.length) return (fields.data === null || hasFailed) && isAlone;
  const message = tables.objects.MESSAGE.map((key) => fields[key]).find(isFilled);
  if (message === undefined) return status === "error" && isAlone && !("name" in fields);
  if (hasFailed) return (status === "error" && isAlone) || (isText(message) && isErrorText(message));
  const codes = [fields.name, fields.code].filter(isText);
  if (codes.some((code) => whole(tables.objects.ERROR_CODE).test(code))) return "message" in fields;
  const isHttpError = tables.objects.STATUS.some((key) => isErrorStatus(fields[key]));
  return isAlone && (isHttpError || ["error", "error-text", "error-json"].includes(fields.type));
}

function isSet(error: Value): boolean {
  if (isText(error)) {
    const isMeasurement = /^[%± ]*\.*\d[\d.]*[%± ]*$/.test(error);
    return !tables.objects.NO_ERROR.includes(error.trim().toLowerCase()) && !isMeasurement;
  }
  if (isObject(error)) return Object.values(error).some((value) => (isText(value) ? isSet(value) : isFilled(value)));
  // Any other number is a measurement.
  return error === true || isErrorStatus(error) || (Array.isArray(error) && error.length > 0);
}
