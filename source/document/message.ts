import {
  create,
  type DescField,
  type DescMessage,
  type Message,
  type MessageShape,
  ScalarType,
} from "@bufbuild/protobuf";
import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { LabelSelectorSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { badInput } from "../../shared/base/errors.js";
import {
  decodeJson,
  encodeJson,
  exactInteger,
  isObject,
  type Json,
  type JsonObject,
  kindOfValue,
} from "../../shared/base/json.js";
import { quote, suggest } from "../../shared/base/suggest.js";
import { fieldValue } from "../../shared/validation/proto-options.js";
import { splitFieldsOf } from "./split-fields.js";

// Converts between messages and documents. A document is a message's JSON form, except that the items of a
// `repeated bytes` field hold JSON and are written as objects.

export function expectObject(value: Json | undefined, path: string): JsonObject {
  if (value === undefined || value === null) return {};
  if (!isObject(value)) throw badInput(`${path} must be an object, not ${kindOfValue(value)}`);
  return value;
}

export function refuseUnknownFields(object: JsonObject, known: readonly string[], path: string): void {
  const unknown = Object.keys(object).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw badInput(`unknown field ${quote(unknown)}${path && ` in ${path}`}; ${suggest(unknown, known)}`);
}

/** The message's fields that a document may have. */
export function documentFields(schema: DescMessage): DescField[] {
  const split = splitFieldsOf(schema);
  return schema.fields.filter(({ jsonName }) => !split.some(({ second }) => second === jsonName));
}

/** Reads a message strictly: no unknown field, no other spelling, no value of another type. Null is absent. */
export function messageFromDocument<Schema extends DescMessage>(
  schema: Schema,
  json: Json | undefined,
  path: string,
): MessageShape<Schema> {
  const written = expectObject(json, path);
  refuseUnknownFields(
    written,
    documentFields(schema).map((field) => field.jsonName),
    path,
  );
  let object = written;
  for (const { name, split } of splitFieldsOf(schema))
    object = { ...object, [name]: null, ...split(written[name] ?? null, `${path}.${name}`) };
  const message = create(schema);
  for (const field of schema.fields) {
    const value = object[field.jsonName] ?? null;
    if (value !== null)
      Object.assign(message, { [field.localName]: readField(field, value, `${path}.${field.jsonName}`) });
  }
  // A selector without terms matches every cluster, so only a written {} may have none.
  if (
    schema === (LabelSelectorSchema as DescMessage) &&
    Object.keys(messageDocument(schema, message)).length === 0
  ) {
    const [blank] = Object.keys(object);
    if (blank)
      throw badInput(`${path}.${blank} is empty; for every cluster, write ${path.split(".").at(-1)}: {}`);
  }
  return message;
}

function readField(field: DescField, value: Json, path: string): unknown {
  if (field.fieldKind === "map") return stringMap(value, path);
  if (field.fieldKind !== "list") return readValue(field, value, path);
  if (!Array.isArray(value)) throw badInput(`${path} must be a list, not ${kindOfValue(value)}`);
  return value.map((item, index) => readValue(field, item, `${path}[${index}]`));
}

export function stringMap(value: Json | undefined, path: string): Record<string, string> {
  const entries = Object.entries(expectObject(value, path));
  // protobuf-es holds a map as a plain object, which would lose this key.
  if (entries.some(([key]) => key === "__proto__")) throw badInput(`${path} may not have the key __proto__`);
  return Object.fromEntries(
    entries.map(([key, item]) => [key, expectString(item ?? "", `${path}[${quote(key)}]`)]),
  );
}

export function expectString(value: Json, path: string): string {
  if (typeof value === "string") return value.toWellFormed();
  const hint = typeof value === "object" ? "" : "; put it in quotes";
  throw badInput(`${path} must be a string, not ${kindOfValue(value)}${hint}`);
}

export function integerRange(field: DescField): [least: number, most: number] {
  return field.scalar === ScalarType.UINT32 ? [0, 2 ** 32 - 1] : [-(2 ** 31), 2 ** 31 - 1];
}

function readValue(field: DescField, value: Json, path: string): unknown {
  // An empty list entry is a mistake. Read as an empty message, it could match everything.
  if (value === null) throw badInput(`${path} is empty`);
  if (field.message) return messageFromDocument(field.message, value, path);
  if (field.scalar === ScalarType.STRING) return expectString(value, path);
  if (field.scalar === ScalarType.BYTES) return encodeJson(expectObject(value, path));
  if (field.scalar === ScalarType.BOOL) {
    if (typeof value !== "boolean")
      throw badInput(`${path} must be true or false, not ${kindOfValue(value)}`);
    return value;
  }
  const [least, most] = integerRange(field);
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
  const hint = typeof value === "string" ? ", without quotes" : "";
  throw badInput(`${path} must be a whole number from ${least} to ${most}${hint}`);
}

/** As Kubernetes writes a time: in whole seconds, which is also all that jq's fromdate reads. */
export function timeDocument({ seconds }: Timestamp): string {
  return new Date(Number(seconds) * 1000).toISOString().replace(".000Z", "Z");
}

export interface WriteOptions {
  /** Also write empty strings, lists, zeros and false, so that a script need not test for them. */
  zeros?: boolean;
  /** Messages, by type name, that a document spells in its own way. */
  special?: Record<string, (message: never) => JsonObject>;
}

export function messageDocument<Schema extends DescMessage>(
  schema: Schema,
  message: MessageShape<Schema>,
  options: WriteOptions = {},
): JsonObject {
  const document: JsonObject = {};
  for (const field of schema.fields) {
    const value = fieldValue(message, field);
    if (value === undefined) continue;
    let written: Json;
    if (field.fieldKind === "list")
      written = (value as unknown[]).map((item) => writeValue(field, item, options));
    else if (field.fieldKind === "map") {
      written = Object.fromEntries(
        Object.entries(value as object).map(([key, item]) => [key, writeValue(field, item, options)]),
      );
    } else written = writeValue(field, value, options);
    const present = field.fieldKind === "message" || field.oneof || field.proto.proto3Optional;
    const empty = typeof written === "object" ? Object.keys(written ?? {}).length === 0 : !written;
    if (present || !empty || options.zeros) document[field.jsonName] = written;
  }
  for (const { name, second, join } of splitFieldsOf(schema)) {
    if (document[second]) document[name] = join(document[name], document[second]);
    delete document[second];
  }
  return document;
}

function writeValue(field: DescField, value: unknown, options: WriteOptions): Json {
  if (typeof value === "bigint") return exactInteger(value);
  if (value instanceof Uint8Array) {
    if (field.fieldKind === "list") return decodeJson(value);
    return Buffer.from(value).toString("base64");
  }
  if (!field.message) return value as Json;
  if (field.message.typeName === "google.protobuf.Timestamp") return timeDocument(value as Timestamp);
  return (
    options.special?.[field.message.typeName]?.(value as never) ??
    messageDocument(field.message, value as Message, options)
  );
}
