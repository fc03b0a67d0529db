import { listAt, textAt, valueAt } from "../../shared/base/json.js";
import { splitApiVersion } from "../../shared/work/api-version.js";
import { type Address, versionPath } from "./address.js";
import type { KubeClient } from "./client.js";
import { type KubeResponse, succeeded } from "./response.js";

type GroupVersion = Pick<Address, "group" | "version">;
type Kind = Pick<Address, "group" | "version" | "kind">;

export interface ServedKind extends Kind {
  resource: string;
  namespaced: boolean;
  deletable: boolean;
}

/** Has `failure` if discovery failed, and neither field if the cluster does not serve the kind. */
export interface Lookup<T> {
  served?: T;
  failure?: KubeResponse;
}

export interface Discovery {
  /** A kind that is served is cached. For any other, the server is asked again. */
  find(kind: Kind): Promise<Lookup<ServedKind>>;
  /** The kind at whichever version serves it now. */
  findAnyVersion(kind: Kind): Promise<Lookup<ServedKind>>;
  /** Every kind at its preferred version, uncached. Fails if the discovery of any group fails. */
  findAll(): Promise<Lookup<ServedKind[]>>;
  /** As `findAll`, but each kind at every version that serves it. */
  findAllVersions(): Promise<Lookup<ServedKind[]>>;
  forget(groupVersion: GroupVersion): void;
}

export function createDiscovery(client: KubeClient): Discovery {
  const cache = new Map<string, ServedKind[]>();
  const inFlight = new Map<string, Promise<Lookup<ServedKind[]>>>();

  function kindsOf({ group, version }: GroupVersion): Promise<Lookup<ServedKind[]>> {
    const path = versionPath({ group, version });
    const ask = async (): Promise<Lookup<ServedKind[]>> => {
      const response = await client.send({ method: "GET", path });
      inFlight.delete(path);
      if (!succeeded(response) && response.code !== 404) return { failure: response };
      const served = listAt(response.body, "resources")
        .map((resource) => ({
          group,
          version,
          kind: textAt(resource, "kind"),
          resource: textAt(resource, "name"),
          namespaced: valueAt(resource, "namespaced") === true,
          deletable: ["list", "delete"].every((verb) => listAt(resource, "verbs").includes(verb)),
        }))
        .filter(({ resource }) => !resource.includes("/"));
      if (served.length > 0) cache.set(path, served);
      else cache.delete(path);
      return { served };
    };
    const pending = inFlight.get(path) ?? ask();
    inFlight.set(path, pending);
    return pending;
  }

  async function versionsOfGroups(wanted: (group: string) => boolean): Promise<Lookup<ServedKind[]>> {
    const response = await client.send({ method: "GET", path: "/apis" });
    if (!succeeded(response)) return { failure: response };
    const named = listAt(response.body, "groups").flatMap((group) => listAt(group, "versions"));
    const versions = ["v1", ...named.map((version) => textAt(version, "groupVersion"))].map(splitApiVersion);
    const lookups = await Promise.all(versions.filter(({ group }) => wanted(group)).map(kindsOf));
    return (
      lookups.find((lookup) => lookup.failure) ?? { served: lookups.flatMap((lookup) => lookup.served ?? []) }
    );
  }

  async function kindsOfGroups(wanted: (group: string) => boolean): Promise<Lookup<ServedKind[]>> {
    const all = await versionsOfGroups(wanted);
    if (!all.served) return all;
    // The server lists the preferred version first, and a Map keeps the last value of a key.
    const kinds = all.served.toReversed();
    return { served: [...new Map(kinds.map((kind) => [`${kind.resource}.${kind.group}`, kind])).values()] };
  }

  const pick = ({ served, failure }: Lookup<ServedKind[]>, { kind }: Kind): Lookup<ServedKind> => ({
    served: served?.find((candidate) => candidate.kind === kind),
    failure,
  });

  return {
    async find(kind) {
      const cached = pick({ served: cache.get(versionPath(kind)) }, kind);
      return cached.served ? cached : pick(await kindsOf(kind), kind);
    },
    findAnyVersion: async (kind) => pick(await kindsOfGroups((group) => group === kind.group), kind),
    findAll: () => kindsOfGroups(() => true),
    findAllVersions: () => versionsOfGroups(() => true),
    forget: (groupVersion) => void cache.delete(versionPath(groupVersion)),
  };
}
