import { type GitOptions, runGit } from "./git.js";

/** What a commit is to another revision. A commit counts as its own descendant. */
export type Relation = "descendant" | "ancestor" | "unrelated";

/** Where some files came from. */
export interface History {
  uri: string;
  revision: string;
  /** What `revision` is to another, such as the one that an apply set is at. */
  relationTo(revision: string): Promise<Relation>;
}

/** The commit that a revision names. Undefined for text of any other kind, which must not reach git. */
export function commitOf(revision: string): string | undefined {
  return /^([0-9a-f]{40}|[0-9a-f]{64})(-dirty)?$/.exec(revision)?.[1];
}

/** A revision that the repository lacks, as a shallow clone may, is unrelated. */
export async function relationOf(revision: string, to: string, git: GitOptions): Promise<Relation> {
  const [ours, theirs] = [commitOf(revision), commitOf(to)];
  if (!ours || !theirs) return "unrelated";
  const base = (await runGit(["merge-base", ours, theirs], git)).stdout.toString().trim();
  if (base === theirs) return "descendant";
  return base === ours ? "ancestor" : "unrelated";
}
