import type { WorkRef } from "../../client/index.js";
import type { WorkSet } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import type { Commands } from "../output/command-lines.js";
import { plain } from "../output/plain.js";

// What the commands that change a work or a WorkSet say afterwards.

export function workOutcome({ name, cluster }: WorkRef, what: string): string {
  return plain(`work/${name} on ${cluster} ${what}`);
}

export function workSetOutcome(name: string, what: string): string {
  return plain(`workset/${name} ${what}`);
}

const finished = { pause: "paused", resume: "resumed", sync: "synced" } as const;

/** Without a wait, the agent has yet to carry the request out. */
export function requestText(verb: keyof typeof finished, waited = false): string {
  return waited ? finished[verb] : `${verb} requested`;
}

export function rolledBackText(toGeneration: number | undefined, { generation }: Work | WorkSet): string {
  return `rolled back${toGeneration ? ` to generation ${toGeneration},` : ""} as generation ${generation}`;
}

export function promotedText(stage: string): string {
  return `promoted past stage ${stage}`;
}

export function pausedWorkNote(work: Work, commands: Commands): string | undefined {
  return work.pause && `It is paused, so nothing changes until: ${commands.onWork("resume", work)}`;
}

export function pausedWorkSetNote({ name, pause }: WorkSet): string | undefined {
  return pause && `workset/${name} is paused, so nothing changes until it is resumed`;
}

export function stillHaltedNote({ status }: WorkSet): string | undefined {
  if (status?.phase !== "Halted") return undefined;
  return `Its rollout is halted (${status.message}); resume it again to retry.`;
}
