import { spawn } from "node:child_process";
import { badInput } from "../../../shared/base/errors.js";
import { inputLimits } from "../../manifest/input-limits.js";

export interface Invocation {
  /** What messages call the program. */
  name: string;
  command: string;
  args: readonly string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  deadlineMs: number;
  /** The default is 96 MiB. */
  outputLimit?: { bytes: number; message: string };
  signal: AbortSignal;
}

export interface Output {
  succeeded: boolean;
  stdout: Buffer;
  stderr: string;
}

const stderrKept = 64 * 1024;

/** Runs a program to its end. At the deadline, the size limit or the signal, it is killed with all that it started. */
export function runProgram({
  name,
  command,
  args,
  cwd,
  env,
  deadlineMs,
  outputLimit = {
    bytes: inputLimits.textBytes,
    message: `${name}'s output is too large: the limit is 96 MiB`,
  },
  signal,
}: Invocation): Promise<Output> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const chunks: Buffer[] = [];
    let size = 0;
    let stderr = "";
    let failure: unknown;

    function stop(reason: unknown): void {
      failure ??= reason;
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has ended meanwhile.
      }
    }
    const abort = (): void => stop(signal.reason);
    const timer = setTimeout(
      () => stop(badInput(`${name} did not finish within the deadline of ${deadlineMs / 1000} s`)),
      deadlineMs,
    );
    signal.addEventListener("abort", abort);

    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > outputLimit.bytes) stop(badInput(outputLimit.message));
      else chunks.push(chunk);
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      if (stderr.length < stderrKept) stderr += chunk;
    });
    child.on("error", (error: NodeJS.ErrnoException) =>
      stop(
        badInput(`${name} cannot be run: ${error.code === "ENOENT" ? "it is not on PATH" : error.message}`),
      ),
    );
    child.on("close", (code, killedBy) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      if (failure) reject(failure);
      else {
        const ending = killedBy ? `${name} was ended by ${killedBy}` : "";
        resolve({ succeeded: code === 0, stdout: Buffer.concat(chunks), stderr: stderr || ending });
      }
    });
  });
}
