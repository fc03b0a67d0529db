import { create } from "@bufbuild/protobuf";
import { WorkloadSchema, type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { at, badInput } from "../../shared/base/errors.js";
import { type Json, kindOfValue } from "../../shared/base/json.js";
import { manifestFromValue } from "../../shared/validation/normalize-manifest.js";
import { limits, pastLimit } from "../../shared/work/limits.js";
import { type Document, withoutLists } from "../manifest/lists.js";
import { expectObject, messageFromDocument, refuseUnknownFields } from "./message.js";

/** A spec that is not normalised yet, and where each of its manifests was written. */
export interface PlacedSpec {
  spec: WorkSpec;
  places: string[];
}

/** Reads the `spec` of a ManifestWork. Pass the result to `normalizeSpec`, which checks the values. */
export function readSpec(json: Json | undefined, { place, placeOf }: Omit<Document, "value">): PlacedSpec {
  const { spec, manifests } = at(place, () => {
    const object = expectObject(json, "spec");
    const options = messageFromDocument(WorkSpecSchema, { ...object, workload: null }, "spec");
    const workload = expectObject(object.workload, "spec.workload");
    refuseUnknownFields(workload, ["manifests", "from"], "spec.workload");
    const list = workload.manifests ?? [];
    if (!Array.isArray(list))
      throw badInput(`spec.workload.manifests must be a list, not ${kindOfValue(list)}`);
    return { spec: options, manifests: list };
  });
  const documents = manifests.flatMap((manifest, index) => [
    ...withoutLists(manifest, placeOf?.(manifest) ?? `${place}: spec.workload.manifests[${index}]`, placeOf),
  ]);
  return withManifests(spec, documents);
}

export function withManifests(options: WorkSpec, documents: readonly Document[]): PlacedSpec {
  const surplus = documents[2 * limits.workObjects];
  if (surplus) throw badInput(`${surplus.place}: ${pastLimit.workObjects}`);
  const manifests = documents.map(({ value, place }) => at(place, () => manifestFromValue(value).bytes));
  return {
    spec: { ...options, workload: create(WorkloadSchema, { manifests }) },
    places: documents.map(({ place }) => place),
  };
}
