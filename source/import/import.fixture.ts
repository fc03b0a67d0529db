import type { JsonObject } from "../../shared/base/json.js";
import type { FolderKind } from "./checkout.js";
import { importDocuments } from "./import.js";

const folders: Record<string, FolderKind> = {
  chart: "helm",
  overlay: "kustomize",
  web: "flat",
  tree: "nested",
};

export const repoURL = "https://git.example.com/fleet.git";

export function imported(...values: object[]): { documents: any[]; warnings: string; failures: string } {
  const checkout = { root: ".", kindOf: (path: string) => folders[path] };
  const destinations = new Map([["https://eu.example.com", "eu"]]);
  const inputs = values.map((value, index) => ({
    value: value as JsonObject,
    place: `in.yaml:${index + 1}`,
  }));
  const { documents, warnings, failures } = importDocuments(inputs, { checkout, destinations });
  return { documents, warnings: warnings.join("\n"), failures: failures.join("\n") };
}

export function application(spec: object = {}, metadata: object = {}) {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: "app", ...metadata },
    spec: { source: { repoURL, path: "web" }, destination: { name: "edge", namespace: "shop" }, ...spec },
  };
}
