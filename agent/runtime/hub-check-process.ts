// A program, run by hub-check.ts with a HubCheckInput on stdin. It exits with 0 if this pod could do a leader's
// job, and otherwise prints why not.
import { json } from "node:stream/consumers";
import { Health } from "../../proto/gen/grpc/health/v1/health_pb.js";
import { AgentService } from "../../proto/gen/spokework/v1/agent_pb.js";
import { badInput, messageOf } from "../../shared/base/errors.js";
import type { JsonObject } from "../../shared/base/json.js";
import { connect } from "../../shared/grpc/connect.js";
import { parseToken } from "../../shared/identity/token.js";
import { connectNats } from "../../shared/nats/connect.js";
import { caOf, hubAddress, needsJoin, readIdentity, requireSameCluster } from "../link/identity.js";
import { natsEndpoint } from "../link/nats-link.js";
import { decodeRecords, identityRecord } from "../state/secret-format.js";

export interface HubCheckInput {
  /** The Secret that holds the agent's identity. */
  secret: JsonObject;
  hub?: string;
  token?: string;
}

async function check({ secret, hub, token: tokenText }: HubCheckInput): Promise<void> {
  const token = tokenText === undefined ? undefined : parseToken(tokenText);
  const stored = decodeRecords(new Map([[identityRecord, secret]]))[0]?.parts.identity;
  const identity = readIdentity(stored ?? new Uint8Array());
  requireSameCluster(identity, token);
  const { ca, key, certificate: cert } = identity;
  if (!cert) throw badInput("the leader has not joined the hub yet");
  const options = { timeoutMs: 15_000 };
  try {
    const agents = connect({ address: hub ?? hubAddress(identity, token), ca, key, cert }).stub(AgentService);
    await connectNats(natsEndpoint(await agents.getNatsAccess({}, options)), "spokework standby");
  } catch (error) {
    if (!token || !needsJoin(identity, token, error)) throw error;
    // This pod brings a token to join again, which only a leader may use. The old pod must make way for it.
    await connect({ address: hub ?? token.hub, ca: caOf(token) })
      .stub(Health)
      .check({}, options);
  }
}

check((await json(process.stdin)) as HubCheckInput).then(
  () => process.exit(0),
  (error: unknown) => process.stdout.write(messageOf(error), () => process.exit(1)),
);
