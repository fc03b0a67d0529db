import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { formatConfig, loadConfig } from "../../client/calls/config.js";
import { hasAuthority } from "../../hub/identity/keyring.js";
import { adminEndpoint, type HubKeys, initKeys } from "../../hub/identity/keys.js";
import { badInput } from "../../shared/base/errors.js";
import { dialable, parseAddress } from "../../shared/net/address.js";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { printNote } from "../output/print.js";

export interface InitFlags {
  keys?: string;
  advertise?: string;
  host?: string[];
  adminConfig?: string;
}

export async function initHub({ keys: dir, advertise, host = [], adminConfig }: InitFlags): Promise<void> {
  if (!dir) throw badInput("--keys is required");
  const hosts = advertise === undefined ? host : [parseAddress(dialable(advertise)).host, ...host];
  const bad = hosts.find((name) => !isIP(name) && !/^(\*\.)?[\w-]+(\.[\w-]+)*$/.test(name));
  if (bad !== undefined) throw badInput(`--host: ${JSON.stringify(bad)} is not a host name or an IP address`);
  const keys = await initKeys(dir, hosts);
  printNote(`The hub's keys are in ${dir}. Keep a copy: no backup holds them, and none can be read without.`);
  if (adminConfig) await writeAdminConfig(keys, adminConfig, advertise);
}

async function writeAdminConfig(keys: HubKeys, path: string, address: string | undefined): Promise<void> {
  let endpoint = await adminEndpoint(keys, "127.0.0.1:8443");
  if (existsSync(path)) {
    const old = await loadConfig(path);
    if (!hasAuthority(keys, old.ca)) throw badInput(`${path} is the config of another hub: name a new file`);
    const expired = Date.parse(new X509Certificate(old.cert ?? "").validTo) < Date.now();
    endpoint =
      expired || old.ca !== keys.ca ? { ...endpoint, address: old.address } : { ...endpoint, ...old };
  }
  const config = formatConfig({ ...endpoint, address: address ?? endpoint.address });
  await writePrivateFile(path, config, { replace: true });
  printNote(`The client config is in ${path}.`);
}
