import { createHash } from "node:crypto";
import { optionAnnotations } from "../../shared/work/annotations.js";
import { annotated, configMap, deployment, job, once, secret } from "../support/objects.js";
import { webhook } from "./webhook.js";

/** On every object of the workload: the version of its manifest, which rises with each step that changes it. */
export const versionLabel = "faults.test/version";
/** On an object that no work created. */
export const foreignMark = "faults.test/foreign";
/** The start of every Secret value. Its length is a multiple of 3, so its base64 starts the same too. */
export const planted = "planted-value-q7Zk2xW9pL";

/** Each object's name, which is `<work>-<slot>` and may go on, with its version. */
export type Objects = ReadonlyMap<string, number>;

export const slots = ["config1", "config2", "config3", "secret", "app"];

const configMaps = "api/v1/configmaps";
const jobs = "apis/batch/v1/jobs";
export const webhooks = "apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const otherCollections: Record<string, string> = {
  secret: "api/v1/secrets",
  service: "api/v1/services",
  app: "apis/apps/v1/deployments",
  job: jobs,
  pre: jobs,
  post: jobs,
  webhook: webhooks,
};
export const collections = [configMaps, ...new Set(Object.values(otherCollections))];

export const hookedWork = "hooked";
export const [preApplyHook, postApplyHook] = ["hooked-pre", "hooked-post"] as const;

/** The hooks that go with these ordinary objects. In the hooked work, all have the version of their generation. */
export function hooksOf(objects: Objects): Objects {
  const version = objects.get("hooked-config1");
  return new Map(version === undefined ? [] : [preApplyHook, postApplyHook].map((name) => [name, version]));
}

export const withHooks = (objects: Objects): Objects => new Map([...objects, ...hooksOf(objects)]);

export const workOf = (object: string): string => object.split("-")[0]!;
export const slotOf = (object: string): string => object.split("-")[1]!;
export const runsOnce = (object: string): boolean => slotOf(object) === "job";
export const isHook = (object: string): boolean => object === preApplyHook || object === postApplyHook;
export const isJob = (object: string): boolean => runsOnce(object) || isHook(object);
/** It is Ready only once something on a node has run. */
export const hasPods = (object: string): boolean => isJob(object) || slotOf(object) === "app";
export const inLaterWave = (object: string): boolean => slotOf(object) === "late";
/** The manifest of an odd version asks for its object to be kept. */
export const hasKeepMark = (version = 0): boolean => version % 2 === 1;

/** A webhook has no namespace, so its name says whose it is, and which loopback port it calls. */
export const webhookName = (work: string, cluster: string, port: number): string =>
  `${work}-webhook-${cluster}-${port}`;
export const clusterOf = ({ name, namespace }: { name: string; namespace?: string }): string =>
  namespace || name.split("-")[2]!;

/** All Services of one cluster want the same node port. */
export const serviceName = (work: string, cluster: string, version: number): string =>
  `${work}-service-${cluster}-${version}`;

function service(name: string) {
  const nodePort = 30_000 + Number.parseInt(clusterOf({ name }), 36);
  const spec = { type: "NodePort", ports: [{ port: 80, nodePort }] };
  return { apiVersion: "v1", kind: "Service", metadata: { name }, spec };
}

/** It has no deadline, which a skewed clock would pass. */
function hook(name: string, annotations: Record<string, string>) {
  return annotated(job(name), { ...annotations, "spokework.dev/hook-deadline": "0" });
}

function content(name: string, version: number): any {
  const value = `${name} at ${version}`;
  switch (slotOf(name)) {
    case "secret":
      return secret(name, { data: { value: btoa(`${planted} ${value}`) } });
    case "app":
      return deployment(name, {}, { image: `app:${version}` });
    case "job":
      return once(job(name));
    case "late":
      return annotated(configMap(name, { value }), { [optionAnnotations.wave]: "1" });
    case "service":
      return service(name);
    case "pre":
      return hook(name, { "helm.sh/hook": "pre-install,pre-upgrade" });
    case "post":
      return hook(name, { "spokework.dev/hook": "post-apply" });
    case "webhook":
      return webhook(name, clusterOf({ name }), Number(name.split("-")[3]));
    case "bulk":
      // Incompressible, so that it takes several frames to deliver and a Secret of its own to keep.
      return configMap(name, {
        value: createHash("shake256", { outputLength: 110_000 }).update(value).digest("base64"),
      });
    default:
      return configMap(name, { value });
  }
}

export function manifestOf(name: string, version: number, forced = false): any {
  let manifest = content(name, version);
  manifest.metadata.labels = { [versionLabel]: String(version) };
  if (hasKeepMark(version)) manifest = annotated(manifest, { [optionAnnotations.prune]: "false" });
  return forced ? annotated(manifest, { [optionAnnotations.force]: "true" }) : manifest;
}

export const versionOf = (object: any): number => Number(object?.metadata?.labels?.[versionLabel]);

export function pathOf(cluster: string, name: string): string {
  const collection = otherCollections[slotOf(name)] ?? configMaps;
  if (collection === webhooks) return `/${collection}/${name}`;
  return `/${collection.replace(/\w+$/, `namespaces/${cluster}/$&`)}/${name}`;
}

/** Whether the live object has everything that the manifest says. */
export function holds(live: any, manifest: any): boolean {
  if (typeof manifest !== "object") return live === manifest;
  return Object.entries(manifest).every(([key, value]) => holds(live?.[key], value));
}
