import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { findProgram } from "../../cli/local/programs.js";
import { CapabilitiesSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import { decodeJson, type Json } from "../../shared/base/json.js";
import type { RenderTarget } from "../../shared/workset/workload-source.js";
import type { FromEntry } from "../../source/render/from.js";
import { openSource } from "../../source/render/source.js";
import {
  type ProgramName,
  Workspace,
  type WorkspaceOptions,
} from "../../source/render/workspace/workspace.js";
import { removeScratch, scratchDir } from "../support/scratch.js";

const found = new Map<string, Promise<string>>();

export function program(name: ProgramName): Promise<string> {
  if (!found.has(name)) found.set(name, findProgram(name));
  return found.get(name)!;
}

/** Files by path. An object is written as YAML. */
export type Files = Record<string, string | Buffer | object>;

export function writeFiles(folder: string, files: Files): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(
      join(folder, path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content),
    );
  }
}

/** The files of a chart in `folder`, which is also its name. */
export function chartFiles(folder: string, files: Files, metadata: object = {}): Files {
  const all = {
    "Chart.yaml": { apiVersion: "v2", name: folder.split("/").at(-1), version: "1.0.0", ...metadata },
    ...files,
  };
  return Object.fromEntries(Object.entries(all).map(([path, content]) => [`${folder}/${path}`, content]));
}

/** A manifest, or a template of one, with these lines under `data`. */
export function configMap(name: string, ...data: string[]): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${data.map((line) => `  ${line}\n`).join("")}`;
}

/** A chart's usual way to keep a generated password. */
export const keptPassword = `{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: {{ if $old }}{{ $old.data.password | b64dec | quote }}{{ else }}{{ randAlphaNum 20 | quote }}{{ end }}
`;

/** A cluster's capabilities with the core kinds, and more as `group/version/Kind`. */
export function capabilities(...more: string[]) {
  const names = ["/v1/ConfigMap", "/v1/Secret", "/v1/Pod", "/v1/Namespace", "batch/v1/Job"];
  const kinds = [...names, "apiextensions.k8s.io/v1/CustomResourceDefinition", ...more].map((name) => {
    const [group, version, kind] = name.split("/") as [string, string, string];
    return {
      group,
      version,
      kind,
      resource: `${kind.toLowerCase()}s`,
      namespaced: !/Namespace|Definition/.test(kind),
    };
  });
  return create(CapabilitiesSchema, { version: "v1.31.4-eks-2d5f260", major: "1", minor: "31+", kinds });
}

export function cluster(
  values: Record<string, Json> = {},
  labels: Record<string, string> = {},
  name = "edge-1",
) {
  return { name, labels, values };
}

/** A script in `folder` that logs each run of a real program, with its environment and its process. */
export async function loggingProgram(folder: string, name: ProgramName): Promise<string> {
  const path = join(folder, name);
  const script = `#!/bin/sh\necho "${name} $1" >> "${folder}/runs"\necho $$ > "${folder}/pid"\nenv >> "${folder}/env"\nexec "${await program(name)}" "$@"\n`;
  writeFileSync(path, script, { mode: 0o755 });
  return path;
}

/** A root with these files, inside a scratch folder that lasts for the test. */
export function project(files: Files, defaults: Partial<WorkspaceOptions> = {}) {
  const outside = realpathSync(scratchDir());
  const root = join(outside, "root");
  writeFiles(outside, { runs: "", "root/.keep": "" });
  writeFiles(root, files);
  const workspaces: Workspace[] = [];
  onTestFinished(() => {
    for (const workspace of workspaces) workspace.close();
    removeScratch(outside);
  });

  async function open(from: FromEntry[], options: Partial<WorkspaceOptions> = {}) {
    const workspace = new Workspace({
      root,
      findProgram: (name) => loggingProgram(outside, name),
      ...defaults,
      ...options,
    });
    workspaces.push(workspace);
    const source = await openSource(from, {
      workspace,
      base: root,
      workName: "shop",
      defaultNamespace: "store",
    });
    async function render(target: Partial<RenderTarget> = {}) {
      const result = await source.render({
        cluster: cluster(),
        capabilities: source.usesCapabilities ? capabilities() : undefined,
        objects: async () => [],
        ...target,
      });
      const objects = result.manifests.map(decodeJson) as any[];
      return {
        ...result,
        objects,
        named: (name: string) => objects.find(({ metadata }) => metadata.name === name),
      };
    }
    return { ...source, render, workspace };
  }

  return {
    root,
    outside,
    open,
    write: (more: Files) => writeFiles(root, more),
    render: async (from: FromEntry[], target?: Partial<RenderTarget>, options?: Partial<WorkspaceOptions>) =>
      (await open(from, options)).render(target),
    /** Such as `helm template`, for each run so far. */
    runs: () => readFileSync(join(outside, "runs"), "utf8").split("\n").filter(Boolean),
  };
}
