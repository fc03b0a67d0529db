import { type GitOptions, gitOutput, runGit } from "./git.js";

/**
 * Where a commit stands against another revision. It is `newer` if that revision is its ancestor, and `unknown` if the
 * repository lacks the history to tell, as a shallow clone does.
 */
export type Ancestry = "same" | "newer" | "older" | "unrelated" | "unknown";

/** The commit that a revision names. Undefined for text of any other kind, which must not reach git. */
export function commitOf(revision: string): string | undefined {
  return /^([0-9a-f]{40}|[0-9a-f]{64})(-dirty)?$/.exec(revision)?.[1];
}

export async function ancestryOf(commit: string, revision: string, git: GitOptions): Promise<Ancestry> {
  const other = commitOf(revision);
  if (!other) return "unknown";
  if (other === commit) return "same";
  const { succeeded, stdout, stderr } = await runGit(["merge-base", commit, other], git);
  const base = stdout.toString().trim();
  if (base === other) return "newer";
  if (base === commit) return "older";
  // Without a common ancestor git fails in silence, and without one of the commits it says so.
  if (!succeeded && stderr !== "") return "unknown";
  return (await gitOutput(["rev-parse", "--is-shallow-repository"], git)) === "true"
    ? "unknown"
    : "unrelated";
}
