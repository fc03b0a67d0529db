import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { ClusterSpecSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { WorkSetSpecSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { NotifierSpecSchema } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { Format } from "../../proto/gen/spokework/v1/rule_pb.js";
import { WorkloadSchema, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { TeamSpecSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { durationPattern } from "../../shared/base/duration.js";
import type { JsonObject } from "../../shared/base/json.js";
import { optionValues } from "../../shared/validation/option-annotations.js";
import { ruleOf } from "../../shared/validation/proto-options.js";
import { dnsLabel, dnsSubdomain, labelValue } from "../../shared/work/names.js";
import { fromSchema } from "./from.js";
import { apiVersion, type Kind, kinds, metadataFields, ocmApiVersion, serverMetadata } from "./kinds.js";
import { documentFields, integerRange } from "./message.js";
import { splitFieldsOf } from "./split-fields.js";

const specs: Record<Kind, DescMessage> = {
  ManifestWork: WorkSpecSchema,
  Notifier: NotifierSpecSchema,
  Cluster: ClusterSpecSchema,
  WorkSet: WorkSetSpecSchema,
  Team: TeamSpecSchema,
};

const text = { type: "string" };
const formats: Partial<Record<Format, JsonObject>> = {
  [Format.DNS_LABEL]: { pattern: dnsLabel.source, maxLength: 63 },
  [Format.DNS_SUBDOMAIN]: { pattern: dnsSubdomain.source, maxLength: 253 },
  [Format.LABELS]: { pattern: labelValue.source, maxLength: 63 },
  [Format.DURATION]: { pattern: durationPattern.source },
  [Format.JSON_POINTER]: { pattern: "^/" },
};

function reference(name: string): JsonObject {
  return { $ref: `#/definitions/${name}` };
}

function closed(properties: JsonObject, required: string[]): JsonObject {
  return {
    type: "object",
    properties,
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}

function valueSchema(field: DescField): JsonObject {
  const rule = ruleOf(field);
  if (field.message) return reference(field.message.name);
  if (field.parent === WorkloadSchema) return reference("Manifest");
  if (field.scalar === ScalarType.BYTES) return { type: "object" };
  if (field.scalar === ScalarType.BOOL) return { type: "boolean" };
  if (field.scalar === ScalarType.STRING) {
    if (rule.in.length > 0) return { ...text, enum: rule.in };
    // Where an empty string is not the same as none, it may be written.
    if (field.proto.proto3Optional) return { anyOf: [{ const: "" }, { ...text, ...formats[rule.format] }] };
    return { ...text, ...(rule.required && { minLength: 1 }), ...formats[rule.format] };
  }
  const [least, maximum] = integerRange(field);
  return { type: "integer", minimum: rule.min ?? least, maximum };
}

function fieldSchema(field: DescField): JsonObject {
  const split = splitFieldsOf(field.parent).find(({ name }) => name === field.jsonName);
  if (split) return split.schema;
  if (field.fieldKind === "list") return { type: "array", items: valueSchema(field) };
  return field.fieldKind === "map"
    ? { type: "object", additionalProperties: valueSchema(field) }
    : valueSchema(field);
}

function define(message: DescMessage, definitions: JsonObject): void {
  if (message.name in definitions) return;
  const required = message.fields.filter((field) => field.fieldKind !== "list" && ruleOf(field).required);
  const fields = Object.fromEntries(
    documentFields(message).map((field) => [field.jsonName, fieldSchema(field)]),
  );
  definitions[message.name] = closed(
    // The client renders `from`, so no message has it.
    message === WorkloadSchema ? { ...fields, from: fromSchema } : fields,
    required.map((field) => field.jsonName),
  );
  for (const field of message.fields) if (field.message) define(field.message, definitions);
}

function manifestSchema(): JsonObject {
  const options = Object.entries(optionValues).map(([key, { choices, pattern }]) => [
    key,
    { ...text, ...(choices && { enum: [...choices] }), ...(pattern && { pattern: pattern.source }) },
  ]);
  const annotations = { type: ["object", "null"], properties: Object.fromEntries(options) };
  const metadata = { type: "object", properties: { name: text, namespace: text, annotations } };
  return {
    type: "object",
    properties: { apiVersion: text, kind: text, metadata },
    required: ["apiVersion", "kind"],
  };
}

function documentSchema(kind: Kind): JsonObject {
  const name = { ...text, ...formats[Format.DNS_SUBDOMAIN] };
  const own: Record<string, JsonObject> = {
    name,
    namespace: { ...name, description: "The cluster." },
    labels: { type: "object", additionalProperties: { ...text, ...formats[Format.LABELS] } },
    annotations: { type: "object", additionalProperties: text },
  };
  const metadata = Object.fromEntries(
    [...metadataFields[kind], ...serverMetadata].map((key) => [key, own[key] ?? {}]),
  );
  return closed(
    {
      apiVersion: { enum: kind === "ManifestWork" ? [apiVersion, ocmApiVersion] : [apiVersion] },
      kind: { const: kind },
      metadata: closed(metadata, kind === "Cluster" || kind === "Team" ? ["name"] : []),
      spec: reference(specs[kind].name),
      status: {},
    },
    kind === "Cluster" ? ["metadata"] : ["spec"],
  );
}

/** The JSON Schema of our documents, from the proto's fields and rules. Draft 7 is what editors read. */
export function jsonSchema(): JsonObject {
  const definitions: JsonObject = Object.fromEntries(kinds.map((kind) => [kind, documentSchema(kind)]));
  definitions.Manifest = manifestSchema();
  for (const kind of kinds) define(specs[kind], definitions);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Spokework document",
    type: "object",
    properties: { apiVersion: { enum: [apiVersion, ocmApiVersion] }, kind: { enum: [...kinds] } },
    required: ["apiVersion", "kind"],
    allOf: kinds.map((kind) => ({
      if: { properties: { kind: { const: kind } }, required: ["kind"] },
      // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema, and no function
      then: reference(kind),
    })),
    definitions,
  };
}
