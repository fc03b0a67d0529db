import { once } from "node:events";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { childEnv, cliPath } from "../../cli/local/self.js";

export interface RunningCommand {
  pid: number;
  stdout(): string;
  stderr(): string;
  /** The first match in what it prints from now on. Rejects if it ends first. */
  prints(pattern: RegExp): Promise<string>;
  pressEnter(): void;
  /** Gives the exit status, or the signal that ended it. */
  stop(signal?: NodeJS.Signals): Promise<number | string>;
}

/** The programs `node` and `spokework`. */
export type Installation = [node: string, main: string];

/** Starts a `spokework` command that runs until it is stopped. */
export function startCommand(
  args: string[],
  env: NodeJS.ProcessEnv = {},
  [node, main]: Installation = [process.execPath, cliPath],
): RunningCommand {
  const child = guardedSpawn(node, [main, ...args], { env: childEnv(env) });
  const ended = once(child, "close").then(([code, signal]) => code ?? signal);
  let [stdout, stderr] = ["", ""];
  child.stdout!.on("data", (chunk) => {
    stdout += chunk;
  });
  child.stderr!.on("data", (chunk) => {
    stderr += chunk;
  });
  return {
    pid: child.pid!,
    stdout: () => stdout,
    stderr: () => stderr,
    prints: (pattern) =>
      new Promise((resolve, reject) => {
        const from = stdout.length;
        function look(): void {
          const found = pattern.exec(stdout.slice(from));
          if (!found) return;
          child.stdout!.off("data", look);
          resolve(found[0]);
        }
        child.stdout!.on("data", look);
        void ended.then((status) => reject(new Error(`${args[0]} ended with ${status}: ${stderr}`)));
      }),
    pressEnter: () => void child.stdin!.write("\n"),
    stop(signal = "SIGINT") {
      child.kill(signal);
      return ended;
    },
  };
}
