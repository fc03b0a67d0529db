import { X509Certificate } from "node:crypto";
import { join } from "node:path";
import { expect } from "vitest";
import { startAgent } from "../../cli/local/agent.js";
import { agentUser, startControlPlane } from "../../cli/local/control-plane.js";
import { startHub } from "../../cli/local/hub.js";
import { startNats } from "../../cli/local/nats.js";
import { loopback } from "../../cli/local/ports.js";
import { run } from "../../cli/local/run.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { type Site, setUp } from "../../cli/local/site.js";
import { loadConfig } from "../../client/calls/config.js";
import { createClient } from "../../client/index.js";
import { testCluster } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { pathOf } from "../support/scenario.js";
import { scratchSite } from "../support/scratch.js";
import { releasedCli } from "./release.js";

const dayMs = 24 * 3600_000;

export type Version = "0.1.0" | "today";
export type Installation = Awaited<ReturnType<typeof install>>;

/** A hub of the given version, and cluster `a` with an agent of 0.1.0. With `signed`, the agent trusts one key. */
export async function install(hubVersion: Version, { signed = false } = {}) {
  const programs = { "0.1.0": await releasedCli(), today: cliPath };
  return setUp(await scratchSite(), async (site) => {
    const [keysDir, config] = [join(site.dir, "keys"), join(site.dir, "config.yaml")];
    const address = `${loopback}:${await site.port("hub")}`;

    /** Runs that version's command line, which must end with `code`. A list of manifests is its stdin. */
    async function cli(version: Version, args: string[], stdin?: object[], code = 0): Promise<string> {
      const result = await run(process.execPath, [programs[version], ...args], {
        cwd: site.dir,
        env: childEnv({ SPOKEWORK_CONFIG: config, FORCE_COLOR: undefined }),
        stdin: stdin?.map((each) => JSON.stringify(each)).join("\n---\n"),
      });
      expect(result.code, `${version}: ${args.join(" ")}\n${result.stdout}${result.stderr}`).toBe(code);
      return result.stdout;
    }

    const running = (version: Version): Site => ({
      ...site,
      start: (spec) =>
        site.start({ ...spec, args: spec.args.map((arg) => (arg === cliPath ? programs[version] : arg)) }),
    });

    async function startHubSide() {
      await cli(hubVersion, [
        "hub",
        "init",
        "--keys",
        keysDir,
        "--advertise",
        address,
        "--admin-config",
        config,
      ]);
      const nats = await startNats(site, keysDir);
      const hub = { keysDir, nats };
      await startHub(running(hubVersion), "hub", { ...hub, env: { SPOKEWORK_CERTIFICATE_LIFETIME: "10s" } });
      return hub;
    }

    const [hub, plane] = await Promise.all([
      startHubSide(),
      startControlPlane(site, "a", { audit: true, disposable: true, controllerManager: true }),
      signed && cli("0.1.0", ["keygen", "release"]),
    ]);
    const client = await createClient(await loadConfig(config));
    site.signal.addEventListener("abort", () => client.close());
    const env = signed ? { SPOKEWORK_TRUSTED_KEYS: join(site.dir, "release.pub") } : {};
    const agent = { cluster: "a", target: plane, hub: address, client, env };
    await startAgent(running("0.1.0"), agent);
    const cluster = testCluster(plane);

    return {
      cli,
      client,
      cluster,
      sign: signed ? ["--sign", "release.key"] : [],
      site,
      stop: site.close,
      /** Starts today's hub in place of the first, whose short certificates the agent must then renew with it. */
      async replaceHub() {
        await site.server("hub").hold();
        await startHub(site, "hub", hub);
        await site.server("agent-a").ready(site.signal);
      },
      async upgradeAgent() {
        await site.server("agent-a").hold();
        await startAgent(site, agent);
      },
      /** Runs the agent of 0.1.0 until it stops by itself. */
      runOldAgent() {
        const args = [
          "agent",
          "--id",
          "agent-a",
          "--hub",
          address,
          "--service-account-dir",
          plane.serviceAccountDir,
        ];
        return run(process.execPath, [programs["0.1.0"], ...args], {
          env: childEnv({ KUBERNETES_SERVICE_HOST: loopback, KUBERNETES_SERVICE_PORT: String(plane.port) }),
          signal: site.signal,
        });
      },
      async live(object: object, namespace = "default") {
        const { status, body } = await cluster.request("GET", pathOf(object, namespace));
        expect([200, 404]).toContain(status);
        return status === 200 ? body : undefined;
      },
      /** The agent's requests that could change something outside its own namespace, as `verb resource/name`. */
      writes: (): string[] =>
        cluster
          .auditEvents()
          .filter(({ user, verb }) => user.username === agentUser && /create|update|patch|delete/.test(verb))
          .filter(({ requestURI }) => !/dryRun|spokework-system|selfsubject/.test(requestURI))
          .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}`),
      /** Returns once the agent has reconciled the work, so that "nothing happened" means something. */
      async reconciled(name: string) {
        const ref = { cluster: "a", name };
        const { syncId } = await client.api.works.syncWork(ref);
        await eventually(async () => (await client.get(ref)).status?.observedSyncId === syncId);
      },
      /** Returns once the agent has stored a certificate from the replaced hub, and is connected with it. */
      async renewed() {
        await eventually(async () => {
          const path = "/api/v1/namespaces/spokework-system/secrets/spokework-identity";
          const { certificate } = JSON.parse(atob((await cluster.request("GET", path)).body.data.identity));
          return Date.parse(new X509Certificate(certificate).validTo) > Date.now() + dayMs;
        });
        await site.server("agent-a").ready(site.signal);
      },
    };
  });
}
