import { type Installation, type RunningCommand, startCommand } from "./running-command.js";

export interface RunningDev extends RunningCommand {
  /** Rejects if `dev` ends first. */
  ready: Promise<void>;
}

/** Runs `spokework dev` as a user would. */
export function startDev(args: string[], env?: NodeJS.ProcessEnv, installation?: Installation): RunningDev {
  const dev = startCommand(["dev", ...args], env, installation);
  const ready = dev.prints(/ready/).then(() => undefined);
  ready.catch(() => undefined);
  return { ...dev, ready };
}
