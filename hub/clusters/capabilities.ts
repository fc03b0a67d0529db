import { createHash } from "node:crypto";
import { fromBinary } from "@bufbuild/protobuf";
import { type Capabilities, CapabilitiesSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import type { HubState } from "../index/hub-state.js";

/** About 10,000 kinds. */
const maxBytes = 1024 * 1024;

/** Stores what an agent has reported, unless it is stored already. Clusters that are alike share one blob. */
export async function storeCapabilities(
  state: HubState,
  cluster: string,
  encoded: Uint8Array,
  signal: AbortSignal,
): Promise<void> {
  const capabilitiesDigest = createHash("sha256").update(encoded).digest("hex");
  if (state.presence.get(cluster)?.capabilitiesDigest === capabilitiesDigest) return;
  // Ignored and not refused, because a failed heartbeat would end the session.
  if (encoded.length > maxBytes || !isReadable(encoded)) return;
  const commit = (): Promise<unknown> =>
    state.presence.update(cluster, (presence) =>
      presence && !signal.aborted ? { ...presence, capabilitiesDigest } : undefined,
    );
  await state.store.blobs.keep(capabilitiesDigest, encoded, commit, true).catch((error: unknown) => {
    // The agent sends them again with each heartbeat until there is room.
    if (!hasCode(error, "ResourceExhausted")) throw error;
  });
}

function isReadable(encoded: Uint8Array): boolean {
  try {
    return fromBinary(CapabilitiesSchema, encoded).kinds.length > 0;
  } catch {
    return false;
  }
}

export async function loadCapabilities({ store }: HubState, digest: string): Promise<Capabilities> {
  return fromBinary(CapabilitiesSchema, await store.blobs.get(digest));
}
