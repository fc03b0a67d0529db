import { generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { join } from "node:path";
import { SpokeworkError } from "../../shared/base/errors.js";
import { answersOk, send } from "./http.js";
import { type Login, writeKubeconfig } from "./kubeconfig.js";
import type { PodProcesses } from "./node/pods.js";
import { loopback } from "./ports.js";
import { keptPrivate, writePrivate } from "./private-file.js";
import { childEnv } from "./self.js";
import type { Site } from "./site.js";

export interface ControlPlaneOptions {
  controllerManager?: boolean;
  /** Adds the scheduler, the workload controllers and a simulated node. Implies `controllerManager`. */
  pods?: boolean;
  podProcesses?: PodProcesses;
  /** Logs each request of the agent, and each write of anyone, as a line of JSON; or follows this audit policy. */
  audit?: boolean | object;
  /** Lets etcd skip fsync, for data that need not survive the machine. */
  disposable?: boolean;
}

export interface ControlPlane {
  server: string;
  port: number;
  /** PEM. */
  ca: string;
  /** The administrator's. */
  token: string;
  kubeconfig: string;
  /** Laid out as in a pod, for the user `agentUser`. */
  serviceAccountDir: string;
  auditLog: string;
}

/** The agent's user, and the ClusterRoleBinding that makes it a cluster-admin. */
export const agentUser = "spokework-agent";

const controllers = [
  "namespace",
  "garbagecollector",
  "serviceaccount",
  "root-ca-cert-publisher",
  "clusterrole-aggregation",
  "ttl-after-finished",
  "resourcequota",
  "pvc-protection",
  "pv-protection",
];

// Without a node, these would only overwrite the statuses that the user writes.
const workloadControllers = [
  "deployment",
  "replicaset",
  "replicationcontroller",
  "statefulset",
  "daemonset",
  "job",
  "cronjob",
  "disruption",
  "endpoint",
  "endpointslice",
  "ephemeral-volume",
  "podgc",
];

const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "None", users: ["system:apiserver"] },
    { level: "None", users: ["admin", "controller-manager"], verbs: ["get", "list", "watch"] },
    { level: "Metadata" },
  ],
};

// No container runs here. Calls to Services, pods and nodes, such as a webhook's, go to a socket that nothing
// listens on, so that no name of theirs reaches the machine's DNS and no cluster IP its network.
const egress = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: [
    {
      name: "cluster",
      connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: "dev-has-no-pod-network" } } },
    },
  ],
};

// etcd has no login, so it listens on sockets in the cluster's private folder. They need a host:port form.
const etcdSocket = "etcd:0";

async function startEtcd(site: Site, name: string, cwd: string, disposable?: boolean): Promise<void> {
  const command = await site.program("etcd");
  await site.start({
    name: `etcd-${name}`,
    command,
    cwd,
    env: childEnv(),
    args: [
      "--data-dir=etcd",
      `--listen-client-urls=unix://${etcdSocket}`,
      `--advertise-client-urls=unix://${etcdSocket}`,
      "--listen-peer-urls=unix://etcd:1",
      "--logger=zap",
      "--log-level=warn",
      ...(disposable ? ["--unsafe-no-fsync"] : []),
    ],
    // A killed etcd leaves its socket, and the next one would not replace it.
    prepare: () => rmSync(join(cwd, etcdSocket), { force: true }),
    isReady: async () => existsSync(join(cwd, etcdSocket)),
  });
}

function apiServerArgs(port: number, audit?: boolean): string[] {
  return [
    `--etcd-servers=unix://${etcdSocket}`,
    `--bind-address=${loopback}`,
    `--advertise-address=${loopback}`,
    `--secure-port=${port}`,
    "--endpoint-reconciler-type=none",
    "--cert-dir=.",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=service-account.key",
    "--service-account-signing-key-file=service-account.key",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--profiling=false",
    "--egress-selector-config-file=egress.json",
    ...(audit ? ["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"] : []),
  ];
}

function writeCredentials(cwd: string): Record<"admin" | "agent" | "manager", string> {
  const token = (file: string): string => keptPrivate(join(cwd, file), () => randomBytes(24).toString("hex"));
  const [admin, agent, manager] = [token("admin.token"), token("agent/token"), token("manager.token")];
  const users = [
    `${admin},admin,admin,system:masters`,
    `${manager},controller-manager,controller-manager,system:masters`,
    `${agent},${agentUser},${agentUser}`,
  ];
  writePrivate(join(cwd, "tokens.csv"), `${users.join("\n")}\n`);
  keptPrivate(join(cwd, "service-account.key"), () =>
    generateKeyPairSync("ec", { namedCurve: "P-256" })
      .privateKey.export({ type: "sec1", format: "pem" })
      .toString(),
  );
  return { admin, agent, manager };
}

