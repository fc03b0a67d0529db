import jsonPatch from "fast-json-patch";
import { badInput } from "../base/errors.js";
import { canonicalJson, isObject, type Json, valueAt } from "../base/json.js";
import { quote, suggest } from "../base/suggest.js";
import { splitJsonPointer } from "../expressions/json-pointer.js";

export type Operation =
  | { op: "add" | "replace" | "test"; path: string; value: Json }
  | { op: "remove"; path: string }
  | { op: "move" | "copy"; path: string; from: string };

/** Counts bytes that a rendering adds, and throws once the total is past the size limit of a work. */
export type Spend = (bytes: number) => void;

const operands = new Map([
  ["add", ["value"]],
  ["remove", []],
  ["replace", ["value"]],
  ["move", ["from"]],
  ["copy", ["from"]],
  ["test", ["value"]],
]);

/** Checks one operation of a JSON Patch. No message here shows its value, which may be a Secret's. */
export function toOperation(json: Json): Operation {
  if (!isObject(json) || typeof json.op !== "string") throw badInput("an operation needs op and path");
  const extra = operands.get(json.op);
  if (!extra) throw badInput(`unknown op ${quote(json.op)}; ${suggest(json.op, [...operands.keys()])}`);
  const fields = ["op", "path", ...extra];
  const unknown = Object.keys(json).find((field) => !fields.includes(field));
  if (unknown) throw badInput(`${json.op} takes no field ${quote(unknown)}; it takes ${fields.join(", ")}`);
  for (const field of fields) if (json[field] === undefined) throw badInput(`${json.op} needs ${field}`);
  for (const field of fields.filter((name) => name === "path" || name === "from")) {
    const pointer = json[field];
    if (typeof pointer !== "string" || !pointer.startsWith("/") || /~(?![01])/.test(pointer)) {
      throw badInput(`${field} ${quote(String(pointer))} is not a JSON pointer such as /spec/replicas`);
    }
  }
  const operation = json as unknown as Operation;
  if (operation.op === "move" && operation.path.startsWith(`${operation.from}/`)) {
    throw badInput(`${quote(operation.from)} cannot move into itself`);
  }
  return operation;
}

/**
 * Changes the document in place. The library clones through JSON.stringify, which cannot hold a 64-bit
 * integer, so it gets only the three operations that never clone.
 */
export function applyOperation(document: Json, operation: Operation, spend: Spend): void {
  const { path } = operation;
  if (operation.op === "remove") {
    edit(document, operation);
  } else if (operation.op === "test") {
    const holds = canonicalJson(existing(document, path)) === canonicalJson(operation.value);
    if (!holds) throw badInput(`the test of ${quote(path)} failed`);
  } else {
    const value = structuredClone("from" in operation ? existing(document, operation.from) : operation.value);
    spend(canonicalJson(value).length);
    if (operation.op === "move") edit(document, { op: "remove", path: operation.from });
    edit(document, { op: operation.op === "replace" ? "replace" : "add", path, value });
  }
}

function existing(document: Json, pointer: string): Json {
  let current = document;
  for (const key of splitJsonPointer(pointer)) {
    const next = Array.isArray(current) && key === "length" ? undefined : valueAt(current, key);
    if (next === undefined) throw badInput(`there is nothing at ${quote(pointer)}`);
    current = next;
  }
  return current;
}

function edit(document: Json, operation: jsonPatch.Operation): void {
  const { op, path } = operation;
  const parent = existing(document, path.slice(0, path.lastIndexOf("/")));
  if (op !== "add") existing(document, path);
  const refusal = badInput(`cannot ${op} at ${quote(path)}`);
  // The library reads an empty index as 0, and wraps one past 32 bits around.
  if (Array.isArray(parent) && !/\/(-|0|[1-9]\d{0,8})$/.test(path)) throw refusal;
  try {
    jsonPatch.applyOperation(document, operation, true);
  } catch {
    // Its own message prints the whole document.
    throw refusal;
  }
}
