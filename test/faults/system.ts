import { setMaxListeners } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ControlPlane, startControlPlane } from "../../cli/local/control-plane.js";
import { answersOk } from "../../cli/local/http.js";
import { initHub } from "../../cli/local/hub.js";
import { type LocalNats, startNats } from "../../cli/local/nats.js";
import { loopback } from "../../cli/local/ports.js";
import { writePrivate } from "../../cli/local/private-file.js";
import { childEnv } from "../../cli/local/self.js";
import { openSite, type Site, setUp } from "../../cli/local/site.js";
import { type Client, createClient } from "../../client/index.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { portOf } from "../support/tcp.js";
import { auditPolicy } from "./audit-log.js";
import { copyBuild, type Patch } from "./build.js";
import { type KubeProxy, startKubeProxy } from "./kube-proxy.js";
import { type Link, startLink } from "./link.js";
import { type NatsProxy, startNatsProxy } from "./nats-proxy.js";
import { type Failing, startBackend } from "./webhook.js";

export interface Hub {
  name: string;
  port: number;
  http: string;
  /** The admin's, and through no proxy. */
  client: Client;
  endpoint: Endpoint;
  natsLink: Link;
}

export interface AgentProcess {
  name: string;
  http: string;
  kubeLink: Link;
  kubeProxy: KubeProxy;
}

/** A cluster to the hub. All share one API server, where each has the namespace of its name and `agent-<name>`. */
export interface Spoke {
  name: string;
  agents: AgentProcess[];
  grpcLink: Link;
}

export interface System {
  site: Site;
  keysDir: string;
  nats: LocalNats;
  hubs: Hub[];
  spokes: Spoke[];
  kube: TestCluster;
  /** From all agents to NATS. */
  natsLink: Link;
  natsProxies: NatsProxy[];
  webhookPorts: Record<Failing, number>;
  /** Runs an agent of this cluster against another API server, without a token. */
  startClonedAgent(name: string, spoke: Spoke, plane: ControlPlane): Promise<unknown>;
  skew(name: string, ms: number): void;
  newToken(cluster: string, client: Client): Promise<void>;
}

export interface SystemOptions {
  dir: string;
  natsNodes: number;
  patches?: readonly Patch[];
  /** No audit log and no limit on the store, and each process weighs itself. */
  soak?: boolean;
}

export const clusterNames = ["a", "b"];
export const planeName = "spokes";
export const apiServer = `apiserver-${planeName}`;
/** Small, so that a fault can fill it. */
const storeBytes = 48 * 1024 * 1024;

export const leaderOf = ({ agents }: Spoke): AgentProcess =>
  agents.reduce((best, agent) => (agent.kubeProxy.ledAt > best.kubeProxy.ledAt ? agent : best));

const agentArgs = (id: string, cluster: string): string[] => [
  "agent",
  "--id",
  id,
  "--namespace",
  `agent-${cluster}`,
];

const agentEnv = (grpcLink: Link, plane: ControlPlane, kubePort: number): NodeJS.ProcessEnv => ({
  SPOKEWORK_HUB: `${loopback}:${grpcLink.port}`,
  SPOKEWORK_SERVICE_ACCOUNT_DIR: plane.serviceAccountDir,
  KUBERNETES_SERVICE_HOST: loopback,
  KUBERNETES_SERVICE_PORT: String(kubePort),
});

async function limitStore(site: Site, name: string): Promise<void> {
  const file = join(site.dir, "run", `${name}.conf`);
  const settings = JSON.parse(readFileSync(file, "utf8"));
  settings.jetstream.max_file_store = storeBytes;
  await site.server(name).hold("SIGKILL");
  writeFileSync(file, JSON.stringify(settings, null, 2));
  site.server(name).release();
}

