import { openBrowser } from "../../login/open-browser.js";
import type { Commands } from "../../output/command-lines.js";
import { print, printNote } from "../../output/print.js";
import { createViewService } from "../screens/view-service.js";
import { onLinkRequest } from "./link-requests.js";
import { startViewServer } from "./server.js";

export interface ViewFlags {
  port?: number;
  open: boolean;
}

/** Serves the view of the config's hub, and prints its links, for as long as `during` runs. */
export async function serveView(
  { config, commands, port = 0, open }: ViewFlags & { config: string | undefined; commands: Commands },
  during: () => Promise<void>,
): Promise<void> {
  const service = createViewService({ config, commands });
  try {
    const server = await startViewServer(port, service.methods);
    const stopListening = onLinkRequest(() => print(server.newLink().href));
    try {
      const link = server.newLink();
      printNote("The view is at this link, which works once. Enter prints a new one, and Ctrl-C stops.");
      print(link.href);
      if (open) openBrowser(link);
      await during();
    } finally {
      stopListening();
      await server.stop();
    }
  } finally {
    service.close();
  }
}
