import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { startControlPlane } from "../../cli/local/control-plane.js";
import { probe } from "../../cli/local/http.js";
import { startNats } from "../../cli/local/nats.js";
import { type RunResult, run } from "../../cli/local/run.js";
import type { Site } from "../../cli/local/site.js";
import { packageRoot, version } from "../../shared/process/version.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { serveRepository, TestRepository } from "../support/git.js";
import { chart, chartsOfFirstRelease, set } from "../support/helm.js";
import { startProvider, type TestProvider } from "../support/oidc-provider.js";
import { type Kubelet, kubeletFor } from "../support/pod.js";
import { scratchSite } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";
import { succeed } from "../support/succeed.js";

let site: Site;
let cluster: TestCluster;
let kubelet: Kubelet;
let helmPath: string;
let provider: TestProvider;

beforeAll(async () => {
  site = await scratchSite();
  provider = await startProvider();
  helmPath = await site.program("helm");
  cluster = testCluster(await startControlPlane(site, "test", { controllerManager: true, disposable: true }));
  kubelet = kubeletFor(site, cluster);
  for (const name of ["hub", "other-hub", "spokework-system", "limited", "team-a", "team-b", "forgetful"]) {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await cluster.request("POST", "/api/v1/namespaces", { metadata: { name, labels } });
  }
});
afterAll(() => {
  provider?.stop();
  return site?.close();
});

const following = { enabled: true, repo: "https://git.example.com/a.git", path: "fleet", applySet: "prod" };
const file = (name: string) => join(site.dir, name);
const helm = (...args: string[]) =>
  run(helmPath, args, { env: { HOME: site.dir, KUBECONFIG: cluster.kubeconfig } });
const cli = (args: string[], stdin?: string) =>
  spokework(["--config", file("admin.yaml"), ...args], { stdin });
const get = async (path: string) => (await cluster.request("GET", path)).body;

function applyConfigMap(target: string, namespace: string, ...flags: string[]): Promise<RunResult> {
  const manifest = JSON.stringify({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: target, namespace },
  });
  return cli(["apply", "-f", "-", "--name", namespace, "--cluster", target, ...flags], manifest);
}

async function installHub(namespace: string, values: object): Promise<void> {
  const secret = ["create", "secret", "generic", "spokework-hub-keys", "--from-file", file("keys")];
  await succeed(cluster.kubectl(["--namespace", namespace, ...secret]));
  await succeed(helm("install", "spokework-hub", chart("hub"), "--namespace", namespace, ...set(values)));
}

