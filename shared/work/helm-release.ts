import { type JsonObject, textAt } from "../base/json.js";

export interface Release {
  name: string;
  namespace: string;
}

export const releaseAnnotations = {
  name: "meta.helm.sh/release-name",
  namespace: "meta.helm.sh/release-namespace",
} as const;

/** By convention, a chart puts its release's name in one of these. */
const releaseLabels = ["app.kubernetes.io/instance", "release"];

/** Helm annotates no hook, and Argo CD nothing at all, so an object without the annotations goes by its labels. */
export function namesRelease(object: JsonObject, { name, namespace }: Release): boolean {
  const metadata = (...path: string[]): string => textAt(object, "metadata", ...path);
  const annotated = metadata("annotations", releaseAnnotations.name);
  if (annotated)
    return annotated === name && metadata("annotations", releaseAnnotations.namespace) === namespace;
  return metadata("namespace") === namespace && releaseLabels.some((key) => metadata("labels", key) === name);
}
