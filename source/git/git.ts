import { SpokeworkError } from "../../shared/base/errors.js";
import { programMessage } from "../render/workspace/program-messages.js";
import { type Invocation, type Output, runProgram } from "../render/workspace/run-program.js";

export interface GitOptions extends Pick<Invocation, "outputLimit"> {
  cwd: string;
  /** Configuration for this run alone, which wins over every file. */
  config?: readonly (readonly [key: string, value: string])[];
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

const deadlineMs = 300_000;

/** No repository may run a program, or rewrite its own history. */
const alwaysSet: [string, string][] = [
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  ["core.useReplaceRefs", "false"],
  // A commit can hold a folder that looks like a bare repository, with a configuration of its own.
  ["safe.bareRepository", "explicit"],
];

/** The variables of git's that say how to reach a server. Others name a repository, or trace credentials. */
const keptVariable = /^GIT_(SSL_|SSH|PROXY_|HTTP_|CONFIG_(?!PARAMETERS)|ASKPASS$|EXEC_PATH$)/;

function environment(): NodeJS.ProcessEnv {
  const kept = ([name]: [string, unknown]): boolean =>
    !/^(GIT|SPOKEWORK|SOPS)_/.test(name) || keptVariable.test(name);
  return Object.fromEntries(Object.entries(process.env).filter(kept));
}

/** Runs the `git` program. It never prompts, and its messages are in English, as we match some. */
export function runGit(args: readonly string[], options: GitOptions): Promise<Output> {
  const { cwd, config = [], env, outputLimit, signal = new AbortController().signal } = options;
  return runProgram({
    name: "git",
    command: "git",
    args: [...[...alwaysSet, ...config].flatMap(([key, value]) => ["-c", `${key}=${value}`]), ...args],
    env: { ...environment(), LC_ALL: "C", GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", ...env },
    ...{ cwd, deadlineMs, outputLimit, signal },
  });
}

/** What git said of a failure, on one line. */
export function gitMessage(stderr: string, confidential: readonly string[] = []): string {
  return programMessage(stderr.replace(/^(fatal|error): /gm, ""), [], confidential);
}

/** The output of a git command that must succeed. */
export async function gitOutput(args: readonly string[], options: GitOptions): Promise<string> {
  const { succeeded, stdout, stderr } = await runGit(args, options);
  if (!succeeded) throw new SpokeworkError("Internal", `git ${args[0]} failed: ${gitMessage(stderr)}`);
  return stdout.toString().replace(/\n$/, "");
}
