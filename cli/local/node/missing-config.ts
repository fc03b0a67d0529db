import type { Container, Pod, PodVolume, Reference } from "./objects.js";

type Kind = "Secret" | "ConfigMap";

/** The keys of a Secret or ConfigMap in the pod's namespace, or undefined if there is no such object. */
export type KeysOf = (kind: Kind, name: string) => Promise<string[] | undefined>;

/** What keeps a pod's containers from starting, in the kubelet's words. */
export interface MissingConfig {
  volume?: string;
  /** By container. */
  env: Map<string, string>;
}

type Use = [Kind, Reference | undefined];

function usesOfVolume({ configMap, secret, projected }: PodVolume): Use[] {
  const sources = [
    { configMap, secret: secret && { ...secret, name: secret.secretName } },
    ...(projected?.sources ?? []),
  ];
  return sources.flatMap((source): Use[] => [
    ["ConfigMap", source.configMap],
    ["Secret", source.secret],
  ]);
}

function usesOfEnv({ env = [], envFrom = [] }: Container): Use[] {
  return [
    ...envFrom.flatMap((source): Use[] => [
      ["ConfigMap", source.configMapRef],
      ["Secret", source.secretRef],
    ]),
    ...env.flatMap(({ valueFrom }): Use[] => [
      ["ConfigMap", valueFrom?.configMapKeyRef],
      ["Secret", valueFrom?.secretKeyRef],
    ]),
  ];
}

export async function findMissingConfig(pod: Pod, keysOf: KeysOf): Promise<MissingConfig> {
  async function firstMissing(uses: Use[]): Promise<string | undefined> {
    for (const [kind, reference] of uses) {
      if (!reference || reference.optional) continue;
      const { name, key, items } = reference;
      const keys = await keysOf(kind, name);
      if (!keys) return `${kind.toLowerCase()} "${name}" not found`;
      if (key && !keys.includes(key))
        return `couldn't find key ${key} in ${kind} ${pod.metadata.namespace}/${name}`;
      const item = items?.find((each) => !keys.includes(each.key));
      if (item) return `references non-existent ${kind === "Secret" ? "secret" : "config"} key: ${item.key}`;
    }
    return undefined;
  }

  const { containers, initContainers = [], volumes = [] } = pod.spec;
  const all = [...initContainers, ...containers];
  const statuses = [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])];
  const missing: MissingConfig = { env: new Map() };
  // Volumes are mounted once, and only those that a container uses. Each start reads the environment anew.
  const mounted = statuses.some(({ state, lastState }) => !state.waiting || lastState.terminated);
  const used = new Set(all.flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  for (const volume of mounted ? [] : volumes.filter(({ name }) => used.has(name))) {
    const cause = await firstMissing(usesOfVolume(volume));
    if (cause)
      return { ...missing, volume: `MountVolume.SetUp failed for volume "${volume.name}" : ${cause}` };
  }
  for (const container of all) {
    const state = statuses.find(({ name }) => name === container.name)?.state;
    if (state?.running || state?.terminated?.exitCode === 0) continue;
    const cause = await firstMissing(usesOfEnv(container));
    if (cause) missing.env.set(container.name, cause);
  }
  return missing;
}
