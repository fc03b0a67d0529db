import { existsSync } from "node:fs";
import { toJson } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import type { Command } from "commander";
import pLimit from "p-limit";
import { formatConfig, loadConfig } from "../../client/calls/config.js";
import {
  type Credential,
  CredentialSchema,
  IdentityService,
} from "../../proto/gen/spokework/v1/identity_pb.js";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import type { Stub } from "../../shared/grpc/connect.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { formatSelector } from "../../shared/work/selector.js";
import { selectorFlag } from "../flags/selector.js";
import { formatDocument } from "../output/document.js";
import { plain } from "../output/plain.js";
import { print, printNote } from "../output/print.js";
import { type Cell, formatTable } from "../output/table.js";
import { isoTime } from "../output/time.js";
import { withClient } from "../runtime/connect.js";

function call<T>(command: Command, use: (stub: Stub<typeof IdentityService>) => Promise<T>): Promise<T> {
  return withClient(command, (client) => use(client.connection.stub(IdentityService)));
}

export async function create(
  name: string,
  {
    role,
    selector,
    team,
    ttl,
    out,
  }: { role: string; selector?: string; team?: string; ttl: string; out: string },
  command: Command,
): Promise<void> {
  if (out !== "-" && existsSync(out)) throw badInput(`${out} already exists`);
  // A shell variable that is not set must not make an unlimited credential.
  if (team?.trim() === "") throw badInput("--team is empty");
  const clusters = selectorFlag(selector);
  const endpoint = await loadConfig(command.optsWithGlobals().config);
  const key = generateKey();
  const { certificate, credential, ca } = await call(command, (stub) =>
    stub.createCredential({ name, role, clusters, team, ttl, publicKey: publicKeyOf(key) }),
  );
  const config = formatConfig({ ...endpoint, ca: ca || endpoint.ca, cert: certificate, key });
  if (out === "-") print(config.trimEnd());
  else await writePrivateFile(out, config);
  printNote(
    `Credential ${credential?.claims?.id}: ${name} is ${role}${team ? ` of team ${team}` : ""} until ${isoTime(credential?.expiresAt)}.`,
  );
}

function state({ revokedAt, revokedBy, expiresAt, unconfirmed }: Credential): Cell {
  if (revokedAt) return { text: `Revoked by ${revokedBy}`, tone: "red" };
  if (expiresAt && timestampMs(expiresAt) < Date.now()) return { text: "Expired", tone: "yellow" };
  if (unconfirmed) return { text: "Unconfirmed", tone: "yellow" };
  return { text: "Valid", tone: "green" };
}

export async function list(
  { output }: { output?: "table" | "json" | "yaml" },
  command: Command,
): Promise<void> {
  const { credentials } = await call(command, (stub) => stub.listCredentials({}));
  if (output === "json" || output === "yaml") {
    return print(
      formatDocument({ items: credentials.map((each) => toJson(CredentialSchema, each)) }, output),
    );
  }
  const rows = credentials.map((credential) => {
    const { id, name, role, clusters, team } = credential.claims ?? {};
    const limits = [team && `team ${team}`, formatSelector(clusters)].filter(Boolean).join(", ");
    const reach = role === "agent" ? name : role && (limits || "all");
    const texts = [id, name, role, reach, credential.author, isoTime(credential.expiresAt)];
    return [...texts.map((text) => text || "-"), state(credential)];
  });
  print(formatTable(["ID", "NAME", "ROLE", "CLUSTERS", "CREATED BY", "EXPIRES", "STATE"], rows));
}

/** Lists twice, because a sign-in can slip in before the first revocation has refused the subject's tokens. */
async function revokeAllOf(stub: Stub<typeof IdentityService>, name: string): Promise<void> {
  const isLive = ({ revokedAt, expiresAt }: Credential): boolean =>
    !revokedAt && (!expiresAt || timestampMs(expiresAt) > Date.now());
  const ownCredentials = async (): Promise<Credential[]> =>
    (await stub.listCredentials({})).credentials.filter(
      ({ claims }) => claims?.name === name && claims.role !== "agent",
    );
  const revokeEach = (credentials: Credential[]): Promise<unknown> =>
    pLimit(50).map(credentials, async ({ claims }) => {
      await stub.revokeCredential({ target: { case: "id", value: claims?.id ?? "" } });
      print(plain(`credential ${claims?.id} (${name}) revoked`));
    });

  const all = await ownCredentials();
  if (all.length === 0)
    throw new SpokeworkError(
      "NotFound",
      `no operator is named ${quote(name)}: see \`spokework credential list\``,
    );
  // An expired sign-in counts too: the token that it was traded for may still be valid.
  const due = all.filter((each) => isLive(each) || (each.claims?.login && !each.revokedAt));
  if (due.length === 0) return printNote(`Each credential of ${name} is revoked or has expired already.`);
  await revokeEach(due);
  await revokeEach((await ownCredentials()).filter(isLive));
}

export async function revoke(
  id: string | undefined,
  { cluster, name: holder, evenIfUnknown }: { cluster?: string; name?: string; evenIfUnknown?: boolean },
  command: Command,
): Promise<void> {
  if ([id, cluster, holder].filter(Boolean).length !== 1)
    throw badInput("name either a credential's id, --name or --cluster");
  if (holder) return call(command, (stub) => revokeAllOf(stub, holder));
  const target = id ? { case: "id" as const, value: id } : { case: "cluster" as const, value: cluster ?? "" };
  const { credential } = await call(command, (stub) => stub.revokeCredential({ target, evenIfUnknown }));
  const { role, name } = credential?.claims ?? {};
  print(
    role === "agent" ? `agent of ${name} revoked` : `credential ${id}${name ? ` (${name})` : ""} revoked`,
  );
}
