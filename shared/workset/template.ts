import { create, fromJson, type JsonValue, toJson } from "@bufbuild/protobuf";
import type { OverrideTarget } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { WorkloadSchema, type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { at, badInput, messageOf } from "../base/errors.js";
import { matchesGlob } from "../base/glob.js";
import {
  canonicalJson,
  decodeJson,
  encodeJson,
  type Json,
  type JsonObject,
  listAt,
  textAt,
} from "../base/json.js";
import { limits } from "../work/limits.js";
import { objectNameOf } from "../work/object-name.js";

/**
 * Parses JSON from a caller. The parser's own error is withheld, because it quotes the text, which may be a
 * Secret.
 */
export function parseUntrusted(bytes: Uint8Array): Json {
  let value: Json;
  try {
    value = decodeJson(bytes);
  } catch {
    throw badInput("it is not valid JSON");
  }
  checkNesting(value);
  return value;
}

/**
 * Refuses excessive nesting. The count starts at -3 because a manifest is three levels down in its template.
 * Normalising checks the exact limit later.
 */
export function checkNesting(value: Json, depth = -3): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= limits.nesting) throw badInput(`it is past the limit of ${limits.nesting} levels of nesting`);
  for (const member of Object.values(value)) checkNesting(member, depth + 1);
}

/** A template as it was written in its document, which is what patches and placeholders work on. */
export function templateDocument(template: WorkSpec): JsonObject {
  const manifests = (template.workload?.manifests ?? []).map((bytes, index) =>
    at(`spec.template.workload.manifests[${index}]`, () => parseUntrusted(bytes)),
  );
  const options = toJson(WorkSpecSchema, { ...template, workload: undefined }) as JsonObject;
  return { ...options, workload: { manifests } };
}

export function manifestsOf(document: Json): Json[] {
  return listAt(document, "workload", "manifests");
}

export const templateNamesTeam = "a template cannot name a team: set spec.team on the WorkSet";

export function specOf(document: JsonObject): WorkSpec {
  const { workload: _workload, ...options } = document;
  if ("team" in options) throw badInput(templateNamesTeam);
  const manifests = manifestsOf(document).map((manifest) => encodeJson(manifest));
  try {
    const spec = fromJson(WorkSpecSchema, options as JsonValue);
    return { ...spec, workload: create(WorkloadSchema, { manifests }) };
  } catch (error) {
    throw badInput(`the result is not a work's spec: ${messageOf(error)}`);
  }
}

/** The manifests that an override patches, or the whole document where it names no target. */
export function targetsIn(document: JsonObject, target: OverrideTarget | undefined): Json[] {
  if (!target) return [document];
  const matches = (pattern: string, text: string): boolean => !pattern || matchesGlob(pattern, text);
  const defaultNamespace = textAt(document, "defaultNamespace");
  return manifestsOf(document).filter((manifest) => {
    const object = objectNameOf(manifest, defaultNamespace);
    return (["group", "kind", "namespace", "name"] as const).every((part) =>
      matches(target[part], object[part]),
    );
  });
}

export function holdsSecret(value: Json): boolean {
  return /"kind":"secret"/i.test(canonicalJson(value));
}
