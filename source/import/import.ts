import { badInput, hasCode } from "../../shared/base/errors.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { quote } from "../../shared/base/suggest.js";
import type { Document } from "../manifest/lists.js";
import { type ArgoOptions, importApplication } from "./argo-cd/application.js";
import { importApplicationSet } from "./argo-cd/application-set.js";
import { addDependencies, readWave, type WorkInWave } from "./argo-cd/sync-waves.js";
import { Field } from "./field.js";
import { importReplicaSet } from "./ocm/replica-set.js";
import { lastApplied } from "./output.js";

export interface Imported {
  documents: JsonObject[];
  /** One line for each field that has no counterpart or means something else here. */
  warnings: string[];
  /** One line for each input document of which nothing could be printed. */
  failures: string[];
}

/** What an API server or a controller wrote, which is no part of what the user asked for. */
const serverMetadata = [
  "uid",
  "generation",
  "resourceVersion",
  "creationTimestamp",
  "managedFields",
  "selfLink",
];

function groupKindOf({ raw }: Field): string {
  return `${textAt(raw, "apiVersion").split("/")[0]}/${textAt(raw, "kind")}`;
}

function openDocument({ value, place }: Document): Field {
  const title = `${place}: ${textAt(value, "kind") || "the object"} ${quote(textAt(value, "metadata", "name"))}`;
  return Field.root(value, title);
}

/** Reports on a document that was translated, or that a translation referred to. */
function reportOn(root: Field): string[] {
  if (root.unused()[0] === root)
    root.omit("it is of another kind, or nothing that was imported refers to it");
  else {
    for (const key of ["apiVersion", "kind", "status"]) root.get(key).accept();
    for (const key of serverMetadata) root.get("metadata", key).accept();
    root.get("metadata", "annotations", lastApplied).accept();
  }
  return root.report();
}

/** Translates Argo CD's and OCM's documents into Spokework's. Throws for input that is malformed. */
export function importDocuments(inputs: readonly Document[], options: ArgoOptions): Imported {
  const roots = inputs.map(openDocument);
  const applications: WorkInWave[] = [];
  const find = (kind: string, namespace: string): Field[] =>
    roots
      .filter((root) => groupKindOf(root) === `cluster.open-cluster-management.io/${kind}`)
      .filter(({ raw }) => textAt(raw, "metadata", "namespace") === namespace);

  function translate(root: Field): JsonObject[] {
    switch (groupKindOf(root)) {
      case "argoproj.io/Application": {
        const work = importApplication(root, options);
        applications.push({ work, wave: readWave(root) });
        return [work];
      }
      case "argoproj.io/ApplicationSet":
        return importApplicationSet(root, options);
      case "work.open-cluster-management.io/ManifestWorkReplicaSet":
        return importReplicaSet(root, find);
      default:
        return [];
    }
  }

  // By name and cluster. A second document of the same name would replace the first, and prune its objects.
  const documents = new Map<string, JsonObject>();
  const failures = new Map<Field, string>();
  for (const root of roots) {
    try {
      for (const document of translate(root)) {
        const [name, cluster] = ["name", "namespace"].map((key) => textAt(document, "metadata", key));
        const title = `the ${textAt(document, "kind")} ${name}${cluster && ` on ${cluster}`}`;
        if (documents.has(title)) throw root.invalid(`${title} would be printed twice`);
        documents.set(title, document);
      }
    } catch (error) {
      if (!hasCode(error, "FailedPrecondition")) throw error;
      failures.set(root, `${error.message}; ${quote(textAt(root.raw, "metadata", "name"))} is not imported`);
    }
  }
  if (documents.size + failures.size === 0)
    throw badInput("the input has no Application, ApplicationSet or ManifestWorkReplicaSet");
  addDependencies(applications);
  const warnings = roots.filter((root) => !failures.has(root)).flatMap(reportOn);
  return { documents: [...documents.values()], warnings, failures: [...failures.values()] };
}
