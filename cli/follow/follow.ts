import { resolve } from "node:path";
import type { Command } from "commander";
import { hasCode, SpokeworkError } from "../../shared/base/errors.js";
import { createLogger } from "../../shared/process/log.js";
import { type OpsServer, startOpsServer } from "../../shared/process/ops-server.js";
import { version } from "../../shared/process/version.js";
import { readCredential } from "../../source/git/credentials.js";
import { Mirror } from "../../source/git/mirror.js";
import { mebibyte } from "../../source/git/size-limit.js";
import { readSigningKey } from "../flags/signing-key.js";
import { type Commands, commandsFor } from "../output/command-lines.js";
import { withClient } from "../runtime/connect.js";
import { interruptible, shutdownSignal } from "../runtime/signals.js";
import { checkOptions } from "./check-options.js";
import type { Follower } from "./follower.js";
import { createLoop } from "./loop.js";
import { createFollowerMetrics } from "./metrics.js";
import type { FollowOptions } from "./options.js";
import { watchPendingRenders } from "./pending-renders.js";
import { poll } from "./poll.js";
import { createReporter, holdMessage } from "./report.js";
import { startWebhook, type Webhook } from "./webhook.js";

/** Rendering passes these on to `helm pull` and `sops`, and to no program that runs a template. */
function exportProgramSettings(options: FollowOptions): void {
  const files = {
    HELM_REGISTRY_CONFIG: options.registryConfig,
    HELM_REPOSITORY_CONFIG: options.repositoryConfig,
    SOPS_AGE_KEY_FILE: options.sopsAgeKeyFile,
  };
  for (const [name, file] of Object.entries(files)) if (file) process.env[name] = resolve(file);
}

async function pollOnce(follower: Follower, commands: Commands): Promise<void> {
  const result = await poll(follower);
  createReporter(follower.log, commands).result(result);
  if (result.outcome === "held")
    throw new SpokeworkError("FailedPrecondition", holdMessage(result, commands));
}

async function pollUntilStopped(follower: Follower, commands: Commands): Promise<void> {
  const { client, mirror, options, log, signal } = follower;
  const { applyset, httpListen, webhookListen, webhookSecretFile } = options;
  const { wake, start } = createLoop(options.interval, signal);
  const metrics = createFollowerMetrics(applyset);
  const report = createReporter(log, commands);
  // A failing follower stays ready, or its Service would drop the webhook of the commit that fixes it.
  let polled = false;

  async function run(): Promise<{ retry: boolean }> {
    try {
      const result = await poll(follower);
      report.result(result);
      metrics.count(result.outcome);
      await mirror.compact();
      return { retry: false };
    } catch (error) {
      if (!signal.aborted) report.failure(error);
      metrics.count("failed");
      return { retry: hasCode(error, "Unavailable", "DeadlineExceeded", "Aborted") };
    } finally {
      polled = true;
    }
  }

  let ops: OpsServer | undefined;
  let webhook: Webhook | undefined;
  try {
    if (webhookListen && webhookSecretFile)
      webhook = await startWebhook(webhookListen, () => readCredential(webhookSecretFile), wake);
    if (httpListen) ops = await startOpsServer(httpListen, { ready: () => polled, metrics: metrics.text });
    const { ref, path } = options;
    const addresses = { webhook: webhook?.address, http: ops?.address };
    log.info({ version, repo: mirror.uri, ref, path, applyset, ...addresses }, "following");
    await Promise.all([start(run), watchPendingRenders(client, applyset, { wake, log, signal })]);
  } finally {
    webhook?.stop();
    await ops?.stop();
  }
}

export async function follow(options: FollowOptions, command: Command): Promise<void> {
  await checkOptions(options);
  await readSigningKey(options.sign);
  exportProgramSettings(options);
  const { repo: remote, ref, gitUsername, gitPasswordFile, sshKey, knownHosts } = options;
  const credentials = {
    username: gitUsername,
    passwordFile: gitPasswordFile,
    sshKeyFile: sshKey,
    knownHostsFile: knownHosts,
  };
  const log = createLogger("follower", options.logLevel);
  if (remote.protocol === "http") log.warn("the repository is fetched without TLS");

  const run = (signal: AbortSignal): Promise<void> =>
    withClient(command, async (client) => {
      const mirror = new Mirror({ remote, ref, credentials, maxBytes: options.maxSize * mebibyte, signal });
      const follower = { client, mirror, options, log, signal };
      await (options.once ? pollOnce : pollUntilStopped)(follower, commandsFor(command)).finally(() =>
        mirror.close(),
      );
    });
  await (options.once ? interruptible(run, () => "the next run does the rest") : run(shutdownSignal()));
}
