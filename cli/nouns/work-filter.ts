import { create } from "@bufbuild/protobuf";
import { ResourceErrorSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { type WorkFilter, WorkFilterSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { spelled } from "../../shared/base/suggest.js";
import { parseCondition } from "../../shared/work/condition-filter.js";
import { selectorFlag } from "../flags/selector.js";
import type { Flags } from "../flags/verb-flags.js";

export const errorTypes: readonly string[] = ResourceErrorSchema.fields
  .filter(({ oneof }) => oneof)
  .map(({ localName }) => localName.charAt(0).toUpperCase() + localName.slice(1));

function parseErrorType(text: string): string {
  const type = spelled(text, errorTypes);
  if (!type) throw badInput(`--error ${JSON.stringify(text)}: the types are ${errorTypes.join(", ")}`);
  return type;
}

function parseResource(text: string): Record<"kind" | "group" | "namespace" | "name", string | undefined> {
  const parts = text.split("/");
  if (parts.length > 3 || parts.includes("")) {
    throw badInput(
      `--resource ${JSON.stringify(text)}: write KIND, KIND/NAME or KIND/NAMESPACE/NAME, with * for any`,
    );
  }
  const [type, ...place] = parts.map((part) => (part === "*" ? "" : part));
  const [kind, group] = type?.split(/\.(.*)/s) ?? [];
  return { kind, group, name: place.at(-1), namespace: place.at(-2) };
}

export function workFilter(name: string | undefined, flags: Flags): WorkFilter {
  if (flags.allClusters && flags.cluster) throw badInput("give --cluster or --all-clusters, not both");
  if (flags.image === "") throw badInput("--image is empty; for every image, write '*'");
  const split = (values: string[] = []): string[] => values.flatMap((value) => value.split(","));
  return create(WorkFilterSchema, {
    name,
    cluster: flags.cluster,
    labelSelector: selectorFlag(flags.selector),
    clusterSelector: selectorFlag(flags.clusterSelector),
    workSet: flags.workset,
    team: flags.team,
    conditions: split(flags.condition).map((text) => parseCondition(text, "--condition")),
    errorTypes: split(flags.error).map(parseErrorType),
    resource: flags.resource === undefined ? undefined : parseResource(flags.resource),
    manager: flags.manager,
    image: flags.image,
  });
}
