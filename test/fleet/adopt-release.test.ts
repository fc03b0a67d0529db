import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { afterAll, beforeAll, expect, test } from "vitest";
import { run } from "../../cli/local/run.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { HelmReleaseSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { readIntent, signIntent } from "../../shared/work/signature.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { definition, deployment, secret } from "../support/objects.js";
import { accepted, succeed } from "../support/succeed.js";
import { workloadSource } from "../support/workload-source.js";

const dir = mkdtempSync(join(tmpdir(), "spokework-release-"));
const { privateKey: sign, publicKey } = generateKeyPairSync("ed25519");
const release = create(HelmReleaseSchema, { name: "shop", namespace: "default" });
const paths = ["/api/v1/namespaces/default/secrets/db", "/apis/apps/v1/namespaces/default/deployments/web"];
let env: TestEnvironment<"a">;
let helmPath: string;

const helm = (...args: string[]) =>
  run(helmPath, args, { env: { HOME: dir, KUBECONFIG: env.clusters.a.kubeconfig } });
const live = () => Promise.all(paths.map((path) => accepted(env.clusters.a.request("GET", path))));

beforeAll(async () => {
  writeFileSync(join(dir, "key.pub"), publicKey.export({ type: "spki", format: "pem" }));
  env = await startEnvironment({
    clusters: ["a"],
    controllerManager: false,
    agentEnv: { SPOKEWORK_TRUSTED_KEYS: join(dir, "key.pub") },
  });
  helmPath = await env.site.program("helm");
  const chart = join(dir, "chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "{ apiVersion: v2, name: shop, version: 1.0.0 }");
  const objects = [secret("db", { data: { password: "{{ randAlphaNum 16 | b64enc }}" } }), deployment("web")];
  for (const object of objects)
    writeFileSync(join(chart, "templates", `${object.metadata.name}.yaml`), JSON.stringify(object, null, 1));
  for (const verb of ["install", "upgrade"]) await succeed(helm(verb, "shop", chart));
});
afterAll(async () => {
  await env?.stop();
  rmSync(dir, { recursive: true });
});

async function servedKinds(): Promise<string[]> {
  const { capabilities } = await env.client.api.render.getRenderInputs({ cluster: "a", name: "any" });
  const [{ version = "", kinds = [] } = {}] = Object.values(capabilities);
  expect(version).toMatch(/^v1\./);
  return kinds.map(({ group, version, kind }) => `${group}/${version}/${kind}`);
}

test("the agent reports its kinds at every version, and again when a CRD comes", async () => {
  const kinds = await eventually(servedKinds);
  expect(kinds).toEqual(
    expect.arrayContaining([
      "/v1/Secret",
      "autoscaling/v1/HorizontalPodAutoscaler",
      "autoscaling/v2/HorizontalPodAutoscaler",
    ]),
  );
  await accepted(
    env.clusters.a.request(
      "POST",
      "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
      definition("caps.example"),
    ),
  );
  await eventually(async () => expect(await servedKinds()).toContain("caps.example/v1/Widget"));
});

test("a release is read only with a fresh signature for that release, and the read is audited", async () => {
  const request = { cluster: "a", name: "shop", release };
  const read = (name: string, at = Date.now()) =>
    env.client.api.render.readRelease({
      ...request,
      signature: signIntent(sign, "shop", "a", readIntent({ ...release, name }, undefined), at),
    });
  await expect(env.client.api.render.readRelease(request)).rejects.toThrow("the read is not signed");
  await expect(read("another")).rejects.toThrow("is for another read");
  await expect(read("shop", Date.now() - 3_600_000)).rejects.toThrow("within the last ten minutes");
  expect((await read("shop")).objects).toHaveLength(2);
  const { entries } = await env.client.connection.stub(AdminService).listAuditEntries({ cluster: "a" });
  expect(entries.filter(({ action }) => action === "ReadRelease")).toHaveLength(4);
});

test("adopting a release keeps its password and its pods, and leaves Helm nothing to uninstall", async () => {
  const before = await live();
  const from = workloadSource(
    "1",
    async ({ objects }, random) => {
      const found: any = (await objects()).find(({ kind }) => kind === "Secret");
      return [
        secret("db", { data: { password: found?.data.password ?? btoa(random()) } }),
        deployment("web"),
      ];
    },
    { releases: [release] },
  );
  const input = { name: "shop", from, adopt: true, spec: { clusterSelector: {}, template: { adopt: true } } };
  await env.client.clusters.pause("a", { wait: true });
  // Without adopt, lookup does not see the release. That render must not be reused.
  await env.client.workSets.apply({ name: "shop", from, spec: { clusterSelector: {} } }, { sign });
  await env.client.workSets.apply(input, { sign });
  await eventually(
    async () => (await env.client.get({ cluster: "a", name: "shop" })).status?.observedGeneration === 2,
  );
  expect(await succeed(helm("list", "--short"))).toContain("shop");

  await env.client.clusters.resume("a");
  await env.client.wait({ cluster: "a", name: "shop" });
  expect(await helm("uninstall", "shop")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not found"),
  });
  const kept = (objects: any[]) => objects.map(({ metadata, data, spec }) => [metadata.uid, data, spec]);
  expect(kept(await live())).toEqual(kept(before));
  expect((await env.client.workSets.apply(input, { sign })).outcome).toBe("unchanged");

  await succeed(
    env.clusters.a.kubectl(["label", "secret", "-l", "owner=spokework-retired", "owner=helm", "--overwrite"]),
  );
  expect(await succeed(helm("history", "shop"))).toMatch(/superseded.*deployed/s);
});

test("an incomplete discovery is not reported, and the next complete one is", async () => {
  const { request } = env.clusters.a;
  const services = "/apis/apiregistration.k8s.io/v1/apiservices";
  // Its Service does not exist, so the API server answers 503 for the group by itself.
  const spec = {
    group: "down.example",
    version: "v1",
    service: { namespace: "default", name: "absent" },
    insecureSkipTLSVerify: true,
    groupPriorityMinimum: 1,
    versionPriority: 1,
  };
  await accepted(request("POST", services, { metadata: { name: "v1.down.example" }, spec }));
  await eventually(async () => (await request("GET", "/apis/down.example/v1")).status === 503);
  await accepted(
    request("DELETE", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.caps.example"),
  );
  await delay(2500);
  expect(await servedKinds()).toContain("caps.example/v1/Widget");
  await accepted(request("DELETE", `${services}/v1.down.example`));
  await eventually(async () => expect(await servedKinds()).not.toContain("caps.example/v1/Widget"));
});
