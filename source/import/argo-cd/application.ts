import type { JsonObject } from "../../../shared/base/json.js";
import { dnsLabelProblem } from "../../../shared/work/names.js";
import type { Checkout } from "../checkout.js";
import { type Field, mapText } from "../field.js";
import { compact, documentOf, holdUnlessTranslated, readMarks, readName } from "../output.js";
import { readSources } from "./sources.js";

export interface ArgoOptions {
  checkout: Checkout;
  /** Spokework's cluster for an Argo CD destination's name or server. */
  destinations: ReadonlyMap<string, string>;
}

/** What an ApplicationSet adds to its template. */
export interface Generated {
  /** Whether Argo CD deletes the objects with the Application. Otherwise the Application's finalizer decides. */
  cascades?: boolean;
  /** Fields outside the template that change what is deployed. */
  decisive?: Field[];
  /** Argo CD's name for the release, where it is not the work's name. */
  releaseName?: string;
  /** A list element's own word for its cluster. */
  cluster?: Field;
}

/** Sync options that ask for what Spokework does anyway. */
const inherentOptions = [
  "ServerSideApply=true",
  "RespectIgnoreDifferences=true",
  "ApplyOutOfSyncOnly=true",
  "PruneLast=true",
  "SkipDryRunOnMissingResource=true",
  "CreateNamespace=false",
];

/** Uses the list's entries that match, and says whether there are any. */
function includes(list: Field, matches: (entry: string) => boolean): boolean {
  const found = list.items().filter(({ raw }) => typeof raw === "string" && matches(raw));
  for (const entry of found) entry.accept();
  return found.length > 0;
}

/** Argo CD prunes and deletes by separate switches, and a work by one. So it deletes only if both are on. */
function deletesObjects(application: Field, cascadesBySet?: boolean): boolean {
  const policy = application.get("spec", "syncPolicy");
  const automated = policy.get("automated");
  const isAutomated = automated.get("enabled").flag() !== false && automated.present;
  if (!isAutomated) automated.note("is off, but a work is synced as soon as it is applied, and kept in sync");
  automated.get("selfHeal").omit("what is deleted always comes back, and what is edited is an ApplyConflict");
  const finalizers = application.get("metadata", "finalizers");
  const hasFinalizer = includes(finalizers, (name) =>
    /^resources-finalizer\.argocd\.argoproj\.io(\/|$)/.test(name),
  );
  const options = policy.get("syncOptions");
  const keeps = includes(options, (option) => /^(Prune|Delete)=(false|confirm)$/.test(option));
  const prunes = automated.get("prune").flag() === true && isAutomated;
  // An ApplicationSet adds the finalizer only to a template that lists none.
  const cascades =
    cascadesBySet === false ? false : hasFinalizer || (cascadesBySet && finalizers.items().length === 0);
  if (prunes && cascades && !keeps) return true;
  policy.note("Argo CD does not both prune and delete these objects, so the work does neither (Orphan)");
  return false;
}

/** An Application's spec as a work's. `escapeText` protects text in `from` that would read as a placeholder. */
export function readWorkSpec(
  application: Field,
  { checkout }: ArgoOptions,
  generated: Generated,
  escapeText: (text: string) => string = (text) => text,
): JsonObject {
  const spec = application.get("spec");
  const policy = spec.get("syncPolicy");
  const options = policy.get("syncOptions");
  includes(options, (option) => inherentOptions.includes(option));
  const defaultNamespace = spec.get("destination", "namespace").text();
  const createNamespace =
    defaultNamespace !== "" && includes(options, (option) => option === "CreateNamespace=true");
  const from = readSources(spec, { checkout, releaseName: generated.releaseName });
  const decisive = ["source", "sources", "sourceHydrator", "destination"].map((key) => spec.get(key));
  const rules = spec.get("ignoreDifferences").items();
  return compact({
    defaultNamespace,
    createNamespace,
    managedNamespaceMetadata: createNamespace && policy.get("managedNamespaceMetadata").object(),
    failOnSharedResource: includes(options, (option) => option === "FailOnSharedResource=true"),
    ignoreDifferences: rules.map((rule) => rule.object() ?? {}),
    deleteOption: !deletesObjects(application, generated.cascades) && { propagationPolicy: "Orphan" },
    ...holdUnlessTranslated([...decisive, ...(generated.decisive ?? [])]),
    workload: { from: mapText(from, escapeText) },
  });
}

function readCluster(destination: Field, { destinations }: ArgoOptions, ownWord?: Field): string {
  const [name, server] = [destination.get("name").text(), destination.get("server").text()];
  if (!name === !server) throw destination.invalid("expected either a name or a server");
  const local = /^https:\/\/kubernetes\.default\.svc\/?$/.test(server) ? "in-cluster" : "";
  let cluster = destinations.get(name || server) ?? destinations.get(local) ?? (name || local);
  if (!cluster) {
    const host = URL.canParse(server) ? new URL(server).host : "";
    cluster =
      ownWord?.text() ||
      host
        .replace(/[^a-z0-9]+/g, "-")
        .slice(0, 63)
        .replace(/^-|-$/g, "");
  }
  const fault = dnsLabelProblem(cluster);
  if (fault) throw destination.unsupported(`the cluster's name ${fault}; give another with --destination`);
  if (server && ![...destinations.values()].includes(cluster))
    destination
      .get("server")
      .note(`clusters have names, and this one is taken to be ${cluster}; see --destination`);
  return cluster;
}

/** An Application, or an ApplicationSet's template for one list element, as a ManifestWork. */
export function importApplication(
  application: Field,
  options: ArgoOptions,
  generated: Generated = {},
): JsonObject {
  const metadata = application.get("metadata");
  const name = readName(metadata);
  const cluster = readCluster(application.get("spec", "destination"), options, generated.cluster);
  const spec = readWorkSpec(application, options, generated, (text) => text.replaceAll("${{", () => "$${{"));
  return documentOf("ManifestWork", { name, namespace: cluster, ...readMarks(metadata) }, spec);
}
