import type { JetStreamManager } from "nats";
import { briefAdminEndpoint, type HubKeys } from "../../hub/identity/keys.js";
import { blobKey } from "../../hub/store/blob-keys.js";
import { ignoringRefusal, refusals } from "../../hub/store/failure.js";
import { recordCodec } from "../../hub/store/record-codec.js";
import { blobPrefix, blobStream, keyOfToken, recordStream } from "../../hub/store/streams.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import { unseal } from "../../shared/delivery/seal.js";
import { connect } from "../../shared/grpc/connect.js";
import { withJetStream } from "./jetstream.js";

async function messagesIn(manager: JetStreamManager, stream: string) {
  const { state } = await manager.streams.info(stream, { subjects_filter: ">" });
  const reads = Object.keys(state.subjects ?? {}).map((last_by_subj) =>
    manager.streams.getMessage(stream, { last_by_subj }).catch(ignoringRefusal(refusals.noMessage)),
  );
  return (await Promise.all(reads)).filter((message) => message !== undefined);
}

/** The subjects of the records and blobs that these keys verify or decrypt. */
export function storedUnder(keys: HubKeys, place: Parameters<typeof withJetStream>[0]): Promise<string[]> {
  return withJetStream(place, async (manager) => {
    const records = (await messagesIn(manager, recordStream)).filter(({ subject, data }) => {
      const [table = "", token = ""] = subject.split(".").slice(3);
      return recordCodec(keys.secret).decode(table, keyOfToken(token), data);
    });
    const blobs = (await messagesIn(manager, blobStream)).filter(({ subject, data }) =>
      unseal(blobKey(keys).key, subject.slice(blobPrefix.length + 1), data),
    );
    return [...records, ...blobs].map(({ subject }) => subject);
  });
}

/** Whether the hub accepts an admin's credential that is made from these keys. */
export async function acceptsAdminFrom(keys: HubKeys, address: string): Promise<boolean> {
  const connection = connect(await briefAdminEndpoint(keys, address));
  try {
    return Boolean(await connection.stub(AdminService).checkHub({}));
  } catch (error) {
    if (hasCode(error, "Unauthenticated")) return false;
    throw error;
  } finally {
    connection.close();
  }
}