describe("the pods of the charts, under the restricted level", () => {
  const natsPods = [0, 1, 2].map((index) => `spokework-nats-${index}`);

  test("a hub starts on the bundled NATS", async () => {
    const [grpcPort, natsPort] = [await site.port("hub.grpc"), await site.port("spokework-nats-0.nats")];
    const init = ["hub", "init", "--keys", file("keys"), "--admin-config", file("admin.yaml")];
    await succeed(spokework([...init, "--advertise", `127.0.0.1:${grpcPort}`]));
    await installHub("hub", {
      host: "127.0.0.1",
      image: "example.com/spokework:1",
      service: { grpcPort, natsPort },
      login: {
        issuers: [
          {
            name: "ci",
            url: provider.url,
            audiences: ["hub"],
            roles: [{ claims: { sub: "job" }, role: "viewer" }],
          },
        ],
      },
    });

    const services: Record<string, string> = { "spokework-nats:4222": `127.0.0.1:${natsPort}` };
    for (const pod of natsPods)
      services[`${pod}.spokework-nats-peers:6222`] = await kubelet.address(pod, "routes");
    const certificate = new X509Certificate(readFileSync(file("keys/nats.crt")));
    // OpenSSL, unlike Go, takes no wildcard before a single label.
    expect(certificate.subjectAltName?.split(", ")).toEqual(
      expect.arrayContaining(["DNS:spokework-nats", "DNS:*.spokework-nats-peers"]),
    );
    await Promise.all(
      natsPods.map(async (pod) =>
        kubelet.run(await kubelet.admit("hub", "statefulsets/spokework-nats", pod), services),
      ),
    );
    await kubelet.run(await kubelet.admit("hub", "deployments/spokework-hub", "hub"), services);
    await succeed(cli(["get", "clusters"]));
  });

  test("the hub signs in a job of the issuer in its values", async () => {
    const token = await provider.sign({ aud: "hub", sub: "job" });
    const result = await cli(["login", "--token-file", "-", "--out", file("job.yaml")], token);
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining("ci:job, viewer") });
  });

  test("NATS may fill most of its volume, and serves its monitoring port on loopback only", async () => {
    const { config } = JSON.parse(
      (await probe(`http://${await kubelet.address(natsPods[0]!, "monitor")}/jsz`))!,
    );
    expect(config.max_storage).toBe(8 * 2 ** 30);
    const { data } = await get("/api/v1/namespaces/hub/configmaps/spokework-nats");
    expect(data["nats.conf"]).toContain('http: "127.0.0.1:8222"');
  });

  test("each port of each Service leads to the pods that serve it, and to no other", async () => {
    const targets: Record<string, string[]> = {};
    for (const { metadata, spec } of (await get("/api/v1/namespaces/hub/services")).items) {
      const selector = Object.entries(spec.selector).map((pair) => pair.join("="));
      const { items } = await get(
        `/api/v1/namespaces/hub/pods?labelSelector=${encodeURIComponent(selector.join())}`,
      );
      for (const { name, targetPort } of spec.ports) {
        targets[`${metadata.name}:${name}`] = items
          .filter((pod: any) => pod.spec.containers[0].ports.some((port: any) => port.name === targetPort))
          .map((pod: any) => pod.metadata.name);
      }
    }
    expect(targets).toEqual({
      "spokework-hub:grpc": ["hub"],
      "spokework-hub:nats": natsPods,
      "spokework-nats:nats": natsPods,
      "spokework-nats-peers:routes": natsPods,
    });
  });

  test("the line that `token create` prints joins a cluster, which takes only signed works", async () => {
    await succeed(spokework(["keygen", file("team")]));
    const [, ...line] = (await succeed(cli(["token", "create", "full"]))).trim().split(" ");
    await succeed(
      helm(...line.map((word) => word.replaceAll("'", "")), "--set-file", `trustedKeys=${file("team.pub")}`),
    );
    const pod = await kubelet.admit("spokework-system", "daemonsets/spokework-agent", "agent");
    expect(pod.spec.containers[0].image).toBe("example.com/spokework:1");
    await kubelet.run(pod);

    const web = [
      "apply",
      "-f",
      join(packageRoot, "examples", "web"),
      "--name",
      "web",
      "--cluster",
      "full",
      "--wait",
    ];
    expect(await cli(web)).toMatchObject({ code: 1, stderr: expect.stringMatching(/signature/i) });
    await succeed(cli([...web, "--sign", file("team.key")]));
    expect((await get("/apis/apps/v1/namespaces/shop/deployments/web")).kind).toBe("Deployment");
  });

  test("only a standby that has reached the hub is ready, and it is the first to take a free Lease", async () => {
    const admit = (name: string) => kubelet.admit("spokework-system", "daemonsets/spokework-agent", name);
    const leads = (name: string) =>
      eventually(async () => {
        const { spec } = await get(
          "/apis/coordination.k8s.io/v1/namespaces/spokework-system/leases/spokework-agent",
        );
        expect(spec.holderIdentity).toBe(name);
      });
    const stray = await admit("stray");
    const [container] = stray.spec.containers;
    container.args.push(`--hub=127.0.0.1:${await site.port("nothing")}`);
    await Promise.all([kubelet.start(stray), kubelet.run(await admit("standby"))]);
    await eventually(() => readFileSync(file("logs/stray.log"), "utf8").includes("cannot reach the hub"));
    expect(await kubelet.passes(stray, container.readinessProbe)).toBe(false);

    await site.server("agent").hold();
    await leads("standby");
    for (const name of ["stray", "standby"]) await site.server(name).hold();
    site.server("agent").release();
    await site.server("agent").ready(site.signal);
  });

  test("the follower applies a signed commit from behind a password, with a credential of its own", async () => {
    const repository = new TestRepository(file("fleet"));
    const allowedSigners = readFileSync(repository.signWithNewKey(file("committer")), "utf8");
    const document = { apiVersion: "spokework.dev/v1", kind: "Cluster", metadata: { name: "from-git" } };
    repository.commit({ "fleet/cluster.yaml": document }, "-S");
    const server = await serveRepository(repository, "ci:password");
    onTestFinished(server.close);
    const secrets = {
      "spokework-follower-config": {
        "config.yaml": await succeed(
          cli(["credential", "create", "follower", "--role", "editor", "--out", "-"]),
        ),
      },
      login: { username: "ci", password: "password" },
      push: { secret: "shared" },
    };
    for (const [name, stringData] of Object.entries(secrets))
      await cluster.request("POST", "/api/v1/namespaces/hub/secrets", { metadata: { name }, stringData });
    const values = {
      ...following,
      repo: server.url,
      gitSecret: "login",
      webhookSecret: "push",
      allowedSigners,
    };
    const release = ["spokework-hub", chart("hub"), "--namespace", "hub", "--reset-then-reuse-values"];
    await succeed(helm("upgrade", ...release, ...set({ follower: values })));
    await kubelet.run(await kubelet.admit("hub", "deployments/spokework-follower", "follower"));
    await succeed(cli(["get", "cluster", "from-git"]));
    const push = { method: "POST", headers: { "x-gitlab-token": "shared" } };
    expect((await fetch(`http://${await kubelet.address("follower", "webhook")}`, push)).status).toBe(202);
  });

  test("the alert rules use only metrics that the servers export", async () => {
    const { groups } = parse(readFileSync(join(packageRoot, "deploy", "alerts.yaml"), "utf8"));
    const expressions = groups.flatMap((group: any) => group.rules.map((rule: any) => rule.expr)).join(" ");
    let exported = "";
    for (const pod of ["hub", "agent", "follower"])
      exported += await probe(`http://${await kubelet.address(pod, "metrics")}/metrics`);
    const used: string[] = expressions.match(/spokework_\w+/g);
    expect(used.filter((name) => !exported.includes(`# TYPE ${name.replace(/_bucket$/, "")} `))).toEqual([]);
    await site.server("follower").hold();
  });

  test("an upgrade that names no keys keeps them, until it is told to drop them", async () => {
    const agent = ["upgrade", "spokework-agent", chart("agent"), "--namespace", "spokework-system"];
    const args = async () =>
      (
        await get("/apis/apps/v1/namespaces/spokework-system/daemonsets/spokework-agent")
      ).spec.template.spec.containers[0].args.join();
    await succeed(helm(...agent, "--set", "logLevel=debug"));
    const { data } = await get("/api/v1/namespaces/spokework-system/configmaps/spokework-agent-trusted-keys");
    expect(data["keys.pem"]).toBe(readFileSync(file("team.pub"), "utf8"));
    expect(await args()).toContain("--trusted-keys");
    await succeed(helm(...agent, "--set", "trustedKeys="));
    expect(await args()).not.toContain("--trusted-keys");

    const keys = await get("/api/v1/namespaces/hub/secrets/spokework-hub-keys");
    await succeed(
      helm("upgrade", "spokework-hub", chart("hub"), "--namespace", "hub", "--set", "replicas=3"),
    );
    expect(await get("/api/v1/namespaces/hub/secrets/spokework-hub-keys")).toEqual(keys);
  });

  test("uninstalling the agent leaves the workloads and its state, and a new install needs no token", async () => {
    const web = await get("/apis/apps/v1/namespaces/shop/deployments/web");
    await site.server("agent").hold();
    await succeed(helm("uninstall", "spokework-agent", "--namespace", "spokework-system"));
    await succeed(helm("install", "spokework-agent", chart("agent"), "--namespace", "spokework-system"));
    await kubelet.run(await kubelet.admit("spokework-system", "daemonsets/spokework-agent", "agent-again"));
    await succeed(applyConfigMap("full", "default", "--wait"));
    expect(await get("/apis/apps/v1/namespaces/shop/deployments/web")).toEqual(web);
    await site.server("agent-again").hold();
  });

  test("an agent that is limited to namespaces delivers, repairs and deletes there, and nowhere else", async () => {
    const token = (await succeed(cli(["token", "create", "limited", "-o", "token"]))).trim();
    const values = {
      token,
      namespaces: ["team-a", "shop"],
      clusterLabels: { tier: "edge" },
      hub: await kubelet.address("hub", "grpc"),
    };
    await succeed(
      helm("install", "spokework-agent", chart("agent"), "--namespace", "limited", ...set(values)),
    );
    await kubelet.run(await kubelet.admit("limited", "daemonsets/spokework-agent", "limited"));

    const path = "/api/v1/namespaces/team-a/configmaps/limited";
    await succeed(applyConfigMap("limited", "team-a", "--wait"));
    expect((await cluster.request("DELETE", path)).status).toBe(200);
    await eventually(async () => (await get(path)).kind === "ConfigMap");
    await succeed(cli(["delete", "work", "team-a", "--cluster", "limited", "--wait"]));
    expect((await get(path)).code).toBe(404);

    await succeed(applyConfigMap("limited", "default"));
    await eventually(async () =>
      expect(await succeed(cli(["get", "work", "default", "--cluster", "limited", "-o", "json"]))).toContain(
        '"Forbidden"',
      ),
    );
    expect((await get("/api/v1/namespaces/default/configmaps/limited")).code).toBe(404);
    const described = await cli(["describe", "work", "default", "--cluster", "limited"]);
    expect(described.stdout).toMatch(/chart's value `namespaces`/);
  });

  test("the guide's example works in a namespace that a limited agent may use, and leaves the Namespace be", async () => {
    await succeed(
      cluster.kubectl([
        "--namespace",
        "shop",
        "delete",
        "deployment/web",
        "service/web",
        "configmap/web-pages",
      ]),
    );
    const before = await get("/api/v1/namespaces/shop");
    const web = ["web", "--cluster", "limited", "--wait"];
    const diff = await cli([
      "diff",
      "-f",
      join(packageRoot, "examples", "web"),
      "--name",
      "web",
      "--cluster",
      "limited",
    ]);
    expect(diff.code, diff.stdout + diff.stderr).toBe(1);
    await succeed(cli(["apply", "-f", join(packageRoot, "examples", "web"), "--name", ...web]));
    expect((await get("/apis/apps/v1/namespaces/shop/deployments/web")).kind).toBe("Deployment");
    await succeed(cli(["delete", "work", ...web]));
    expect(await get("/api/v1/namespaces/shop")).toEqual(before);
    await succeed(applyConfigMap("limited", "team-a", "-n", "team-a", "--create-namespace", "--wait"));
  });

  test("a limited agent can neither change its Namespaces nor grant itself that right", async () => {
    const asAgent = (...args: string[]) =>
      cluster.kubectl([
        "--as",
        "system:serviceaccount:limited:spokework-agent",
        "--namespace",
        "team-a",
        ...args,
      ]);
    for (const args of [
      ["label", "--overwrite", "namespace", "team-a", "pod-security.kubernetes.io/enforce=privileged"],
      ["delete", "namespace", "team-a", "--dry-run=server"],
      ["create", "role", "relabel", "--verb=patch", "--resource=namespaces"],
      ["create", "rolebinding", "all", "--clusterrole=cluster-admin", "--serviceaccount=team-a:default"],
    ])
      expect((await asAgent(...args)).stderr, args.join(" ")).toContain("forbidden");
    await succeed(asAgent("create", "role", "reader", "--verb=get", "--resource=pods,pods/log,ingresses"));
    await succeed(
      asAgent("create", "rolebinding", "editor", "--clusterrole=edit", "--serviceaccount=team-a:default"),
    );
    await succeed(asAgent("get", "namespace", "limited"));
    await succeed(asAgent("auth", "whoami"));
  });

  test("an upgrade from 0.1.0 and a reinstall keep the limits that their values leave out", async () => {
    const release = (verb: string, ...args: string[]) =>
      helm(verb, "spokework-agent", ...args, "--namespace", "forgetful");
    const trustedKeys = readFileSync(file("team.pub"), "utf8");
    async function expectLimited(): Promise<void> {
      const { spec } = await get("/apis/apps/v1/namespaces/forgetful/daemonsets/spokework-agent");
      expect(spec.template.spec.containers[0].args).toEqual(
        expect.arrayContaining([
          "--namespaces=team-b",
          "--cluster-labels=tier=edge",
          expect.stringContaining("--trusted-keys"),
        ]),
      );
      const keys = await get("/api/v1/namespaces/forgetful/configmaps/spokework-agent-trusted-keys");
      expect(keys.data["keys.pem"]).toBe(trustedKeys);
      const binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/spokework-agent:forgetful";
      expect((await get(binding)).code).toBe(404);
    }
    const limits = { namespaces: ["team-b"], trustedKeys, clusterLabels: { tier: "edge" } };
    await succeed(release("install", chart("agent", await chartsOfFirstRelease(site.dir)), ...set(limits)));
    await succeed(release("upgrade", chart("agent"), "--set", "logLevel=debug"));
    await expectLimited();
    await succeed(release("uninstall"));
    await succeed(release("install", chart("agent")));
    await expectLimited();

    // As after an uninstall of 0.1.0, which leaves an identity and no record of the limits.
    await succeed(release("uninstall"));
    await cluster.request("DELETE", "/api/v1/namespaces/forgetful/configmaps/spokework-agent-limits");
    await cluster.request("POST", "/api/v1/namespaces/forgetful/secrets", {
      metadata: { name: "spokework-identity" },
    });
    expect(await release("install", chart("agent"))).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/choose namespaces .* and trustedKeys/),
    });
  });

  test("a hub's release of 0.1.0 upgrades with the values that it had, and then syncs each write", async () => {
    const release = ["spokework-hub", "--namespace", "forgetful"];
    await succeed(helm("install", ...release, chart("hub", await chartsOfFirstRelease(site.dir))));
    await succeed(helm("upgrade", ...release, chart("hub"), "--reuse-values"));
    const { data } = await get("/api/v1/namespaces/forgetful/configmaps/spokework-nats");
    expect(data["nats.conf"]).toContain('sync_interval: "always"');
  });

  test("a hub starts on an existing NATS", async () => {
    const { urls } = await startNats(site, file("keys"));
    const existing = { urls, replicas: 1, caSecret: "spokework-hub-keys" };
    await installHub("other-hub", { nats: { bundled: { enabled: false }, existing } });
    expect((await get("/apis/apps/v1/namespaces/other-hub/statefulsets")).items).toEqual([]);
    await kubelet.run(await kubelet.admit("other-hub", "deployments/spokework-hub", "other-hub"));
  });

  test("the level is in force: a pod without the charts' security settings is refused", async () => {
    const pod = { metadata: { name: "lax" }, spec: { containers: [{ name: "lax", image: "lax" }] } };
    const { body } = await cluster.request("POST", "/api/v1/namespaces/hub/pods", pod);
    expect(body.message).toContain("violates PodSecurity");
  });
});

