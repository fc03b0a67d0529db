import { X509Certificate } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import type { Command } from "commander";
import { configPath, formatConfig, loadConfig } from "../../client/calls/config.js";
import { retrying } from "../../client/calls/retry.js";
import { readClaims } from "../../hub/model/claims.js";
import {
  type LoginProvider,
  type LoginResponse,
  LoginService,
} from "../../proto/gen/spokework/v1/login_pb.js";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { quote, suggest } from "../../shared/base/suggest.js";
import { connect, type Endpoint, type Stub } from "../../shared/grpc/connect.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { formatSelector } from "../../shared/work/selector.js";
import { print, printNote } from "../output/print.js";
import { shellCommand } from "../output/shell.js";
import { isoTime } from "../output/time.js";
import { fingerprintOf, type TrustFlags, trustedHub } from "./hub-trust.js";
import type { FlowFlags } from "./provider-flows.js";
import { readTokenFile, tokenBytes } from "./token-file.js";

export interface LoginFlags extends TrustFlags, FlowFlags {
  issuer?: string;
  tokenFile?: string;
  role?: string;
  team?: string;
  out?: string;
  printCommand?: boolean;
}

/** Each call has a connection of its own, because the hub soon closes one that has no certificate. */
async function call<T>(hub: Endpoint, use: (stub: Stub<typeof LoginService>) => Promise<T>): Promise<T> {
  const connection = connect(hub);
  return retrying(() => use(connection.stub(LoginService))).finally(connection.close);
}

async function chooseProvider(hub: Endpoint, wanted: string | undefined): Promise<LoginProvider> {
  const { providers } = await call(hub, (stub) => stub.listLoginProviders({}));
  const names = providers.map(({ name }) => name);
  if (names.length === 0)
    throw new SpokeworkError("FailedPrecondition", "this hub takes only CI jobs' tokens: give --token-file");
  if (wanted === undefined && names.length > 1) throw badInput(`choose with --issuer: ${names.join(", ")}`);
  const found = providers.find(({ name }) => name === (wanted ?? name));
  if (found) return found;
  throw badInput(`--issuer: the hub has no ${quote(wanted ?? "")}; ${suggest(wanted ?? "", names)}`);
}

async function identityToken(hub: Endpoint, flags: LoginFlags): Promise<string> {
  if (flags.tokenFile !== undefined) return readTokenFile(flags.tokenFile);
  const provider = await chooseProvider(hub, flags.issuer);
  const token = await (await import("./provider-flows.js")).idTokenFrom(provider, flags);
  if (token.length <= tokenBytes) return token;
  throw new SpokeworkError(
    "ResourceExhausted",
    `the ID token is larger than ${tokenBytes} bytes: have the provider put fewer groups into it`,
  );
}

function hasContent(path: string): boolean {
  return existsSync(path) && statSync(path).size > 0;
}

/** Only an earlier sign-in is replaced. Any other config may hold the only copy of a key that lasts a year. */
async function refuseOverwrite(path: string): Promise<void> {
  if (!hasContent(path)) return;
  const { cert = "" } = await loadConfig(path);
  const claims = readClaims(new X509Certificate(cert).subjectAltName);
  if (claims?.login) return;
  throw badInput(
    `${path} holds the credential ${quote(claims?.name ?? "")}, which is not from a sign-in and would be lost: ` +
      "move it away, or name another file with --out",
  );
}

function report({ claims, expiresAt, otherTeams }: LoginResponse, path: string): void {
  const { name, role, team, clusters } = claims ?? {};
  const reach = team ? ` in the team ${team}` : clusters ? ` on ${formatSelector(clusters)}` : "";
  printNote(`Signed in as ${name}, ${role}${reach}, until ${isoTime(expiresAt)}. The config is in ${path}.`);
  if (otherTeams.length > 0) printNote(`With --team you can also sign in to: ${otherTeams.join(", ")}.`);
}

export async function login(address: string | undefined, flags: LoginFlags, command: Command): Promise<void> {
  const path = configPath(command.optsWithGlobals().config);
  if (flags.printCommand) {
    const own = await loadConfig(path);
    const fingerprint = fingerprintOf(new X509Certificate(own.ca));
    return print(shellCommand("spokework", "login", address ?? own.address, "--ca-fingerprint", fingerprint));
  }
  const out = flags.out ?? path;
  // Before the user signs in for nothing, and again because that takes a while.
  await refuseOverwrite(out);
  const known = [path, out].find(hasContent);
  const hub = await trustedHub(address, flags, known === undefined ? undefined : await loadConfig(known));
  const token = await identityToken(hub, flags);
  const key = generateKey();
  const { role, team } = flags;
  const response = await call(hub, (stub) => stub.login({ token, publicKey: publicKeyOf(key), role, team }));
  await refuseOverwrite(out);
  const config = formatConfig({ address: hub.address, ca: response.ca, cert: response.certificate, key });
  await writePrivateFile(out, config, { replace: true });
  report(response, out);
}
