import { setTimeout as delay } from "node:timers/promises";
import { agentUser } from "../../../cli/local/control-plane.js";
import { isTrue } from "../../../client/index.js";
import { deployment, healthy, inNamespace } from "../../support/objects.js";
import { eventTimer, kubeEvents } from "../event-timer.js";
import { memoryOf, percentile, range } from "../measure.js";
import type { Run } from "../scenario.js";
import { cluster, configMaps, configMapsPath, fill, namespace, type Spoke, withSpoke } from "../spoke.js";

/** By the API server's audit log: what the agent asks meanwhile, but for its Lease and its watches. */
async function requestsDuring(spoke: Spoke, action: () => Promise<unknown>): Promise<any[]> {
  const before = spoke.kube.auditEvents().length;
  await action();
  return spoke.kube
    .auditEvents()
    .slice(before)
    .filter(({ user, verb }) => user.username === agentUser && verb !== "watch")
    .filter(({ objectRef }) => objectRef?.resource !== "leases");
}

async function repairs(spoke: Spoke, works: number, samples: number, signal: AbortSignal): Promise<number[]> {
  const timer = eventTimer(kubeEvents(spoke.kube, configMapsPath, signal));
  await delay(500);
  const times = [];
  for (const index of range(samples)) {
    const name = `work-${index % works}-${index % 10}`;
    const erase = () => spoke.kube.request("DELETE", `${configMapsPath}/${name}`);
    times.push(
      await timer.after(erase, ({ type, object }) => type === "ADDED" && object.metadata.name === name),
    );
    await delay(20);
  }
  return times;
}

async function statusChanges(spoke: Spoke, samples: number, signal: AbortSignal): Promise<number[]> {
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/web`;
  await spoke.apply("web", [inNamespace(deployment("web"), namespace), ...configMaps("web", 9)]);
  const good = healthy((await spoke.kube.request("GET", path)).body);
  const timer = eventTimer(spoke.client.watch({ cluster, name: "web" }, { signal }));
  await delay(500);
  const times = [];
  for (const index of range(samples)) {
    const ready = index % 2 === 0;
    const status = ready ? good : { ...good, readyReplicas: 0, availableReplicas: 0 };
    times.push(
      await timer.after(
        () => spoke.kube.request("PATCH", `${path}/status`, { status }),
        (event) => event.type === "changed" && isTrue(event.value.status?.conditions, "Ready") === ready,
      ),
    );
    await delay(20);
  }
  return times;
}

async function resumes(spoke: Spoke, samples: number, signal: AbortSignal): Promise<number[]> {
  const timer = eventTimer(kubeEvents(spoke.kube, configMapsPath, signal));
  const work = { cluster, name: "work-0" };
  const times = [];
  for (const _ of range(samples)) {
    await spoke.client.pause(work, { wait: true });
    const manifests = configMaps(work.name, 10);
    await spoke.client.apply({ ...work, manifests });
    await delay(100);
    const isNew = ({ object }: any): boolean => manifests.some(({ data }) => data.text === object.data?.text);
    times.push(await timer.after(() => spoke.client.resume(work), isNew));
    await spoke.client.wait(work);
  }
  return times;
}

/** An agent with 2,310 objects: what it costs at rest, and how soon it reacts. */
export function converged(run: Run): Promise<void> {
  async function measure(spoke: Spoke, signal: AbortSignal): Promise<void> {
    const works = run.size(231, 2);
    const samples = run.size(200, 2);
    await fill(spoke, 0, works);
    await delay(1000);
    const quiet = await requestsDuring(spoke, () => delay(run.size(60_000, 100)));
    run.record("At rest: requests a minute, but for the Lease and watches", quiet.length, "", 0);
    const memory = memoryOf(spoke.pid("agent-a"));
    run.record("Agent memory, 2,310 objects", memory.now, "MB", 110);
    run.record("Agent memory, 2,310 objects, peak", memory.peak, "MB");

    const reactions = [
      ["A deleted object is back", await repairs(spoke, works, samples, signal), 250],
      ["A status change is seen at the hub", await statusChanges(spoke, samples, signal), 250],
      ["From a resume to the first write", await resumes(spoke, samples / 2, signal), undefined],
    ] as const;
    for (const [what, times, target] of reactions) {
      run.record(`${what}, p50`, percentile(times, 50), "ms");
      run.record(`${what}, p99`, percentile(times, 99), "ms", target);
    }

    const objects = configMaps("large", run.size(1000, 5));
    await spoke.apply("large", objects);
    await delay(run.size(2000, 500));
    const requests = await requestsDuring(spoke, async () => {
      await spoke.apply("large", objects.with(0, configMaps("large", 1)[0]!));
      await delay(run.size(2000, 500));
    });
    const ofState = requests.filter(({ objectRef }) => objectRef?.namespace === "spokework-system").length;
    run.record("1 of 1,000 objects changed: requests for objects", requests.length - ofState, "", 1);
    run.record("1 of 1,000 objects changed: requests for the agent's state", ofState, "");
  }

  const over = new AbortController();
  return withSpoke(run, (spoke) => measure(spoke, over.signal).finally(() => over.abort()), true);
}
