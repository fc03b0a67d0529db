import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { badInput, messageOf, SpokeworkError } from "../shared/base/errors.js";
import { createLogger } from "../shared/process/log.js";
import { startOpsServer } from "../shared/process/ops-server.js";
import { returnUnusedMemory } from "../shared/process/v8-flags.js";
import { version } from "../shared/process/version.js";
import { createLease } from "./election/lease.js";
import { kubeconfigAccess, serviceAccountAccess } from "./kube/access.js";
import { createKubeClient } from "./kube/client.js";
import { createHubCheck } from "./runtime/hub-check.js";
import { createAgentMetrics, type LeaderStats } from "./runtime/metrics.js";
import type { AgentOptions } from "./runtime/options.js";

async function readToken({ token, tokenFile }: AgentOptions): Promise<string | undefined> {
  if (token && tokenFile) throw badInput("give --token or --token-file, not both");
  if (!tokenFile) return token;
  const text = await readFile(tokenFile, "utf8").catch((error: NodeJS.ErrnoException) => {
    // An agent that has joined needs no token, so its Secret may be gone.
    if (error.code === "ENOENT") return "";
    throw badInput(`--token-file: ${messageOf(error)}`);
  });
  return text.trim() || undefined;
}

/** Stands by until it holds the Lease, and then leads until the signal aborts. */
export async function runAgent(options: AgentOptions, signal: AbortSignal): Promise<void> {
  if (options.context && !options.kubeconfig) throw badInput("--context needs --kubeconfig");
  returnUnusedMemory();
  const log = createLogger("agent", options.logLevel);
  const token = await readToken(options);
  const trustedKeys = options.trustedKeys
    ? await (await import("./model/trust.js")).readTrustedKeys(options.trustedKeys)
    : [];
  const metrics = createAgentMetrics();
  const access = options.kubeconfig
    ? kubeconfigAccess(options.kubeconfig, options.context)
    : serviceAccountAccess(options.serviceAccountDir, process.env);
  const client = await createKubeClient(access, `spokework-agent/${version}`, metrics.kubeAnswer);
  const id = options.id ?? `${hostname()}-${randomBytes(4).toString("hex")}`;
  const lease = createLease(client, options.namespace, id, log);
  let leaderStats: (() => LeaderStats) | undefined;
  const hubCheck = createHubCheck(client, { ...options, token }, log);
  const ready = (): boolean =>
    lease.fault() === "" && (leaderStats?.().hubConnected ?? hubCheck.state() === "reached");
  const ops = options.httpListen
    ? await startOpsServer(options.httpListen, { ready, metrics: () => metrics.text(leaderStats?.()) })
    : undefined;
  const deposed = new AbortController();
  try {
    log.info({ id, version }, "standing by");
    await lease.acquire(signal, hubCheck).finally(hubCheck.stop);
    if (signal.aborted) return;
    log.info({ id }, "leading");
    const held = new AbortController();
    void lease.hold(held.signal).then(() => deposed.abort());
    // Loaded only now, so that a standby stays small.
    const { lead } = await import("./runtime/leader.js");
    const exposeStats = (read: () => LeaderStats): void => {
      leaderStats = read;
    };
    await lead(
      { options, id, token, trustedKeys, client, lease, log, exposeStats },
      AbortSignal.any([signal, deposed.signal]),
    ).finally(() => held.abort());
    // A former leader's caches and plans are out of date, and a restart is the surest way to drop them.
    if (!signal.aborted)
      throw new SpokeworkError(
        "Aborted",
        "another process has led this cluster; stopping, to start again as a standby",
      );
  } finally {
    await lease.release();
    await ops?.stop();
    client.close();
  }
}
