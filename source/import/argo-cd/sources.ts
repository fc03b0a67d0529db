import { posix } from "node:path";
import { type Json, type JsonObject, textAt } from "../../../shared/base/json.js";
import type { Checkout } from "../checkout.js";
import type { Field } from "../field.js";
import { compact } from "../output.js";
import { readHelmValues } from "./helm-values.js";

export interface SourceContext {
  checkout: Checkout;
  /** Argo CD's name for the release, where it is not the work's name. */
  releaseName?: string;
}

function inCheckout({ root }: Checkout, field: Field, ...parts: string[]): string {
  const path = posix.join(".", ...parts);
  if (/^\.\.(\/|$)/.test(path)) throw field.invalid("the path leads out of the repository");
  return posix.join(root, path);
}

/** Undefined for a file that is not in the checkout: at a URL, inside a remote chart, or named by a pattern. */
function valuesFile(file: Field, checkout: Checkout, chartPath?: string): string | undefined {
  const written = String(file.raw);
  if (/^[a-z]+:\/\/|[*?[]|\$\{?ARGOCD_/.test(written)) return undefined;
  // `$name` is the root of another source. Those of a second repository hold the work back.
  if (/^\$[\w-]+\//.test(written)) return inCheckout(checkout, file, file.text().replace(/^[^/]*/, ""));
  if (chartPath === undefined) return undefined;
  const path = file.text();
  return inCheckout(checkout, file, path.startsWith("/") ? "" : chartPath, path);
}

function helmEntry(helm: Field, chart: JsonObject, context: SourceContext, chartPath?: string): JsonObject {
  const optional = helm.get("ignoreMissingValueFiles").flag();
  const valuesFiles = helm
    .get("valueFiles")
    .items()
    .flatMap((file) => valuesFile(file, context.checkout, chartPath) ?? [])
    .map((path): Json => (optional ? { path, optional } : path));
  helm.get("version").omit("the helm program on PATH renders");
  helm.get("passCredentials").omit("Helm uses its own credentials");
  helm.get("skipSchemaValidation").omit("values are always checked against the chart's schema");
  for (const key of ["kubeVersion", "apiVersions"])
    helm.get(key).omit("each cluster's own capabilities are used");
  // Test hooks never run.
  helm.get("skipTests").flag();
  const skipCrds = helm.get("skipCrds").flag();
  const releaseName = helm.get("releaseName").text() || context.releaseName;
  return { helm: compact({ ...chart, releaseName, valuesFiles, values: readHelmValues(helm), skipCrds }) };
}

function remoteChart(source: Field): JsonObject {
  const [url, revision] = [source.get("repoURL"), source.get("targetRevision")];
  const repo = url.text().replace(/^(\w+:\/\/)?[^/]*@/, "$1");
  if (repo !== url.text()) url.note("its user and password are left out; give them to Helm instead");
  const version = revision.text();
  if (!repo || !version) throw source.invalid("a chart needs repoURL and targetRevision");
  if (!/^v?\d+\.\d+\.\d+([-+]\S+)?$|^\$\{\{/.test(version))
    revision.note("is a range, which is not followed as Argo CD does; name one version");
  const chart = source.get("chart").text();
  if (/^https?:\/\//.test(repo)) return { chart, repo, version };
  // Argo CD writes a registry without a scheme.
  return { chart: `oci://${posix.join(repo.replace(/^oci:\/\//, ""), chart)}`, version };
}

function plainFolder(source: Field, path: string, checkout: Checkout): JsonObject {
  const recurse = source.get("directory", "recurse");
  const kind = checkout.kindOf(path);
  if (kind === undefined && !source.get("directory").present)
    source
      .get("path")
      .note("is taken for plain manifests, as the folder is not in --repo; it may need helm or kustomize");
  if (!recurse.flag()) {
    if (kind === "nested")
      throw recurse.unsupported("is not set, and the folder has subfolders, which a work would deploy too");
    if (kind === undefined) recurse.note("is not set, but a work also deploys what is in subfolders");
  }
  return { path };
}

function isRemoteChart({ raw }: Field): boolean {
  return textAt(raw, "chart") !== "" || textAt(raw, "repoURL").startsWith("oci://");
}

function readSource(source: Field, context: SourceContext): JsonObject[] {
  const { checkout } = context;
  const [helm, kustomize, pathField] = [source.get("helm"), source.get("kustomize"), source.get("path")];
  source.get("name").omit("sources have no names");
  if (source.get("plugin").present) throw source.get("plugin").unsupported("plugins have no counterpart");
  if (isRemoteChart(source)) {
    if (pathField.raw === ".") pathField.accept();
    return [helmEntry(helm, remoteChart(source), context)];
  }
  const folder = pathField.text();
  if (source.get("ref").text() && !folder) return [];
  if (!source.get("repoURL").present) throw source.invalid("expected a repoURL");

  const path = inCheckout(checkout, pathField, folder);
  const named = helm.present || kustomize.present || source.get("directory").present;
  const detected = named ? undefined : checkout.kindOf(path);
  if (helm.present || detected === "helm") {
    // Without a leading dot, `charts/shop` would read as a chart of the repository `charts`.
    return [helmEntry(helm, { chart: /^(\.\.?(\/|$)|\/)/.test(path) ? path : `./${path}` }, context, folder)];
  }
  if (!kustomize.present && detected !== "kustomize") return [plainFolder(source, path, checkout)];
  kustomize.get("version").omit("the kustomize program on PATH renders");
  return [{ kustomize: path }];
}

/** An Application's `source` or `sources` as `workload.from`. */
export function readSources(spec: Field, context: SourceContext): JsonObject[] {
  let sources = spec.get("sources").items();
  if (sources.length > 0) spec.get("source").omit("Argo CD ignores it too, as there are sources");
  else if (spec.get("source").present) sources = [spec.get("source")];
  const from = sources.flatMap((source) => readSource(source, context));
  if (from.length === 0) throw spec.unsupported("has no source with a path or a chart");

  // One checkout stands for the first git source. Another repository or revision stays unused.
  const inGit = sources.filter((source) => !isRemoteChart(source));
  for (const source of inGit) {
    for (const key of ["repoURL", "targetRevision"]) {
      if (textAt(source.raw, key) === textAt(inGit[0]?.raw, key))
        source.get(key).omit("files are read from the checkout that you apply or follow");
    }
  }
  return from;
}
