import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { type Expected, requireExpected } from "../../model/expected.js";
import { entryOf, newestOf } from "../generations/history.js";

export function requireExpectedWorkSet(
  name: string,
  live: WorkSetRecord | undefined,
  expected: Expected,
): void {
  const found = live && { generation: entryOf(newestOf(live)).generation, uid: live.uid };
  requireExpected("workset", name, found, expected);
}
