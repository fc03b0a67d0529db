import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { matchesGlob } from "../../shared/base/glob.js";
import { argoOptions, fluxPrune, helmPolicy, optionAnnotations } from "../../shared/work/annotations.js";
import type { Address } from "../kube/address.js";

/** Whether an object outlives being dropped from its work, and its work's deletion. */
export interface Keep {
  keepOnPrune: boolean;
  keepOnDelete: boolean;
}

export function keptByAnnotation(annotations: Readonly<Record<string, string>>): Keep {
  const says = (key: string): string[] =>
    (annotations[key] ?? "").split(",").map((word) => word.trim().toLowerCase());
  const always =
    says(optionAnnotations.prune).includes("false") ||
    says(helmPolicy).includes("keep") ||
    says(fluxPrune).includes("disabled");
  // Argo CD's "confirm" waits for a person, whom we cannot ask.
  const argo = (option: string): boolean =>
    says(argoOptions).some((word) => [`${option}=false`, `${option}=confirm`].includes(word));
  return { keepOnPrune: always || argo("prune"), keepOnDelete: always || argo("delete") };
}

export function identifies(
  pattern: Pick<Address, "group" | "resource" | "namespace" | "name">,
  address: Address,
): boolean {
  // A cluster-scoped object's namespace is ignored here as it is in its manifest.
  return (
    matchesGlob(pattern.resource, address.resource) &&
    matchesGlob(pattern.group, address.group) &&
    matchesGlob(pattern.name, address.name) &&
    (address.namespace === "" || matchesGlob(pattern.namespace, address.namespace))
  );
}

/** Patterns without a namespace also name objects in the default one, like manifests without a namespace. */
export function names(spec: WorkSpec, pattern: Parameters<typeof identifies>[0], address: Address): boolean {
  return identifies(
    { ...pattern, namespace: pattern.namespace || spec.defaultNamespace || "default" },
    address,
  );
}

export function orphanedBy(spec: WorkSpec | undefined, address: Address): boolean {
  const option = spec?.deleteOption;
  if (!spec || !option) return false;
  if (option.propagationPolicy === "Orphan") return true;
  return option.selectivelyOrphans?.orphaningRules.some((rule) => names(spec, rule, address)) ?? false;
}
