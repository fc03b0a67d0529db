import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { startEnvironment } from "../local/environment.js";
import { openSite, type Site } from "../local/site.js";
import { commandsWith } from "../output/command-lines.js";
import { print, printNote, printWarning } from "../output/print.js";
import { shellCommand } from "../output/shell.js";
import { serveView, type ViewFlags } from "../ui/server/serve-view.js";
import { demoClusters, keepReleasing, seedFleet } from "./fleet.js";
import { openTerminal } from "./terminal.js";
import { chapters } from "./tour.js";

const farewell = "\nEverything is stopped and removed. `spokework dev` starts the same for you to use.";

/** Runs in a new folder until `use` ends or the signal aborts. Only a failure leaves the folder, for the logs. */
async function withThrowawaySite(signal: AbortSignal, use: (site: Site) => Promise<void>): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), "spokework-demo-"));
  const site = await openSite(dir, { progress: printNote, notify: printWarning, signal });
  try {
    await use(site);
  } catch (error) {
    if (!signal.aborted) {
      printNote(`The demo's files are kept in ${dir}.`);
      throw error;
    }
  } finally {
    await site.close();
  }
  await rm(dir, { recursive: true, force: true });
}

/** Runs the tour on two throwaway clusters. */
export async function runDemo(signal: AbortSignal): Promise<void> {
  await withThrowawaySite(signal, async (site) => {
    print("Starting NATS, a hub, and two real Kubernetes control planes with their agents.");
    const kubectl = await site.program("kubectl");
    // If Helm must be installed, that happens now and not in the middle of the tour.
    await site.program("helm");
    const clusters = ["edge-1", "edge-2"];
    const environment = await startEnvironment(site, { clusters, pods: true, disposable: true });
    const terminal = openTerminal(site, environment, kubectl);
    for (const chapter of chapters) await chapter(terminal, environment.client);
  });
  if (signal.aborted) throw new SpokeworkError("Cancelled", "the demo was interrupted");
  print(farewell);
}

/** Serves the view of a throwaway fleet until the signal aborts. */
export async function runViewDemo(flags: ViewFlags, signal: AbortSignal): Promise<void> {
  await withThrowawaySite(signal, async (site) => {
    print(
      `Starting NATS, a hub, and ${demoClusters.length} real Kubernetes control planes with their agents.`,
    );
    await site.program("kubectl");
    const environment = await startEnvironment(site, {
      clusters: demoClusters,
      pods: true,
      disposable: true,
      // The offline cluster's works say so after this long, and not after the usual minute.
      hubEnv: { SPOKEWORK_OUT_OF_TOUCH_AFTER: "20s" },
    });
    const { config, client } = environment;
    await serveView({ ...flags, config, commands: commandsWith(config) }, async () => {
      print("Delivering a shop's works, and breaking some of them. The view shows it as it happens.");
      await seedFleet({ ...environment, site });
      print(`The fleet is ready. For the CLI: export SPOKEWORK_CONFIG=${shellCommand(config)}`);
      await keepReleasing(client, signal, (error) => printWarning(messageOf(error)));
    });
  });
  print(farewell);
}
