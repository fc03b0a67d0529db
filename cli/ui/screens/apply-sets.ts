import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import type { ApplySet } from "../../../client/index.js";
import type { ApplySetRowSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { applySetFindings } from "../../describe/applyset.js";
import type { Commands } from "../../output/command-lines.js";
import { collect } from "../../output/listing.js";
import { stateCell } from "../../views/applyset.js";
import type { Screen, ScreenContext } from "./context.js";
import { polled } from "./feeds.js";
import { findingRows, stateOf } from "./parts.js";

export function applySetRow(applySet: ApplySet, commands: Commands): Init<typeof ApplySetRowSchema> {
  const { name, uri, revision, appliedAt, memberCount } = applySet;
  const findings = findingRows(applySetFindings(applySet, commands));
  return { name, state: stateOf(stateCell(applySet)), uri, revision, appliedAt, memberCount, findings };
}

export function listApplySets({ client, signal }: ScreenContext): Promise<ApplySet[]> {
  return collect(client.applySets.list({ signal }));
}

export async function* applySetsScreens(context: ScreenContext): AsyncIterable<Screen> {
  for await (const found of polled(context.signal, () => listApplySets(context)))
    yield {
      case: "applySets",
      value: { applySets: found.map((each) => applySetRow(each, context.commands)) },
    };
}
