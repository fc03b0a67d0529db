import { setMaxListeners } from "node:events";
import { type Client, errorsOf, type WorkInput, type WorkSetInput } from "../../client/index.js";
import { sleep } from "../../shared/base/backoff.js";
import type { Environment } from "../local/environment.js";
import { output } from "../local/run.js";
import type { Site } from "../local/site.js";
import { app, configMap, hookJob, imageOf, secret } from "./manifests.js";
import { waitUntil } from "./wait-until.js";

const clusterLabels = {
  "eu-canary": { tier: "cloud", region: "eu", ring: "canary" },
  "eu-west": { tier: "cloud", region: "eu", ring: "stable" },
  "us-east": { tier: "cloud", region: "us", ring: "stable" },
  "store-lyon": { tier: "store", region: "eu", ring: "stable" },
};

export type DemoCluster = keyof typeof clusterLabels;

/** The clusters that `seedFleet` needs, each with simulated pods. It shuts the last one down. */
export const demoClusters = Object.keys(clusterLabels) as DemoCluster[];

/** An environment that has `demoClusters`. */
export type DemoFleet = Pick<Environment, "client" | "planes"> & { site: Site };

const timeoutMs = 300_000;

const inNamespace = (defaultNamespace: string) => ({ defaultNamespace, createNamespace: true });

function work(cluster: DemoCluster, name: string, manifests: object[]): WorkInput {
  return { cluster, name, manifests, labels: { app: name }, spec: inNamespace(name) };
}

function everywhere(name: string, manifests: object[]): WorkSetInput {
  const spec = { clusterSelector: {}, template: inNamespace(name) };
  return { name, manifests, labels: { app: name }, spec };
}

/** For the cloud's clusters, the canary first. */
function staged(name: string, tag: string, { manualPromotion = false } = {}): WorkSetInput {
  const canary = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } }, manualPromotion };
  const europe = { name: "europe", clusterSelector: { matchLabels: { region: "eu" } } };
  return {
    name,
    manifests: app(name, tag),
    labels: { app: name },
    spec: {
      clusterSelector: { matchLabels: { tier: "cloud" } },
      template: inNamespace(name),
      rollout: { stages: [canary, europe, { name: "rest" }] },
    },
  };
}

async function deliver({ client, site: { signal } }: DemoFleet, input: WorkInput): Promise<void> {
  await client.wait((await client.apply(input, { signal })).work, { for: "Ready", timeoutMs, signal });
}

async function reachPhase({ client, site }: DemoFleet, name: string, phase: string): Promise<void> {
  const reached = async () => (await client.workSets.get(name)).status?.phase === phase;
  await waitUntil(`the rollout of ${name} to be ${phase}`, reached, site.signal, timeoutMs);
}

async function rollOut(fleet: DemoFleet, input: WorkSetInput, phase = "Complete"): Promise<void> {
  await fleet.client.workSets.apply(input, { signal: fleet.site.signal });
  await reachPhase(fleet, input.name, phase);
}

type Story = (fleet: DemoFleet) => Promise<void>;

const healthy: Story = async (fleet) => {
  for (const tag of ["2.8.0", "2.9.1"]) await rollOut(fleet, staged("storefront", tag));
  await rollOut(fleet, staged("search", "5.0.0"));
};

const wavesAndHook: Story = async (fleet) => {
  for (const tag of ["3.1.0", "3.2.0"]) {
    const manifests = [
      hookJob("migrate", "pre-apply", imageOf("orders-migrate", tag)),
      configMap("settings", { release: tag, currency: "EUR" }),
      secret("database", { password: `demo-password-${tag}` }),
      ...app("queue", "7.4.1", { replicas: 1 }),
      ...app("orders", tag, { wave: 1 }),
    ];
    await deliver(fleet, work("eu-west", "orders", manifests));
  }
};

