import { create } from "@bufbuild/protobuf";
import type { Claims, CredentialRecord } from "../../proto/gen/spokework/v1/identity_pb.js";
import {
  type EarlierCredential,
  EarlierCredentialSchema,
  type GetRotationResponse,
  GetRotationResponseSchema,
} from "../../proto/gen/spokework/v1/rotation_pb.js";
import { messageOf } from "../../shared/base/errors.js";
import { connectNats } from "../../shared/nats/connect.js";
import { agentKey } from "../identity/credential-record.js";
import { recordedKey } from "../identity/earlier-certificates.js";
import type { Identity } from "../identity/identity.js";
import { previousKeys } from "../identity/keyring.js";
import type { HubKeys } from "../identity/keys.js";
import { hubNatsEndpoint } from "../identity/nats-endpoint.js";
import type { HubState } from "../index/hub-state.js";
import type { HubOptions } from "../model/options.js";
import { listReplicas, thisReplica } from "./hub-replicas.js";
import { stageOf } from "./key-rotation.js";

export interface RotationDeps {
  state: HubState;
  identity: Identity;
  options: HubOptions;
  /** The newest in the folder, which the store may not have switched to yet. */
  newestKeys: HubKeys;
}

/** One address may balance over several servers. With three, this many dials miss one once in 2,000 times. */
const dialsPerAddress = 22;

/** Why some NATS server would not be trusted once the previous CA is not; empty if all would be. */
async function natsErrorWithout(previousCa: string, { options, newestKeys }: RotationDeps): Promise<string> {
  const endpoint = await hubNatsEndpoint(options, newestKeys);
  const ca = endpoint.ca.replace(previousCa, "");
  const servers = new Set<string | undefined>();
  try {
    for (let round = 0; round < dialsPerAddress && servers.size < options.natsReplicas; round++) {
      for (const url of endpoint.urls) {
        const nats = await connectNats({ ...endpoint, urls: [url], ca }, "spokework rotation check");
        servers.add(nats.connection.info?.server_id);
        await nats.close();
      }
    }
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

/** The valid credentials that have yet to be used with a certificate from this rotation's CA. */
function earlierCredentials(
  records: readonly CredentialRecord[],
  rotation: number,
  now: number,
): EarlierCredential[] {
  return records
    .filter(({ claims, revokedAt, expiresAt }) => {
      const isValid = claims?.id && !revokedAt && (!expiresAt || expiresAt > now);
      // A sign-in lasts only hours, and is repeated instead of renewed.
      return isValid && !claims.login && claims.rotation < rotation;
    })
    .map((record) =>
      create(EarlierCredentialSchema, { claims: record.claims, keyKnown: Boolean(recordedKey(record)) }),
    );
}

export async function rotationStatus(deps: RotationDeps, caller?: Claims): Promise<GetRotationResponse> {
  const { state, identity, options, newestKeys } = deps;
  const { store } = state;
  const { rotation, ca } = newestKeys;
  const previous = previousKeys(newestKeys);
  await store.catchUp();
  const [replicas, previousBlobs, natsError] = await Promise.all([
    listReplicas(store),
    previous && store.blobs.underPreviousSecret(),
    previous && natsErrorWithout(previous.ca, deps),
  ]);
  // This very call may be the first use of the caller's new certificate, which is not recorded yet.
  const records = identity.credentials
    .values()
    .map((record) => (record.claims?.id === caller?.id ? { ...record, claims: caller } : record));
  const keepsFirstCa = (cluster: string): boolean =>
    state.presence.get(cluster)?.facts?.agentVersion === "0.1.0";
  return create(GetRotationResponseSchema, {
    replica: thisReplica(newestKeys, options),
    ca,
    replicas,
    stage: stageOf(store, rotation),
    previousRecords: store.records.underPreviousSecret(),
    previousBlobs,
    natsError,
    credentials: earlierCredentials(records, rotation, Date.now()),
    clustersWithoutAgent: state.clusters.keys().filter((name) => !identity.credentials.get(agentKey(name))),
    oldAgents: state.presence.keys().filter(keepsFirstCa).sort(),
  });
}
