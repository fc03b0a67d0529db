import { isDeepStrictEqual } from "node:util";
import { loadConfig } from "../../../client/calls/config.js";
import { type Client, createClient, type Endpoint } from "../../../client/index.js";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import type { Claims } from "../../../proto/gen/spokework/v1/identity_pb.js";
import { hasCode, messageOf, SpokeworkError } from "../../../shared/base/errors.js";
import { ticks } from "./feeds.js";

/** A share of the one connection that all tabs use. */
export interface HubLease {
  client: Client;
  address: string;
  caller(signal: AbortSignal): Promise<Claims>;
  /** A feed of one value. It fails when the hub stops answering, and ends when the config file changes. */
  health(signal: AbortSignal): AsyncIterable<void>;
  /** After a failure of the connection or the credential, the next lease dials anew. */
  release(failure?: unknown): void;
}

export interface HubLink {
  lease(): Promise<HubLease>;
  close(): void;
}

interface Shared {
  endpoint: Endpoint;
  client: Promise<Client>;
  leases: number;
  caller?: Claims;
}

const checkEveryMs = 1000;
const answerWithinMs = 4000;

async function checkHub({ connection }: Client, address: string, signal: AbortSignal): Promise<Claims> {
  const { caller, natsError, storeError } = await connection
    .stub(AdminService)
    .checkHub({}, { signal, timeoutMs: answerWithinMs });
  // Without its store, the hub keeps its watches open and has nothing new to send.
  const fault = natsError || storeError;
  if (fault)
    throw new SpokeworkError("Unavailable", `the hub at ${address} cannot reach its store: ${fault}`);
  return caller as Claims;
}

/** The connection to the hub that the config file names now. */
export function createHubLink(config: string | undefined): HubLink {
  let current: Shared | undefined;

  function readConfig(): Promise<Endpoint> {
    return loadConfig(config).catch((error: unknown) => {
      throw new SpokeworkError("Unauthenticated", messageOf(error));
    });
  }

  function closeIfUnused(shared: Shared | undefined): void {
    if (shared && shared !== current && shared.leases === 0)
      void shared.client.then((client) => client.close());
  }

  function replace(next: Shared | undefined): void {
    const previous = current;
    current = next;
    closeIfUnused(previous);
  }

  async function lease(): Promise<HubLease> {
    const endpoint = await readConfig();
    const { address } = endpoint;
    const shared =
      current && isDeepStrictEqual(current.endpoint, endpoint)
        ? current
        : { endpoint, client: createClient(endpoint), leases: 0 };
    replace(shared);
    shared.leases++;
    const client = await shared.client;
    return {
      client,
      address,
      async caller(signal) {
        shared.caller ??= await checkHub(client, address, signal);
        return shared.caller;
      },
      async *health(signal) {
        for await (const tick of ticks(signal, checkEveryMs)) {
          if (tick === 0) yield;
          else if (isDeepStrictEqual(await readConfig(), endpoint)) await checkHub(client, address, signal);
          else return;
        }
      },
      release(failure) {
        shared.leases--;
        if (shared === current && hasCode(failure, "Unavailable", "DeadlineExceeded", "Unauthenticated"))
          replace(undefined);
        else closeIfUnused(shared);
      },
    };
  }

  return { lease, close: () => replace(undefined) };
}
