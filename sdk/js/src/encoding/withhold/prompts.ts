/** Replaces a request's conversation with digests. Only fields named in the tables leave as they are. */

import { isFilled, isObject, isText, type Json, mapValues, type Value } from "../../json";
import { anywhere, atStart, everywhere } from "../../patterns";
import tables from "../../tables.json";
import { canonical, canonicalText, digest, placeholder, spaced, toAscii } from "./digests";
import { bare, readResult, unwrap, withoutOwnName } from "./results";

const isSetting = (name: string) => tables.prompts.SETTINGS.includes(name);
// The fields that define or name tools and formats, by the type of the item that has them.
const DEFINITIONS = new Map(Object.entries(tables.prompts.DEFINITIONS));

/** Withholds one request, and remembers what it hid so that echoes of it can be recognised. */
export class Withholder {
  readonly hidden: string[] = [];
  /** Whether the result that is being walked is marked as an error. */
  private isFlagged = false;
  private role = "";
  private tools: string[] = [];

  request(request: Json): Json {
    this.tools = Array.isArray(request.tools) ? request.tools.map((tool) => (tool?.function ?? tool)?.name) : [];
    return mapValues(request, (value, name) => {
      if (isSetting(name) || (name === "text" && isObject(value) && Object.keys(value).every(isSetting))) return value;
      if (tables.prompts.CONVERSATION.includes(name)) return this.walk(value);
      return tables.prompts.NESTED_REQUESTS.includes(name) && isObject(value)
        ? this.request(value)
        : this.opaque(value);
    });
  }

  /** A value of unknown meaning, whose keys may be private too. It keeps its JSON type. */
  opaque(value: Value): Value {
    if (isText(value)) return this.text(value);
    if (typeof value !== "object" || !isFilled(value)) return value;
    return Array.isArray(value) ? [this.text(canonical(value))] : { withheld: this.hide(canonical(value)) };
  }

  private text(text: string): string {
    if (!text.trim()) return text;
    this.hidden.push(text);
    return placeholder(text);
  }

  private hide(text: string): string {
    this.hidden.push(text);
    return digest(text);
  }

  private walk(value: Value, parent = "", inResult = false): Value {
    if (Array.isArray(value)) {
      const hasTokenIds = value.some((item) => typeof item === "number" || typeof item === "boolean");
      return hasTokenIds ? this.opaque(value) : value.map((item) => this.walk(item, parent, inResult));
    }
    if (isText(value)) return inResult ? this.resultText(value) : this.spoken(value);
    if (!isObject(value)) return value;
    if ("role" in value) this.role = value.role;
    const kind = isText(value.type) ? value.type : "";
    const isCall =
      tables.prompts.CALLS.includes(parent) || parent === "tool_calls" || /(?:_call|tool_use|_request)$/.test(kind);
    const isResult =
      tables.prompts.RESULTS.includes(parent) ||
      ["tool", "function"].includes(value.role) ||
      (tables.prompts.RESULT_TYPES.some((ending) => kind.endsWith(ending)) && kind !== "model_output");
    if (isResult && !inResult) this.isFlagged = value.is_error === true || ["error", "failed"].includes(value.status);
    if (inResult && !["type", "text", "json"].some((name) => name in value)) return this.resultObject(value);
    const kept = (!inResult && DEFINITIONS.get(kind)) || [];
    return mapValues(tables.prompts.RESULTS.includes(parent) ? withoutOwnName(value) : value, (item, name) =>
      kept.includes(name) ? item : this.field(name, item, isCall, isResult, inResult),
    );
  }

  private field(name: string, value: Value, isCall: boolean, isResult: boolean, inResult: boolean): Value {
    const isStructure = tables.prompts.STRUCTURE.includes(name) || (name === "name" && (isCall || isResult));
    // A tool's own data may use any key, so within a result only a content block's type is structure.
    if (isText(value) && (inResult ? name === "type" : isStructure)) return value;
    if (["tools", "toolAddition", "toolRemoval"].includes(name) && !inResult) return value;
    if (isCall && tables.prompts.ARGUMENTS.includes(name)) return this.arguments(value);
    if ((isResult && name === "response") || (inResult && name === "json")) return this.resultObject(value);
    if (isResult && ["content", "output", "result"].includes(name) && isObject(value)) return this.resultObject(value);
    const holders = [tables.prompts.CONTAINERS, tables.prompts.CALLS, tables.prompts.RESULTS];
    const isKnown = name === "text" || (isResult && name === "result") || holders.some((names) => names.includes(name));
    return isKnown ? this.walk(value, name, isResult || inResult) : this.opaque(value);
  }

  private arguments(given: Value): Value {
    if (!isText(given)) return { withheld: this.hide(canonical(given)) };
    return spaced({ withheld: this.hide(canonicalText(given) ?? given) });
  }

  /** Where calls and results are written as text, their headings, ids and tools' names stay. */
  private spoken(text: string): string {
    if (!this.tools.includes(tables.as_text.ANSWER_TOOL) || !["user", "assistant"].includes(this.role))
      return this.text(text);
    if (this.role === "assistant") {
      const quoted = [...text.matchAll(everywhere(tables.as_text.QUOTED_CALL))];
      const calls = quoted
        .filter(([, , name]) => this.tools.includes(name))
        .map(([, id, name]) => ({ id, function: { name } }));
      return this.text(text) + (calls.length ? toAscii(spaced(calls)) : "");
    }
    // Texts alternate with headings. Each has its own digest, so a text that gains a part still begins as it did.
    const pieces = text.split(anywhere(tables.as_text.HEADING));
    const parts = pieces.flatMap((piece, at) => {
      if (at % 2 || (at === 0 && !piece)) return [];
      const part = at < pieces.length - 1 ? piece.replace(/\n$/, "") : piece;
      return at ? this.headed(pieces[at - 1], part) : this.text(part);
    });
    return parts.join("\n");
  }

  private headed(heading: string, text: string): string {
    const hidden = this.text(text);
    const error = heading !== "New task" && readResult(text, heading === "Error");
    if (!error) return `${heading}:\n${hidden}`;
    const tool = atStart(tables.as_text.BLAMED_TOOL).exec(text)?.[1];
    const blamed = tool && this.tools.includes(tool) ? { tool } : {};
    return `${heading}:\n${toAscii(spaced({ error: placeholder(text), ...error, ...blamed }))}`;
  }

  private resultText(text: string): string {
    if (!text.trim()) return text;
    this.hidden.push(text);
    const error = readResult(text, this.isFlagged);
    const hidden = placeholder(bare(text));
    return error ? spaced({ error: hidden, ...error }) : hidden;
  }

  private resultObject(result: Value): Value {
    if (result === null || (isObject(result) && !isFilled(result))) return result;
    const error = readResult(unwrap(result) || toAscii(spaced(result)), this.isFlagged);
    this.hidden.push(canonical(result));
    const text = bare(result);
    if (error) return { error: placeholder(text), ...error };
    return { output: text.trim() ? placeholder(text) : text };
  }
}