const open = { namespaces: [], trustedKeys: "" };

async function render(name: string, values: object, ...flags: string[]): Promise<any[]> {
  const all = { ...(name === "agent" && open), ...values };
  const text = await succeed(helm("template", chart(name), ...set(all), ...flags));
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

async function podSpecs(values: object, ...flags: string[]): Promise<Record<string, any>> {
  const objects = [...(await render("hub", values, ...flags)), ...(await render("agent", values, ...flags))];
  const specs = objects.flatMap(({ spec }) => spec?.template?.spec ?? []);
  return Object.fromEntries(specs.map((spec) => [spec.containers[0].name, spec]));
}

test.each([
  ["1.5Gi", 1288490188],
  ["500M", 400000000],
  ["2Ti", 1759218604441],
])("NATS may store four fifths of a volume of %s", async (storage, bytes) => {
  const objects = await render("hub", { "nats.bundled.storage": storage });
  expect(objects.find(({ kind }) => kind === "ConfigMap").data["nats.conf"]).toContain(
    `max_file_store: ${bytes}\n`,
  );
});

test("only NATS has a fixed user, and on OpenShift no pod has", async () => {
  const fixed = (specs: object) =>
    Object.entries(specs).flatMap(([name, spec]) =>
      /runAsUser|runAsGroup|fsGroup/.test(JSON.stringify(spec)) ? name : [],
    );
  expect(fixed(await podSpecs({}))).toEqual(["nats"]);
  expect(fixed(await podSpecs({}, "--api-versions", "security.openshift.io/v1"))).toEqual([]);
});

test("every probe has the chosen timeout, and Node.js the chosen options", async () => {
  const specs = await podSpecs({ probeTimeoutSeconds: 17, nodeOptions: "--max-old-space-size=900" });
  const timeouts = Object.values(specs).flatMap(({ containers: [each] }) =>
    [each.startupProbe, each.livenessProbe, each.readinessProbe].map((probe) => probe.timeoutSeconds),
  );
  expect(timeouts).toEqual(Array(9).fill(17));
  for (const { containers } of [specs.hub, specs.agent])
    expect(containers[0].env).toContainEqual({ name: "NODE_OPTIONS", value: "--max-old-space-size=900" });
});

test("the agent takes more variables, and another CA", async () => {
  const extraEnv = [{ name: "HTTPS_PROXY", valueFrom: { secretKeyRef: { name: "proxy", key: "url" } } }];
  const objects = await render("agent", { extraEnv, extraCa: cluster.ca });
  const { containers, volumes } = objects.find(({ kind }) => kind === "DaemonSet").spec.template.spec;
  const [{ env, volumeMounts }] = containers;
  expect(env).toContainEqual(extraEnv[0]);
  const path = env.find(({ name }: any) => name === "NODE_EXTRA_CA_CERTS").value;
  const mount = volumeMounts.find(({ mountPath }: any) => mountPath === dirname(path));
  const { configMap } = volumes.find(({ name }: any) => name === mount.name);
  expect(objects.find(({ metadata }) => metadata.name === configMap.name).data[basename(path)]).toBe(
    cluster.ca,
  );
});

test("the follower's pod has each of its Secrets, and neither the hub's keys nor a token", async () => {
  const names = ["git", "ssh", "registry", "repository", "sopsAge", "signingKey", "webhook"];
  const secrets = Object.fromEntries(names.map((name) => [`${name}Secret`, name.toLowerCase()]));
  const objects = await render("hub", { follower: { ...following, ...secrets } });
  const [policy, service, deployment] = ["NetworkPolicy", "Service", "Deployment"].map((wanted) =>
    objects.find(({ kind, metadata }) => kind === wanted && metadata.name === "spokework-follower"),
  );
  const { automountServiceAccountToken, containers, volumes } = deployment.spec.template.spec;
  expect(automountServiceAccountToken).toBe(false);
  expect(JSON.stringify(deployment)).not.toContain("spokework-hub-keys");
  const [{ args, volumeMounts }] = containers;
  const mounted = volumeMounts.flatMap(({ name, mountPath }: any) => {
    const { secret } = volumes.find((volume: any) => volume.name === name);
    return secret?.items.map(({ path }: any) => `${mountPath}/${path}`) ?? [];
  });
  const flags: string[][] = args.slice(1).map((arg: string) => arg.split("="));
  expect(flags.flatMap(([, value]) => (value!.startsWith("/") ? value : []))).toEqual(mounted);
  expect(mounted).toHaveLength(9);
  const help = await succeed(spokework(["follow", "--help"]));
  expect(flags.filter(([flag]) => !help.includes(`${flag} <`))).toEqual([]);
  expect(service.spec.ports).toMatchObject([{ targetPort: "webhook" }]);
  expect(policy.spec.ingress.map(({ ports, from }: any) => [ports[0].port, Boolean(from)])).toEqual([
    [8081, false],
    [8080, true],
  ]);
});

test("the hub's NetworkPolicy lets notifications out, unless its own rules say where to", async () => {
  const policyWith = async (values: Record<string, unknown>) =>
    (await render("hub", values)).find(
      ({ kind, metadata }: any) => kind === "NetworkPolicy" && metadata.name === "spokework-hub",
    ).spec;
  expect((await policyWith({})).policyTypes).toEqual(["Ingress"]);
  const https = { ports: [{ port: 443, protocol: "TCP" }] };
  expect((await policyWith({ egress: [https] })).egress).toContainEqual(https);
});

test("a change of issuers restarts the hub, which takes a proxy and egress rules to reach them", async () => {
  const extraEnv = [{ name: "HTTPS_PROXY", value: "http://proxy.example.com:3128" }];
  const egress = [{ ports: [{ port: 3128 }] }];
  async function hubWith(name: string, values: object = {}) {
    const login = { issuers: [{ name, url: "https://login.example.com" }] };
    const objects = (await render("hub", { login, ...values })).filter(
      ({ metadata }) => metadata.name === "spokework-hub",
    );
    return Object.fromEntries(objects.map(({ kind, spec }) => [kind, spec]));
  }
  const [open, limited] = [await hubWith("a"), await hubWith("b", { extraEnv, egress })];
  expect(open.Deployment.template.metadata).not.toEqual(limited.Deployment.template.metadata);
  expect(limited.Deployment.template.spec.containers[0].env).toEqual(extraEnv);
  expect(open.NetworkPolicy.policyTypes).toEqual(["Ingress"]);
  expect(limited.NetworkPolicy.policyTypes).toEqual(["Ingress", "Egress"]);
  expect(limited.NetworkPolicy.egress.map(({ ports }: any) => ports[0].port)).toEqual([53, 4222, 3128]);
});

test("NetworkPolicies open only gRPC and NATS's client port to everyone", async () => {
  const ports: Record<string, string[]> = {};
  for (const { kind, metadata, spec } of [...(await render("hub", {})), ...(await render("agent", {}))]) {
    if (kind !== "NetworkPolicy") continue;
    ports[metadata.name] = spec.ingress.map(({ ports: [{ port }], from: [peer] = [] }: any) => {
      const labels = (peer?.podSelector ?? peer?.namespaceSelector)?.matchLabels ?? {};
      return `${port} ${labels["app.kubernetes.io/component"] ?? labels["kubernetes.io/metadata.name"] ?? "everyone"}`;
    });
  }
  expect(ports).toEqual({
    "spokework-hub": ["8443 everyone", "8080 monitoring"],
    "spokework-nats": ["4222 everyone", "6222 nats"],
    "spokework-agent": ["8080 monitoring"],
  });
});

test.each([
  ["hub", { replica: 3 }, "replica"],
  ["hub", { host: "hub.example.com:8443" }, "host"],
  ["hub", { "nats.bundled.enabled": false }, "nats.existing.urls"],
  ["hub", { "nats.existing.urls": ["tls://nats:4222"] }, "nats.bundled.enabled"],
  ["hub", { "follower.enabled": true }, "follower.repo"],
  ["hub", { follower: { ...following, repo: "https://ci:pw@git.example.com/a" } }, "follower.gitSecret"],
  ["hub", { follower: { ...following, configSecret: "spokework-hub-keys" } }, "the hub's keys"],
  ["agent", { namespaces: [""] }, "namespaces"],
  ["agent", { namespace: ["team-a"] }, "namespace"],
  ["agent", { ...open, token: "a", tokenSecret: "b" }, "not both"],
  ["agent", { trustedKeys: "" }, "choose namespaces"],
  ["agent", { namespaces: [] }, "choose trustedKeys"],
  ["agent", { namespaces: [], trustedKeys: "a key" }, "choose clusterLabels"],
  ["agent", { ...open, extraCa: "ca.crt" }, "extraCa"],
  ["agent", { ...open, workSet: {} }, "clusterSelector"],
  ["agent", { ...open, token: "a", workSet: { clusterSelector: {} } }, "token"],
])("the %s chart refuses %j, naming the value", async (name, values, named) => {
  const result = await helm("template", chart(name), ...set(values));
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(named) });
});

test.each(["hub", "agent"])("the %s chart has the package's version", (name) => {
  expect(parse(readFileSync(join(chart(name), "Chart.yaml"), "utf8"))).toMatchObject({
    version,
    appVersion: version,
  });
});
