import { once } from "node:events";
import { delimiter, join } from "node:path";
import { SpokeworkError } from "../../shared/base/errors.js";
import { packageRoot } from "../../shared/process/version.js";
import type { Environment } from "../local/environment.js";
import { guardedSpawn } from "../local/guarded-spawn.js";
import { childEnv, cliPath } from "../local/self.js";
import type { Site } from "../local/site.js";
import { color } from "../output/color.js";
import { print } from "../output/print.js";
import { waitUntil } from "./wait-until.js";

/** Where the demo types its commands. */
export interface Terminal {
  heading(text: string): void;
  say(text: string): void;
  /** Shows a `spokework` or `kubectl` command, runs it, and fails on any other exit status. */
  type(line: string, expectedStatus?: number): Promise<void>;
  until(what: string, check: () => Promise<boolean>): Promise<void>;
}

export function openTerminal(site: Site, environment: Environment, kubectl: string): Terminal {
  const env = childEnv({
    SPOKEWORK_CONFIG: environment.config,
    KUBECONFIG: [...environment.planes.values()].map(({ kubeconfig }) => kubeconfig).join(delimiter),
    KUBECACHEDIR: join(site.dir, "kubectl-cache"),
  });
  let chapter = 0;
  return {
    heading: (text) => print(`\n${color.bold(color.cyan(`== ${++chapter}. ${text}`))}`),
    say: (text) => print(`\n${color.dim(`# ${text}`)}`),
    async type(line, expectedStatus = 0) {
      print(color.bold(`$ ${line}`));
      const [program, ...words] = line.split(" ");
      const [command, args] =
        program === "kubectl" ? [kubectl, words] : [process.execPath, [cliPath, ...words]];
      const child = guardedSpawn(command, args, {
        cwd: packageRoot,
        env,
        signal: site.signal,
        stdio: ["ignore", 1, 1],
      });
      const [status] = await once(child, "exit");
      if (status !== expectedStatus) {
        throw new SpokeworkError("Internal", `"${line}" ended with status ${status}, not ${expectedStatus}`);
      }
    },
    until: (what, check) => waitUntil(what, check, site.signal),
  };
}
