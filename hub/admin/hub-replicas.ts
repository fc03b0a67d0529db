import { hostname } from "node:os";
import { create, fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { type HubReplica, HubReplicaSchema } from "../../proto/gen/spokework/v1/rotation_pb.js";
import { parseAddress } from "../../shared/net/address.js";
import { type Keyring, previousKeys } from "../identity/keyring.js";
import type { HubOptions } from "../model/options.js";
import { throwStoreFailure } from "../store/failure.js";
import type { Store } from "../store/store.js";
import { recordStream, secretFingerprint } from "../store/streams.js";

// Every replica has one consumer of the record stream, and describes itself there. So NATS knows them all,
// even one that is frozen or too old to answer a question.

export function thisReplica(keys: Keyring, { listen }: HubOptions): HubReplica {
  const name = `${hostname()}:${parseAddress(listen).port}`;
  return create(HubReplicaSchema, {
    name,
    rotation: keys.rotation,
    rotating: Boolean(previousKeys(keys)),
    secretFingerprint: keys.rotation > 0 ? secretFingerprint(keys.secret) : "",
  });
}

export function describeReplica(replica: HubReplica): string {
  return toJsonString(HubReplicaSchema, replica);
}

function readDescription(description = ""): HubReplica {
  try {
    return fromJsonString(HubReplicaSchema, description, { ignoreUnknownFields: true });
  } catch {
    return create(HubReplicaSchema);
  }
}

/** A consumer outlasts its reader by some seconds. */
async function listConsumers({ manager }: Store): Promise<{ replica: HubReplica; reading: boolean }[]> {
  const consumers = [];
  try {
    for await (const { config, push_bound } of manager.consumers.list(recordStream))
      consumers.push({ replica: readDescription(config.description), reading: Boolean(push_bound) });
  } catch (error) {
    throwStoreFailure(error);
  }
  return consumers;
}

export async function listReplicas(store: Store): Promise<HubReplica[]> {
  return (await listConsumers(store)).filter(({ reading }) => reading).map(({ replica }) => replica);
}

/** Also those that have just stopped reading. They may only be opening the store again, as when their keys change. */
export async function listRecentReplicas(store: Store): Promise<HubReplica[]> {
  const consumers = await listConsumers(store);
  const names = new Set(consumers.filter(({ reading }) => reading).map(({ replica }) => replica.name));
  return consumers
    .filter(({ reading, replica }) => reading || !names.has(replica.name))
    .map(({ replica }) => replica);
}
