import { create, fromBinary } from "@bufbuild/protobuf";
import { DeliverySchema, type WorkDelivery } from "../../proto/gen/spokework/v1/agent_pb.js";
import type { TeamLimits, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import { ReadReleaseRequestSchema } from "../../proto/gen/spokework/v1/render_pb.js";
import { type Preview, PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { messageOf } from "../../shared/base/errors.js";
import type { Transfer } from "../../shared/delivery/chunks.js";
import { supersedes } from "../../shared/work/stamp.js";
import { unavailable } from "../kube/api-error.js";
import type { LocalCluster } from "./local-cluster.js";

function failedPreview(error: unknown): Preview {
  return create(PreviewSchema, { error: unavailable(messageOf(error)) });
}

async function readRelease(local: LocalCluster, body: Uint8Array, team?: TeamLimits): Promise<Preview> {
  const objects = await local.readRelease(fromBinary(ReadReleaseRequestSchema, body), team);
  return create(PreviewSchema, { changes: objects.map((before) => ({ before })) });
}

/** Decodes one session's transfers, and passes them on to the agent. */
export function createReceiver(
  local: LocalCluster,
  epoch: bigint,
  answer: (id: string, preview: Preview) => void,
): (transfer: Transfer) => void {
  /** A pause can overtake its work's first bundle. It is kept here, so that the work never starts unpaused. */
  const pauses = new Map<string, WorkHead>();

  function receiveWork(delivery: WorkDelivery, body: Uint8Array): void {
    const { head } = delivery;
    if (!head) return;
    const early = pauses.get(head.name);
    if (head.specStamp) pauses.delete(head.name);
    else pauses.set(head.name, head);
    const overtaken = early && supersedes(early.pauseStamp, head.pauseStamp, epoch);
    const merged = overtaken ? { ...head, pause: early.pause, pauseStamp: early.pauseStamp } : head;
    local.receiveWork({ ...delivery, head: merged, bundle: body.length > 0 ? body : undefined }, epoch);
  }

  return ({ header, body }) => {
    // Decoded from a copy: otherwise a signature in the head would keep the whole bundle in memory.
    const { content } = fromBinary(DeliverySchema, new Uint8Array(header));
    if (content.case === "work") receiveWork(content.value, body);
    else if (content.case === "policy") local.receivePolicy(content.value, epoch);
    else if (content.case === "team") local.receiveTeam(content.value, epoch);
    else if (content.case === "preview") {
      const { id, name, readsRelease, redacted, team } = content.value;
      void (readsRelease ? readRelease(local, body, team) : local.preview(name, body, redacted, team))
        .catch(failedPreview)
        .then((preview) => answer(id, { ...preview, redacted, team: team?.name ?? "" }));
    }
  };
}
