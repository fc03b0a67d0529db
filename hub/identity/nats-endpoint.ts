import { readFile } from "node:fs/promises";
import { badInput, messageOf } from "../../shared/base/errors.js";
import { type NatsEndpoint, natsUsers } from "../../shared/nats/connect.js";
import type { HubOptions } from "../model/options.js";
import { trustedAuthorities } from "./keyring.js";
import type { HubKeys } from "./keys.js";

/** The CA with which the hub and its agents verify NATS, besides the system's roots. */
export async function natsAuthority(natsCa: string | undefined, keys: HubKeys): Promise<string> {
  if (!natsCa) return trustedAuthorities(keys);
  return readFile(natsCa, "utf8").catch((error: unknown) => {
    throw badInput(`--nats-ca: ${messageOf(error)}`);
  });
}

export async function hubNatsEndpoint(
  { natsUrl, natsCa }: Pick<HubOptions, "natsUrl" | "natsCa">,
  keys: HubKeys,
): Promise<NatsEndpoint> {
  const ca = await natsAuthority(natsCa, keys);
  return { urls: natsUrl, ca, systemRoots: !natsCa, user: natsUsers.hub, password: keys.natsHubPassword };
}
