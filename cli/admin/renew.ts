import { realpath } from "node:fs/promises";
import type { Command } from "commander";
import { configPath, formatConfig, loadConfig } from "../../client/calls/config.js";
import { JoinService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { connect, type Endpoint } from "../../shared/grpc/connect.js";
import { prove } from "../../shared/identity/key-pair.js";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { printNote } from "../output/print.js";

/** The same credential under the hub's present CA. */
export async function renewedEndpoint(endpoint: Endpoint): Promise<Endpoint> {
  const { address, cert = "", key = "" } = endpoint;
  // Without the certificate, or the hub would note a use of the credential under its earlier CA.
  const connection = connect({ address, ca: endpoint.ca });
  const request = { certificate: cert, proof: prove(key, Buffer.from(cert)) };
  const renewing = connection.stub(JoinService).renewCredential(request, { timeoutMs: 30_000 });
  const { certificate, ca } = await renewing.finally(connection.close);
  return { ...endpoint, ca, cert: certificate || cert };
}

export async function renew(command: Command): Promise<void> {
  const path = configPath(command.optsWithGlobals().config);
  const endpoint = await loadConfig(path);
  const renewed = await renewedEndpoint(endpoint);
  if (renewed.ca === endpoint.ca && renewed.cert === endpoint.cert)
    return printNote(`${path} has the hub's present CA already.`);
  await writePrivateFile(await realpath(path), formatConfig(renewed), { replace: true });
  printNote(`${path} now has the hub's new CA, and a certificate from it. Replace any copies of this file.`);
}
