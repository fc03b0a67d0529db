import { sleep } from "../../shared/base/backoff.js";
import { marks, optionAnnotations } from "../../shared/work/annotations.js";
import { annotated, healthy } from "../support/objects.js";
import { foreignMark, manifestOf, pathOf, runsOnce, slotOf, webhookName, webhooks } from "./manifests.js";
import type { Random } from "./random.js";
import { closeSpans, note, openSpan, subjectOf, takesRandomSteps, wanted } from "./record.js";
import type { System } from "./system.js";
import { webhook } from "./webhook.js";
import type { Run } from "./workload.js";

export const outsider = "outsider";

/** As the cluster's administrator, and until the API server answers. */
export async function request({ kube, site }: System, method: string, path: string, body?: any) {
  const url = method === "GET" || method === "DELETE" ? path : `${path}?fieldManager=${outsider}`;
  for (; ; await sleep(300)) {
    site.signal.throwIfAborted();
    const answer = await kube.request(method, url, body).catch(() => undefined);
    if (answer && answer.status < 500 && answer.status !== 429) return answer;
  }
}

export const erase = (system: System, path: string) =>
  request(system, "DELETE", path, { propagationPolicy: "Background" });

/** An object that bears Spokework's label and tracking annotation, although no work created it. */
export function plantLookalike(system: System, cluster: string, name: string, version: number) {
  const trackingId = `/ConfigMap:${cluster}/${name}`;
  const object = annotated(manifestOf(name, version), {
    [foreignMark]: "true",
    [marks.trackingId]: trackingId,
  });
  object.metadata.labels[marks.managedLabel] = "true";
  return request(system, "POST", `/api/v1/namespaces/${cluster}/configmaps`, object);
}

export async function installWebhook(system: System, cluster: string): Promise<void> {
  const port = system.webhookPorts.hung;
  const name = webhookName(outsider, cluster, port);
  const object = { ...webhook(name, cluster, port), metadata: { name, labels: { [foreignMark]: "true" } } };
  const { status, body } = await request(system, "POST", `/${webhooks}`, object);
  // A conflict is our own first try, whose answer was lost.
  if (status !== 201 && status !== 409) throw new Error(`cannot install a webhook: ${body.message}`);
}

export const removeWebhooks = (system: System) => erase(system, `/${webhooks}?labelSelector=${foreignMark}`);

export function pauseObject(system: System, path: string, paused: boolean) {
  const annotations = { [optionAnnotations.actuationMode]: paused ? "Paused" : null };
  return request(system, "PATCH", path, { metadata: { annotations } });
}

function edit(name: string, remove: boolean): object {
  if (slotOf(name) === "app") return { spec: { replicas: 7 } };
  return { data: { value: remove ? null : btoa("tampered") } };
}

/** One thing that someone with access to the cluster does to a work's object. */
export async function changeAnObject(
  { system, record }: Run,
  cluster: string,
  random: Random,
  over: AbortSignal,
) {
  const work = random.pick(record.works.filter((each) => each.cluster === cluster && takesRandomSteps(each)));
  if (wanted(work).size === 0) return;
  const objects = [...wanted(work)];
  const [name, version] = random.pick([...objects, ...objects.filter(([each]) => runsOnce(each))]);
  const path = pathOf(cluster, name);
  const draw = random.between(0, 99);
  const say = (text: string): void => note(record, `someone ${text} ${name}`, subjectOf(work));

  if (runsOnce(name) || draw < 30) {
    say("deletes");
    await erase(system, path);
  } else if (draw < 55) {
    say("edits");
    await request(system, "PATCH", path, edit(name, random.chance(0.5)));
  } else if (draw < 70) {
    const scope = { cluster, object: name };
    say("pauses");
    if ((await pauseObject(system, path, true)).status === 200) openSpan(record.pauses, scope);
    await sleep(random.between(1000, 4000), over);
    closeSpans(record.pauses, scope);
    say("resumes");
    await pauseObject(system, path, false);
  } else if (slotOf(name) === "app") {
    const { status, body } = await request(system, "GET", path);
    say("writes the status of");
    if (status === 200) await request(system, "PATCH", `${path}/status`, { status: healthy(body) });
  } else if (slotOf(name).startsWith("config")) {
    say("replaces");
    await erase(system, path);
    await plantLookalike(system, cluster, name, version);
  }
}
