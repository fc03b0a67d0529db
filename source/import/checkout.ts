import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** `nested` is a folder of plain manifests that has subfolders. */
export type FolderKind = "helm" | "kustomize" | "flat" | "nested";

/** The git checkout that Applications' paths refer to. */
export interface Checkout {
  /** As the printed documents name it. */
  root: string;
  /** For a path that includes the root. Undefined if there is no such folder. */
  kindOf(path: string): FolderKind | undefined;
}

/** Argo CD tells a source's tool from the files in its folder, unless the Application names one. */
export function checkoutAt(root: string): Checkout {
  return {
    root,
    kindOf(path) {
      if (!existsSync(path) || !statSync(path).isDirectory()) return undefined;
      const has = (name: string): boolean => existsSync(join(path, name));
      if (has("Chart.yaml")) return "helm";
      if (["kustomization.yaml", "kustomization.yml", "Kustomization"].some(has)) return "kustomize";
      const entries = readdirSync(path, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
      return entries.every((entry) => entry.isFile()) ? "flat" : "nested";
    },
  };
}