const conflict: Story = async (fleet) => {
  const { client, planes, site } = fleet;
  const input = work("us-east", "gateway", app("gateway", "1.14.2"));
  await deliver(fleet, input);
  const flags = [
    `--kubeconfig=${planes.get(input.cluster)?.kubeconfig}`,
    `--cache-dir=${site.dir}/kubectl-cache`,
  ];
  const change = ["set", "image", "deployment/gateway", `gateway=${imageOf("gateway", "1.14.3-hotfix")}`];
  await output(await site.program("kubectl"), [...flags, "--namespace=gateway", ...change]);
  const reported = async () => errorsOf(await client.get(input)).length > 0;
  await waitUntil("the conflict", reported, site.signal, timeoutMs);
};

const crashingCanary: Story = async (fleet) => {
  await rollOut(fleet, staged("checkout", "4.6.0"));
  await rollOut(fleet, staged("checkout", "fail"), "Halted");
};

const awaitingPromotion: Story = async (fleet) => {
  await rollOut(fleet, staged("catalog", "1.22.0"));
  await rollOut(fleet, staged("catalog", "1.23.0", { manualPromotion: true }), "AwaitingPromotion");
};

const paused: Story = async (fleet) => {
  const input = work("eu-west", "billing", app("billing", "9.0.4"));
  await deliver(fleet, input);
  const reason = "month-end close: no changes until the books are done";
  await fleet.client.pause(input, { reason, wait: true, timeoutMs, signal: fleet.site.signal });
};

const heldRemoval: Story = async ({ client, site: { signal } }) => {
  const works = [
    work("eu-west", "feature-flags", [configMap("flags", { oneClickCheckout: "on" })]),
    work("eu-west", "redirects", [configMap("redirects", { sale: "/offers" })]),
    work("us-east", "tax-rates", [configMap("rates", { NY: "4.0", NJ: "6.625" })]),
  ];
  const at = (revision: string) => ({
    prune: true,
    signal,
    history: { uri: "https://git.example.com/shop/settings.git", revision },
  });
  await client.applySets.apply({ name: "settings", works }, at("4f2a9c1"));
  for (const each of works) await client.wait(each, { for: "Ready", timeoutMs, signal });
  await client.applySets.apply({ name: "settings", works: works.slice(0, 1) }, at("b81d07e"));
};

const offline: Story = async (fleet) => {
  const { client, site } = fleet;
  const cluster = "store-lyon";
  await Promise.all([
    deliver(fleet, work(cluster, "till", app("till", "6.3.0", { replicas: 1 }))),
    rollOut(fleet, everywhere("log-shipper", app("log-shipper", "3.0.7", { replicas: 1 }))),
    rollOut(fleet, everywhere("trust-bundle", [configMap("issuers", { allowed: "shop-root-2" })])),
  ]);
  for (const server of ["agent", "scheduler", "controller-manager", "apiserver", "etcd"]) {
    await site.server(`${server}-${cluster}`).hold("SIGKILL");
  }
  const outOfTouch = async () => !(await client.clusters.get(cluster)).status?.connected;
  await waitUntil(`${cluster} to be out of touch`, outOfTouch, site.signal, timeoutMs);
};

const stories = [
  healthy,
  wavesAndHook,
  conflict,
  crashingCanary,
  awaitingPromotion,
  paused,
  heldRemoval,
  offline,
];

/** Fills an empty hub with a shop's fleet, and resolves once each of the stories above has reached its state. */
export async function seedFleet(fleet: DemoFleet): Promise<void> {
  for (const [name, labels] of Object.entries(clusterLabels))
    await fleet.client.clusters.apply({ name, labels });
  // The stories all wait on this signal at once.
  setMaxListeners(0, fleet.site.signal);
  await Promise.all(stories.map((story) => story(fleet)));
}

/** Rolls out a new release of `search` every 15 s until the signal aborts. */
export async function keepReleasing(
  client: Client,
  signal: AbortSignal,
  onError: (error: unknown) => void,
): Promise<void> {
  for (let patch = 1; !signal.aborted; patch++) {
    await client.workSets.apply(staged("search", `5.0.${patch}`), { signal }).catch((error: unknown) => {
      if (!signal.aborted) onError(error);
    });
    await sleep(15_000, signal);
  }
}