/** Two hubs, NATS, an API server and two agents for each cluster, with a proxy on every link between them. */
export async function startSystem({ dir, natsNodes, patches, soak }: SystemOptions): Promise<System> {
  return setUp(await openSite(dir), async (site) => {
    setMaxListeners(0, site.signal);
    const main = copyBuild(join(dir, "build"), patches);
    const file = (name: string): string => join(dir, "run", name);
    const skew = (name: string, ms: number): void => writePrivate(file(`${name}.skew`), String(ms));
    const kept = async <Part extends { stop(): void }>(starting: Promise<Part>): Promise<Part> => {
      const part = await starting;
      site.signal.addEventListener("abort", () => part.stop());
      return part;
    };

    async function startProcess(name: string, args: string[], env: NodeJS.ProcessEnv, mustBeReady = true) {
      const http = `${loopback}:${await site.port(`${name}.http`)}`;
      const preload = new URL("./preload.js", import.meta.url).href;
      const flags = ["--http-listen", http, "--log-level", soak ? "info" : "debug"];
      skew(name, 0);
      await site.start({
        name,
        command: process.execPath,
        args: [...(soak ? ["--expose-gc"] : []), "--import", preload, main, ...args, ...flags],
        env: childEnv({ FAULTS_FILES: file(name), ...env }),
        isReady: () => answersOk(`http://${http}/${mustBeReady ? "readyz" : "healthz"}`),
      });
      return `http://${http}`;
    }

    const [{ keysDir, endpoint }, plane] = await Promise.all([
      initHub(site),
      startControlPlane(site, planeName, { disposable: true, audit: !soak && auditPolicy }),
    ]);
    const kube = testCluster(plane);
    const nats = await startNats(site, keysDir, natsNodes);
    if (!soak) for (const name of nats.names) await limitStore(site, name);
    const natsPorts = nats.urls.map(portOf);
    const natsProxies = await Promise.all(natsPorts.map((port) => kept(startNatsProxy(keysDir, port))));
    const natsLink = await kept(startLink(natsProxies.map(({ port }) => port)));

    async function startHub(name: string, index: number): Promise<Hub> {
      const port = await site.port(name);
      const address = `${loopback}:${port}`;
      const link = await kept(startLink([...natsPorts.slice(index), ...natsPorts.slice(0, index)]));
      const http = await startProcess(name, ["hub", "--keys", keysDir, "--listen", address], {
        SPOKEWORK_NATS_URL: `tls://${loopback}:${link.port}`,
        SPOKEWORK_NATS_REPLICAS: String(natsNodes),
        SPOKEWORK_ADVERTISE_NATS: `tls://${loopback}:${natsLink.port}`,
      });
      const client = await createClient({ ...endpoint, address });
      site.signal.addEventListener("abort", () => client.close());
      return { name, port, http, client, endpoint: { ...endpoint, address }, natsLink: link };
    }
    const hubs = await Promise.all(["hub-1", "hub-2"].map(startHub));

    async function newToken(cluster: string, client: Client): Promise<void> {
      const { token } = await client.connection.stub(IdentityService).createToken({ cluster });
      writePrivate(file(`${cluster}.token`), token);
    }

    // It has the leader's id, as the pod of a copied cluster has the same name.
    function startClonedAgent(name: string, spoke: Spoke, clone: ControlPlane): Promise<string> {
      const env = agentEnv(spoke.grpcLink, clone, clone.port);
      return startProcess(name, agentArgs(leaderOf(spoke).name, spoke.name), env, false);
    }

    async function startSpoke(cluster: string): Promise<Spoke> {
      const grpcLink = await kept(startLink(hubs.map(({ port }) => port)));
      await kube.request("POST", "/api/v1/namespaces", { metadata: { name: cluster } });
      await newToken(cluster, hubs[0]!.client);
      const agents: AgentProcess[] = [];
      for (const name of [`agent-${cluster}1`, `agent-${cluster}2`]) {
        const kubeProxy = await kept(startKubeProxy(plane));
        const kubeLink = await kept(startLink([kubeProxy.port]));
        const http = await startProcess(name, agentArgs(name, cluster), {
          ...agentEnv(grpcLink, plane, kubeLink.port),
          SPOKEWORK_TOKEN_FILE: file(`${cluster}.token`),
        });
        agents.push({ name, http, kubeLink, kubeProxy });
      }
      return { name: cluster, agents, grpcLink };
    }
    const spokes = await Promise.all(clusterNames.map(startSpoke));
    const [down, hung] = await Promise.all([kept(startBackend("down")), kept(startBackend("hung"))]);
    const webhookPorts = { down: down.port, hung: hung.port };
    const parts = { site, keysDir, nats, hubs, spokes, kube, natsLink, natsProxies, webhookPorts };
    return { ...parts, startClonedAgent, skew, newToken };
  });
}
