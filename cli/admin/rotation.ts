import { toJson } from "@bufbuild/protobuf";
import type { Command } from "commander";
import { retrying } from "../../client/calls/retry.js";
import { previousKeys } from "../../hub/identity/keyring.js";
import { loadKeys } from "../../hub/identity/keys.js";
import { finishRotation, startRotation } from "../../hub/identity/rotate-keys.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import {
  type GetRotationResponse,
  GetRotationResponseSchema,
} from "../../proto/gen/spokework/v1/rotation_pb.js";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { formatDocument } from "../output/document.js";
import { print, printNote, printWarning } from "../output/print.js";
import { formatTable } from "../output/table.js";
import { withClient } from "../runtime/connect.js";
import { blockers, headline, rotationSteps, type Step } from "./rotation-steps.js";

const tones = { done: "green", waiting: "yellow", later: undefined } as const;

/** With retries, because each step of a rotation makes the replicas stop for a moment. */
function getRotation(command: Command): Promise<GetRotationResponse> {
  return withClient(command, (client) =>
    retrying(() => client.connection.stub(AdminService).getRotation({})),
  );
}

function printSteps(steps: readonly Step[]): void {
  const rows = steps.map(({ what, state, text }) => [what, { text: state, tone: tones[state] }, text]);
  if (rows.length > 0) print(formatTable(["WHAT", "STATE", "DETAIL"], rows));
}

export async function start({ keys: dir }: { keys: string }): Promise<void> {
  const wasUnderWay = previousKeys(await loadKeys(dir));
  const { rotation } = await startRotation(dir);
  printNote(`Rotation ${rotation} ${wasUnderWay ? "had been" : "is"} started in ${dir}.`);
  printNote("Keep a new copy of this folder first: from now on the store cannot be read without it.");
  printNote("Then put it in the hub's Secret, reload NATS, and see `spokework rotation status`.");
}

export async function status(
  { output }: { output?: "table" | "json" | "yaml" },
  command: Command,
): Promise<void> {
  const found = await getRotation(command);
  if (output === "json" || output === "yaml")
    return print(formatDocument(toJson(GetRotationResponseSchema, found), output));
  print(headline(found));
  printSteps(rotationSteps(found));
}

async function requireNothingWaits(ca: string, force: boolean | undefined, command: Command): Promise<void> {
  const found = await getRotation(command);
  if (found.ca !== ca) {
    const cause = "the hub does not have the new keys of this folder: put them in its Secret first";
    throw new SpokeworkError("FailedPrecondition", cause);
  }
  const steps = rotationSteps(found);
  const waiting = blockers(steps, force);
  if (waiting.length > 0) {
    printSteps(steps);
    const names = [...new Set(waiting.map(({ what }) => what))].join(", ");
    const hint = blockers(steps, true).length === 0 ? "; --force finishes without them" : "";
    throw new SpokeworkError("FailedPrecondition", `the rotation still waits for: ${names}${hint}`);
  }
  for (const { what, state, text } of steps) if (state !== "done") printWarning(`${what}: ${text}`);
}

export async function finish(
  { keys: dir, force }: { keys: string; force?: boolean },
  command: Command,
): Promise<void> {
  const keys = await loadKeys(dir);
  if (keys.rotation === 0) throw badInput(`no rotation was started in ${dir}`);
  if (previousKeys(keys)) await requireNothingWaits(keys.ca, force, command);
  await finishRotation(dir);
  printNote(
    `Rotation ${keys.rotation} is finished in ${dir}. Keep a copy, put it in the hub's Secret, and reload NATS.`,
  );
  printNote("The previous keys work until `spokework rotation status` says that it is finished.");
  printNote("The NATS passwords have not changed. If the folder was stolen, change them too.");
}
