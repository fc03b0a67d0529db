import { X509Certificate } from "node:crypto";
import type { Command } from "commander";
import { loadConfig } from "../../client/calls/config.js";
import { hasAuthority } from "../../hub/identity/keyring.js";
import { briefAdminEndpoint, loadKeys } from "../../hub/identity/keys.js";
import { readClaims } from "../../hub/model/claims.js";
import { type Credential, IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { connect, type Endpoint } from "../../shared/grpc/connect.js";
import { print } from "../output/print.js";

function ownId({ cert = "" }: Endpoint): string {
  return readClaims(new X509Certificate(cert).subjectAltName)?.id ?? "";
}

/** Confirms a credential, by default the endpoint's own. With the hub's keys, the endpoint may be refused itself. */
export async function confirmCredential(
  endpoint: Endpoint,
  keysDir: string | undefined,
  id: string = ownId(endpoint),
): Promise<Credential | undefined> {
  const keys = keysDir === undefined ? undefined : await loadKeys(keysDir);
  if (keys && !hasAuthority(keys, endpoint.ca))
    throw badInput(`--keys: ${keysDir} holds the keys of another hub`);
  const connection = connect(keys ? await briefAdminEndpoint(keys, endpoint.address) : endpoint);
  const confirming = connection.stub(IdentityService).confirmCredential({ id }, { timeoutMs: 30_000 });
  return (await confirming.finally(connection.close)).credential;
}

export async function confirm(
  id: string | undefined,
  { keys }: { keys?: string },
  command: Command,
): Promise<void> {
  if (!id && !keys) throw badInput("name a credential's id, or give --keys to confirm your own");
  const endpoint = await loadConfig(command.optsWithGlobals().config);
  const claims = (await confirmCredential(endpoint, keys, id))?.claims;
  print(`credential ${claims?.id}${claims?.name ? ` (${claims.name})` : ""} confirmed`);
}
