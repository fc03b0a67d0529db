import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { findProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { type RunningDev, startDev } from "../support/dev.js";
import { eventually } from "../support/eventually.js";
import { pidsIn } from "../support/processes.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";

const root = scratchDir();
const dir = join(root, "dev");
const kubectlPath = findProgram("kubectl");
let dev: RunningDev;
afterAll(async () => {
  await dev?.stop();
  removeScratch(root);
});

async function restart(...flags: string[]): Promise<void> {
  if (dev) expect(await dev.stop()).toBe(0);
  dev = startDev(["--dir", dir, "--clusters", "a", ...flags]);
  await dev.ready;
}

async function cli(line: string, stdin?: string): Promise<string> {
  const args = ["--config", join(dir, "config.yaml"), ...line.split(" "), "--cluster", "a"];
  const { code, stdout, stderr } = await spokework(args, { stdin });
  expect(code, stderr).toBe(0);
  return stdout;
}

async function kubectl(line: string, stdin?: string): Promise<string> {
  const access = ["--kubeconfig", join(dir, "a.kubeconfig"), "--cache-dir", join(root, "cache")];
  return output(await kubectlPath, [...access, ...line.split(" ")], { stdin });
}

const list = (items: object[]) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const create = (...items: object[]) => kubectl("create -f -", list(items));
const get = async (what: string) => JSON.parse(await kubectl(`get ${what} -o json`));
const apply = (name: string, ...items: object[]) =>
  cli(`apply -f - --name ${name} -n ${name} --create-namespace --wait`, list(items));
const isReady = (name: string) => cli(`wait work ${name} --for Ready --timeout 120s`);
const says = (name: string, text: string) =>
  eventually(async () => expect(await cli(`get work ${name} -o json`)).toContain(text));

const object = (apiVersion: string, kind: string, name: string, rest: object) => ({
  apiVersion,
  kind,
  metadata: { name },
  ...rest,
});
const containers = (tag: string, more = {}) => [{ name: "app", image: `app:${tag}`, ...more }];
const storage = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
const claim = (name: string, spec = {}) =>
  object("v1", "PersistentVolumeClaim", name, { spec: { ...storage, ...spec } });

function workload(kind: string, pod: object, spec = {}): object {
  const labels = { app: kind };
  const template = { metadata: { labels }, spec: { containers: containers("1"), ...pod } };
  return object("apps/v1", kind, kind.toLowerCase(), {
    spec: { selector: { matchLabels: labels }, template, ...spec },
  });
}

function job(tag: string): object {
  const template = { spec: { restartPolicy: "Never", containers: containers(tag) } };
  return object("batch/v1", "Job", "job", { spec: { backoffLimit: 0, template } });
}

test("--no-pods starts no node, and leaves a Deployment's status alone", async () => {
  await restart("--no-pods");
  await cli("apply -f examples/web --name web --wait");
  await create(claim("early"));
  expect(Object.keys(pidsIn(dir))).not.toContain("scheduler-a");
  expect((await get("nodes,pods,replicasets,storageclasses -A")).items).toEqual([]);
  expect((await get("deployment web -n shop")).status).toEqual({});
});

test("the same folder opens with pods, and what it holds becomes Ready", async () => {
  await restart();
  await isReady("web");
  const addresses = (await get("pods -n shop")).items.map(({ status }: any) => status.podIP);
  expect(new Set(addresses).size).toBe(2);
  await eventually(async () => expect((await get("pvc early")).status.phase).toBe("Bound"));
});

describe.concurrent("with pods", () => {
  test("what a chart holds becomes Ready, and goes with its work", async () => {
    const daemon = {
      hostNetwork: true,
      serviceAccountName: "daemon",
      nodeSelector: { "kubernetes.io/os": "linux" },
      containers: containers("1", { ports: [{ containerPort: 80, hostPort: 80 }] }),
    };
    const claims = {
      replicas: 2,
      serviceName: "db",
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: { ...storage, storageClassName: "late" } }],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
    };
    await apply(
      "chart",
      object("v1", "ServiceAccount", "daemon", {}),
      object("storage.k8s.io/v1", "StorageClass", "late", {
        provisioner: "disk.example.com",
        volumeBindingMode: "WaitForFirstConsumer",
      }),
      object("v1", "Service", "db", { spec: { type: "LoadBalancer", ports: [{ port: 80 }] } }),
      workload("DaemonSet", daemon),
      workload("StatefulSet", { initContainers: [{ name: "init", image: "init:1" }] }, claims),
      job("1"),
    );
    await isReady("chart");
    expect((await get("service db -n chart")).status.loadBalancer.ingress).toHaveLength(1);
    const volumes = async () =>
      (await get("pv")).items.filter(({ spec }: any) => spec.storageClassName === "late");
    expect(await volumes()).toHaveLength(2);
    await cli("delete work chart --wait");
    await eventually(async () => expect((await get("pods -n chart")).items).toEqual([]));
    await eventually(async () => expect(await volumes()).toEqual([]));
  });

  test("a Job with an image tagged fail fails, and its pod says how", async () => {
    await create(job("fail"));
    await kubectl("wait job/job --for condition=Failed --timeout 120s");
    const terminated = { exitCode: 1, reason: "Error", message: expect.stringContaining("tagged fail") };
    expect((await get("pods -l job-name=job")).items).toMatchObject([
      { status: { phase: "Failed", containerStatuses: [{ state: { terminated } }] } },
    ]);
  });

  test.each([
    ["fail", "CrashLoopBackOff: container app keeps exiting (exit code 1)"],
    ["missing", "ImagePullBackOff: container app cannot pull app:missing"],
  ])("a work names the cause for the tag %s, and recovers with another", async (tag, cause) => {
    await apply(tag, workload("Deployment", { containers: containers(tag) }));
    await says(tag, cause);
    await apply(tag, workload("Deployment", {}));
    await isReady(tag);
  });

  test("a pod waits for the Secret that it mounts", async () => {
    const pod = {
      containers: containers("1", { volumeMounts: [{ name: "tls", mountPath: "/tls" }] }),
      volumes: [{ name: "tls", secret: { secretName: "tls" } }],
    };
    await apply("mount", workload("Deployment", pod));
    await says("mount", "FailedMount: MountVolume.SetUp failed");
    await kubectl("create secret generic tls -n mount");
    await isReady("mount");
  });

  test("a hostPath volume binds, and releasing it deletes nothing on this machine", async () => {
    const path = join(root, "precious");
    mkdirSync(path);
    const spec = {
      accessModes: storage.accessModes,
      capacity: { storage: "1Gi" },
      storageClassName: "manual",
      persistentVolumeReclaimPolicy: "Delete",
      hostPath: { path },
    };
    await create(
      object("v1", "PersistentVolume", "own", { spec }),
      claim("own", { storageClassName: "manual" }),
    );
    await eventually(async () =>
      expect(await get("pvc own")).toMatchObject({ spec: { volumeName: "own" }, status: { phase: "Bound" } }),
    );
    await kubectl("delete pvc own");
    await eventually(async () => expect((await get("pv own")).status.phase).toBe("Released"));
    expect(existsSync(path)).toBe(true);
  });
});

test("a restart of dev changes no pod, and keeps the user's taint", async () => {
  await kubectl("taint node simulated mine=yes:PreferNoSchedule");
  const before = (await get("pods -n shop")).items;
  await restart();
  await apply("later", job("1"));
  await isReady("later");
  expect((await get("pods -n shop")).items).toEqual(before);
  expect((await get("node simulated")).spec.taints).toMatchObject([{ key: "mine" }]);
});

test("the node carries on after its API server was killed, and a Namespace with pods can be deleted", async () => {
  const before = pidsIn(dir)["apiserver-a"]!;
  process.kill(before, "SIGKILL");
  await eventually(() => kubectl("get namespace shop"));
  await cli("delete work web --wait --timeout 120s");
  expect((await get("pods -n shop")).items).toEqual([]);
});
