import { expect, onTestFinished, test } from "vitest";
import { decodeJson, type JsonObject } from "../../shared/base/json.js";
import { hideSecretValues } from "../../shared/secrets/mask.js";
import { openFrom } from "../../source/document/open-from.js";
import type { FromEntry } from "../../source/render/from.js";
import { sopsKey } from "./encrypt.js";
import { capabilities, chartFiles, cluster, configMap, loggingProgram, project } from "./project.js";

const served = capabilities("apps/v1/Deployment");

/** Renders as a previewer does, for a cluster whose work has these objects. */
async function previewer({ root, outside }: ReturnType<typeof project>, from: FromEntry[]) {
  const source = await openFrom(from, {
    ...{ name: "shop", namespace: "store", base: root, root, redacted: {} },
    findProgram: (name) => loggingProgram(outside, name),
  });
  onTestFinished(() => source.close());
  return async (previous: JsonObject[]): Promise<JsonObject[]> => {
    const objects = async () => previous.map(hideSecretValues);
    const { manifests } = await source.render({ cluster: cluster(), capabilities: served, objects });
    return manifests.map((bytes) => decodeJson(bytes) as JsonObject);
  };
}

const masked = (objects: JsonObject[]): JsonObject[] => objects.map(hideSecretValues);
const chartWith = (value: string) =>
  chartFiles("chart", {
    "templates/all.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{{- $value := ${value} }}
apiVersion: v1
kind: Secret
metadata: { name: db }
data: { value: {{ $value | b64enc }} }
---
${configMap("app", "checksum: {{ sha256sum $value | quote }}")}`,
  });
const from = [{ helm: { chart: "chart" } }];

test("clusters with different passwords keep their own checksums, from the same renders", async () => {
  const site = project(chartWith('dig "data" "value" (randAlpha 9 | b64enc) $old | b64dec'));
  const [first, second] = [(await site.render(from)).objects, (await site.render(from)).objects];
  expect(masked(first)).not.toEqual(masked(second));
  const render = await previewer(site, from);
  expect(masked(await render(first))).toEqual(masked(first));
  const runs = site.runs().length;
  expect(masked(await render(second))).toEqual(masked(second));
  expect(site.runs()).toHaveLength(runs);
});

test("a chart that cannot parse a dummy is rendered as if it had found no Secret", async () => {
  const stored = 'dig "data" "value" (randAlpha 9 | quote | b64enc) $old | b64dec';
  const site = project(chartWith(`${stored} | mustFromJson | toJson`));
  const { objects } = await site.render(from);
  expect(masked(await (await previewer(site, from))(objects))).toEqual(masked(objects));
});

test("a Secret that Kustomize generates from an encrypted file keeps its name, where it is used too", async () => {
  const key = await sopsKey();
  const containers = [{ name: "app", envFrom: [{ secretRef: { name: "db" } }] }];
  const site = project(
    {
      "kustomization.yaml": { resources: ["pod.yaml"], secretGenerator: [{ name: "db", envs: ["db.env"] }] },
      "pod.yaml": { apiVersion: "v1", kind: "Pod", metadata: { name: "app" }, spec: { containers } },
      "db.env": "PASSWORD=planted-password\n",
    },
    { env: { ...process.env, ...key.env } },
  );
  await key.encrypt(site.root, "db.env");
  const { objects } = await site.render([{ kustomize: "." }]);
  const earlier = site.runs().length;
  expect(masked(await (await previewer(site, [{ kustomize: "." }]))(objects))).toEqual(masked(objects));
  expect(site.runs().slice(earlier)).toEqual(["kustomize build", "kustomize build"]);
});
