import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startControlPlane } from "../../cli/local/control-plane.js";
import { answersOk } from "../../cli/local/http.js";
import { initHub, startHub } from "../../cli/local/hub.js";
import { startNats } from "../../cli/local/nats.js";
import { hasEnded } from "../../cli/local/node/pod-status.js";
import { run } from "../../cli/local/run.js";
import type { Site } from "../../cli/local/site.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { chart, chartsOfFirstRelease, guideBlocks, set } from "../support/helm.js";
import { type LocalPods, localPods } from "../support/node.js";
import { kubeletFor } from "../support/pod.js";
import { scratchSite } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";
import { succeed } from "../support/succeed.js";

const namespace = "spokework-system";
let site: Site;
let cluster: TestCluster;
let node: LocalPods;
let config: string;

const cli = (args: string[], stdin?: string) => spokework(["--config", config, ...args], { stdin });
const helm = async (...args: string[]) =>
  run(await site.program("helm"), [...args, "--namespace", namespace], {
    env: { HOME: site.dir, KUBECONFIG: cluster.kubeconfig },
  });
const newToken = async () => (await succeed(cli(["token", "create", "edge", "-o", "token"]))).trim();

/** Oldest first. A deleted pod that has ended stays for a moment, and its DaemonSet no longer counts it. */
async function pods(): Promise<{ name: string; image: string; ready: boolean }[]> {
  const { items } = (await cluster.request("GET", `/api/v1/namespaces/${namespace}/pods`)).body;
  return items
    .filter(({ status }: any) => !hasEnded(status))
    .sort(
      (a: any, b: any) =>
        a.metadata.labels["pod-template-generation"] - b.metadata.labels["pod-template-generation"],
    )
    .map(({ metadata, spec, status }: any) => ({
      name: metadata.name,
      image: spec.containers[0].image,
      ready: status.containerStatuses?.[0].ready === true,
    }));
}

const runsOnly = (image: string) =>
  eventually(async () => expect(await pods()).toMatchObject([{ image, ready: true }]));
const leads = async (pod: string) =>
  answersOk(`http://${await kubeletFor(site, cluster).address(pod, "metrics")}/readyz`);

/** As the guide does it, with the guide's own values. */
async function upgrade(values: object, ...flags: string[]) {
  const file = join(site.dir, "agents.yaml");
  writeFileSync(file, guideBlocks("Upgrading a fleet of agents")[0]!);
  const workSet = await succeed(
    helm("template", "spokework-agent", chart("agent"), "-f", file, ...set(values)),
  );
  return cli(["apply", "-f", "-", ...flags], workSet);
}

beforeAll(async () => {
  site = await scratchSite();
  node = localPods(site, () => cluster);
  const [plane, setup] = await Promise.all([
    startControlPlane(site, "edge", { disposable: true, pods: true, podProcesses: node }),
    initHub(site),
  ]);
  [cluster, config] = [testCluster(plane), setup.config];
  await startHub(site, "hub", { ...setup, nats: await startNats(site, setup.keysDir) });
});
afterAll(() => site?.close());

test("Helm upgrades a release of 0.1.0, with the values that it had", async () => {
  const old = chart("agent", await chartsOfFirstRelease(site.dir));
  const values = { token: await newToken(), image: "spokework:old" };
  await succeed(helm("install", "spokework-agent", old, "--create-namespace", ...set(values)));
  await runsOnly("spokework:old");
  await succeed(
    helm("upgrade", "spokework-agent", chart("agent"), "--reuse-values", "--set", "image=spokework:1"),
  );
  await runsOnly("spokework:1");
});

test("a pod with a new token replaces one whose identity the hub has revoked", async () => {
  await succeed(cli(["delete", "cluster", "edge"]));
  const [old] = await pods();
  await succeed(
    helm("upgrade", "spokework-agent", chart("agent"), "--reuse-values", ...set({ token: await newToken() })),
  );
  await eventually(async () => (await pods())[0]!.name !== old!.name);
  await eventually(async () => leads((await pods())[0]!.name));
});

test("a WorkSet takes the agent over from Helm, and --wait returns when only the new pod is left", async () => {
  await succeed(upgrade({ image: "spokework:2" }, "--wait"));
  expect(await pods()).toMatchObject([{ image: "spokework:2", ready: true }]);
  await succeed(cli(["rollout", "status", "spokework-agent", "--watch"]));
});

test("a mistyped image fails --wait, and the old pod stays to take the automatic rollback", async () => {
  const before = await pods();
  const result = await upgrade(
    { image: "spokework:missing", "workSet.rollout.progressDeadline": "5s" },
    "--wait",
  );
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("rolled back") });
  await eventually(async () => expect(await pods()).toEqual(before));
});

test("a pod that cannot reach the hub replaces none, not even in an outage, and a rollback removes it", async () => {
  const before = await pods();
  await succeed(upgrade({ image: "spokework:3", hub: `127.0.0.1:${await site.port("nothing")}` }));
  await eventually(async () => {
    const log = readFileSync(join(site.dir, "logs", `${(await pods())[1]!.name}.log`), "utf8");
    expect(log).toContain("cannot reach the hub");
  });
  await site.server("hub").hold();
  onTestFinished(() => site.server("hub").release());
  await eventually(async () => !(await leads(before[0]!.name)));
  await node.probed();
  expect(await pods()).toMatchObject([...before, { image: "spokework:3", ready: false }]);

  site.server("hub").release();
  await site.server("hub").ready(site.signal);
  await succeed(cli(["rollback", "workset", "spokework-agent"]));
  await eventually(async () => expect(await pods()).toEqual(before));
});

test("an update that begins in an outage of the hub ends after it", async () => {
  await site.server("hub").hold();
  onTestFinished(() => site.server("hub").release());
  const [old] = await pods();
  await succeed(
    cluster.kubectl(["--namespace", namespace, "rollout", "restart", "daemonset/spokework-agent"]),
  );
  await eventually(async () => expect(await pods()).toMatchObject([old, { ready: false }]));
  site.server("hub").release();
  await eventually(async () => (await pods())[0]!.name !== old!.name);
  await eventually(async () => leads((await pods())[0]!.name));
});
