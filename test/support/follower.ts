import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { eventually } from "./eventually.js";

export interface RunningFollower {
  /** The URL of /healthz, /readyz and /metrics. */
  http: string;
  pid: number;
  log(): string;
  /** Sends a push webhook. */
  wake(): Promise<void>;
  /** How many polls have ended. */
  polls(): Promise<number>;
  /** Returns once a poll that began after the call has ended. */
  poll(): Promise<void>;
  /** Sends SIGTERM, and gives the exit status. */
  stop(): Promise<number | null>;
}

/** Runs `spokework follow` with a webhook, until its first poll has ended. Its temporary files go into `dir`. */
export async function startFollower(
  dir: string,
  args: string[],
  env: NodeJS.ProcessEnv,
): Promise<RunningFollower> {
  const [secretFile, TMPDIR] = [join(dir, "webhook-secret"), join(dir, "tmp")];
  mkdirSync(TMPDIR, { recursive: true });
  writeFileSync(secretFile, "shared\n");
  const listening = ["--http-listen=127.0.0.1:0", "--webhook-listen=127.0.0.1:0"];
  const child = guardedSpawn(
    process.execPath,
    [cliPath, "follow", ...args, ...listening, `--webhook-secret-file=${secretFile}`],
    { env: childEnv({ TMPDIR, ...env }), stdio: ["ignore", "ignore", "pipe"] },
  );
  const exited = once(child, "exit");
  let log = "";
  const addresses = await new Promise<{ http: string; webhook: string }>((resolve, reject) => {
    child.stderr!.on("data", (chunk) => {
      log += chunk;
      const line = /^.*"following"}$/m.exec(log)?.[0];
      if (line) resolve(JSON.parse(line));
    });
    child.once("close", () => reject(new Error(`the follower ended: ${log}`)));
  });
  const self: RunningFollower = {
    http: `http://${addresses.http}`,
    pid: child.pid!,
    log: () => log,
    async wake() {
      const push = { method: "POST", headers: { "x-gitlab-token": "shared" } };
      const { status } = await fetch(`http://${addresses.webhook}`, push);
      if (status !== 202) throw new Error(`the webhook was answered with ${status}`);
    },
    async polls() {
      const text = await (await fetch(`${self.http}/metrics`)).text();
      const counts = [...text.matchAll(/^spokework_follower_runs_total\S* (\d+)/gm)];
      return counts.reduce((sum, [, count]) => sum + Number(count), 0);
    },
    async poll() {
      // The first poll to end may have begun before the call.
      for (const _poll of [1, 2]) {
        const before = await self.polls();
        await self.wake();
        await eventually(async () => (await self.polls()) > before);
      }
    },
    async stop() {
      child.kill("SIGTERM");
      return (await exited)[0];
    },
  };
  await eventually(async () => (await fetch(`${self.http}/readyz`)).ok, 600_000);
  return self;
}
