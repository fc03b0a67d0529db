import { fork } from "node:child_process";
import { once } from "node:events";
import type { Commands } from "./simulated-agents-process.js";

/** Simulated clusters: the agent's real link, with mTLS gRPC and a NATS connection each, and no API server. */
export interface SimulatedAgents {
  pid: number;
  /** One command at a time. */
  call<Command extends keyof Commands>(
    command: Command,
    ...args: Parameters<Commands[Command]>
  ): ReturnType<Commands[Command]>;
  stop(): Promise<void>;
}

export function startSimulatedAgents(): SimulatedAgents {
  const child = fork(new URL("./simulated-agents-process.js", import.meta.url), {
    execArgv: ["--max-semi-space-size=64", "--max-old-space-size=8192"],
  });
  const exited = once(child, "exit");

  async function call(command: string, ...args: unknown[]): Promise<unknown> {
    child.send({ command, args });
    const [message] = await Promise.race([once(child, "message"), exited]);
    if (typeof message !== "object" || !message)
      throw new Error(`the simulated clusters ended during ${command}`);
    return message.answer;
  }

  return {
    pid: child.pid!,
    call: call as SimulatedAgents["call"],
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
