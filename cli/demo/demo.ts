import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SpokeworkError } from "../../shared/base/errors.js";
import { startEnvironment } from "../local/environment.js";
import { openSite } from "../local/site.js";
import { print, printNote, printWarning } from "../output/print.js";
import { openTerminal } from "./terminal.js";
import { chapters } from "./tour.js";

/** Runs the tour on two throwaway clusters. Only a failure leaves its folder, for the logs. */
export async function runDemo(signal: AbortSignal): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), "spokework-demo-"));
  const site = await openSite(dir, { progress: printNote, notify: printWarning, signal });
  try {
    print("Starting NATS, a hub, and two real Kubernetes control planes with their agents.");
    const kubectl = await site.program("kubectl");
    // If Helm must be installed, that happens now and not in the middle of the tour.
    await site.program("helm");
    const clusters = ["edge-1", "edge-2"];
    const environment = await startEnvironment(site, { clusters, pods: true, disposable: true });
    const terminal = openTerminal(site, environment, kubectl);
    for (const chapter of chapters) await chapter(terminal, environment.client);
  } catch (error) {
    if (!signal.aborted) {
      printNote(`The demo's files are kept in ${dir}.`);
      throw error;
    }
  } finally {
    await site.close();
  }
  await rm(dir, { recursive: true, force: true });
  if (signal.aborted) throw new SpokeworkError("Cancelled", "the demo was interrupted");
  print("\nEverything is stopped and removed. `spokework dev` starts the same for you to use.");
}
