import { create } from "@bufbuild/protobuf";
import { type WorkSpec, WorkSpecSchema } from "../../../client/index.js";
import { workWith } from "../../../client/works/work.fixture.js";
import { encodeJson, type JsonObject } from "../../../shared/base/json.js";
import { type Content, workContent } from "./content.js";

export function specWith(manifests: object[], defaultNamespace = "shop"): WorkSpec {
  const workload = { manifests: manifests.map((manifest) => encodeJson(manifest as JsonObject)) };
  return create(WorkSpecSchema, { defaultNamespace, workload });
}

export function contentWith(manifests: object[], defaultNamespace?: string): Content {
  return workContent(workWith({}, { spec: specWith(manifests, defaultNamespace) }));
}