async function authorizeAgent(server: string, asAdmin: RequestOptions): Promise<void> {
  const binding = {
    metadata: { name: agentUser },
    roleRef: { kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "User", name: agentUser }],
  };
  const url = `${server}/apis/rbac.authorization.k8s.io/v1/clusterrolebindings`;
  const { status, text } = await send(url, { ...asAdmin, method: "POST" }, JSON.stringify(binding));
  if (status !== 201 && status !== 409) {
    throw new SpokeworkError("Unavailable", `${server} refused the agent's role binding: ${text}`);
  }
}

async function startControllers(
  site: Site,
  cwd: string,
  login: Login,
  { pods, podProcesses }: ControlPlaneOptions,
): Promise<void> {
  writeKubeconfig(join(cwd, "manager.kubeconfig"), login);
  async function start(program: "controller-manager" | "scheduler", ...args: string[]): Promise<void> {
    await site.start({
      name: `${program}-${login.name}`,
      command: await site.program(`kube-${program}`),
      cwd,
      args: [
        "--kubeconfig=manager.kubeconfig",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        ...args,
      ],
      stopSignal: "SIGKILL",
    });
  }

  const enabled = pods ? [...controllers, ...workloadControllers] : controllers;
  await start("controller-manager", `--controllers=${enabled.join(",")}`, "--root-ca-file=apiserver.crt");
  if (!pods) return;
  const { startSimulatedNode } = await import("./node/node.js");
  await Promise.all([start("scheduler"), startSimulatedNode(site, login, podProcesses)]);
}

/** Starts etcd, kube-apiserver and what the options add, with their data in `clusters/<name>`. */
export async function startControlPlane(
  site: Site,
  name: string,
  options: ControlPlaneOptions,
): Promise<ControlPlane> {
  const cwd = join(site.dir, "clusters", name);
  const tokens = writeCredentials(cwd);
  writePrivate(join(cwd, "egress.json"), JSON.stringify(egress));
  const policy = options.audit === true ? auditPolicy : options.audit;
  if (policy) writePrivate(join(cwd, "audit-policy.json"), JSON.stringify(policy));
  const [command, port] = await Promise.all([site.program("kube-apiserver"), site.port(`apiserver-${name}`)]);
  const server = `https://${loopback}:${port}`;
  // The API server makes this file, which holds its certificate and the CA that signed it, good for a year.
  const caFile = join(cwd, "apiserver.crt");
  if (existsSync(caFile) && Date.parse(new X509Certificate(readFileSync(caFile)).validTo) < Date.now()) {
    for (const file of [caFile, join(cwd, "apiserver.key")]) rmSync(file);
  }
  const asAdmin = (): RequestOptions => ({
    ca: readFileSync(caFile),
    headers: { authorization: `Bearer ${tokens.admin}`, "content-type": "application/json" },
  });

  await startEtcd(site, name, cwd, options.disposable);
  await site.start({
    name: `apiserver-${name}`,
    command,
    cwd,
    args: apiServerArgs(port, Boolean(options.audit)),
    // It keeps no data, and on SIGTERM it would wait up to a minute for open watches.
    stopSignal: "SIGKILL",
    isReady: async () =>
      existsSync(caFile) &&
      (await answersOk(`${server}/readyz`, asAdmin())) &&
      (await answersOk(`${server}/api/v1/namespaces/default`, asAdmin())),
  });
  await authorizeAgent(server, asAdmin());

  const ca = readFileSync(caFile, "utf8");
  const kubeconfig = join(site.dir, `${name}.kubeconfig`);
  writeKubeconfig(kubeconfig, { name, server, ca, token: tokens.admin });
  writePrivate(join(cwd, "agent", "ca.crt"), ca);
  writePrivate(join(cwd, "agent", "namespace"), "spokework-system");

  if (options.controllerManager || options.pods)
    await startControllers(site, cwd, { name, server, ca, token: tokens.manager }, options);
  const files = { kubeconfig, serviceAccountDir: join(cwd, "agent"), auditLog: join(cwd, "audit.log") };
  return { server, port, ca, token: tokens.admin, ...files };
}
