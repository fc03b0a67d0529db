import { create, toBinary } from "@bufbuild/protobuf";
import pLimit from "p-limit";
import { CapabilitiesSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { textAt } from "../../shared/base/json.js";
import { type KubeClient, withHeaders } from "./client.js";
import { createDiscovery } from "./discovery.js";
import { acceptMetadata } from "./metadata.js";
import { succeeded } from "./response.js";
import { watchCollection } from "./watch.js";

/** The version and kinds that the cluster serves, which charts are rendered for. */
export interface CapabilityWatch {
  /** An encoded Capabilities, from the last discovery that was complete. */
  current(): Uint8Array | undefined;
  /** Resolves once the first discovery has ended, complete or not. */
  firstTry: Promise<void>;
  /** Discovers again, because the API server may have changed. */
  refresh(): void;
}

/** The objects that add kinds to a cluster. */
const extensionPaths = [
  "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
  "/apis/apiregistration.k8s.io/v1/apiservices",
];
/** A chart's CRDs come in a burst, and discovery lags a little behind them. */
const settleMs = 1000;
/** Then an incomplete discovery waits for an event, such as the APIService becoming available. */
const maxTries = 5;

/** Undefined unless every API group has answered: a chart would take a missing kind for one that is not installed. */
async function readCapabilities(client: KubeClient): Promise<Uint8Array | undefined> {
  // One request for each group and version, which must not crowd out the works' own.
  const limit = pLimit(2);
  const discovery = createDiscovery({ ...client, send: (request) => limit(client.send, request) });
  const [info, { served }] = await Promise.all([
    client.send({ method: "GET", path: "/version" }),
    discovery.findAllVersions(),
  ]);
  if (!served || !succeeded(info)) return undefined;
  const idOf = ({ group, version, kind, resource }: (typeof served)[number]): string =>
    `${group} ${version} ${kind} ${resource}`;
  const capabilities = create(CapabilitiesSchema, {
    version: textAt(info.body, "gitVersion"),
    major: textAt(info.body, "major"),
    minor: textAt(info.body, "minor"),
    kinds: served.toSorted((a, b) => (idOf(a) < idOf(b) ? -1 : 1)),
  });
  return toBinary(CapabilitiesSchema, capabilities);
}

/** Discovers at once, and again on events. An agent that is limited to some namespaces may not watch for them. */
export function watchCapabilities(
  client: KubeClient,
  { mayWatch, onChange, signal }: { mayWatch: boolean; onChange(): void; signal: AbortSignal },
): CapabilityWatch {
  let current: Uint8Array | undefined;
  let triesLeft = 0;
  let running = false;

  async function discover(): Promise<boolean> {
    const found = await readCapabilities(client);
    if (found && !(current && Buffer.compare(found, current) === 0)) {
      current = found;
      onChange();
    }
    return found !== undefined;
  }

  async function run(): Promise<void> {
    running = true;
    while (triesLeft > 0 && !signal.aborted) {
      await sleep(settleMs + (triesLeft < maxTries ? backoffMs(maxTries - triesLeft, 30_000) : 0), signal);
      // An event during the discovery sets it back to maxTries.
      triesLeft--;
      if (!signal.aborted && (await discover()) && triesLeft < maxTries) triesLeft = 0;
    }
    running = false;
  }

  function refresh(): void {
    triesLeft = maxTries;
    if (!running) void run();
  }

  const metadataOnly = withHeaders(client, acceptMetadata("list"), acceptMetadata("object"));
  const handler = {
    // A list follows every broken watch, as after an upgrade of the API server.
    listing: () => ({ item: () => undefined, complete: refresh }),
    changed: refresh,
    failed: () => undefined,
  };
  const firstTry = discover().then((complete) => {
    if (!complete) refresh();
    for (const path of mayWatch ? extensionPaths : [])
      void watchCollection(metadataOnly, path, {}, handler, signal);
  });
  return { current: () => current, firstTry, refresh };
}
