import { once } from "node:events";
import type { Command } from "commander";
import { retrying } from "../../../client/calls/retry.js";
import { commandsFor } from "../../output/command-lines.js";
import { withClient } from "../../runtime/connect.js";
import { shutdownSignal } from "../../runtime/signals.js";
import { serveView, type ViewFlags } from "./serve-view.js";

/** Serves the view until a signal comes. A bad config, hub or credential fails here, before there is a link. */
export async function runUi(flags: ViewFlags, command: Command): Promise<void> {
  // Every role and every team may list clusters.
  await withClient(command, ({ api }) => retrying(() => api.clusters.listClusters({ pageSize: 1 })));
  const { config } = command.optsWithGlobals<{ config?: string }>();
  const stopped = once(shutdownSignal(), "abort");
  await serveView({ ...flags, config, commands: commandsFor(command) }, async () => void (await stopped));
}
