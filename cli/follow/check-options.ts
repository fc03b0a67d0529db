import { access, constants } from "node:fs/promises";
import { badInput, placed } from "../../shared/base/errors.js";
import { readCredential } from "../../source/git/credentials.js";
import { readAllowedSigners } from "../../source/git/signatures.js";
import { unreadable } from "../../source/manifest/files.js";
import type { FollowOptions } from "./options.js";

type Flag = keyof FollowOptions;

function nameOf(flag: Flag): string {
  return `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

const pairs: [flag: Flag, needs: Flag][] = [
  ["gitUsername", "gitPasswordFile"],
  ["webhookListen", "webhookSecretFile"],
  ["webhookSecretFile", "webhookListen"],
];

const protocols: [Flag, RegExp, string][] = [
  ["gitPasswordFile", /^http/, "HTTP"],
  ["sshKey", /^ssh/, "SSH"],
  ["knownHosts", /^ssh/, "SSH"],
];

const isReadable = (file: string): Promise<void> => access(file, constants.R_OK).catch(unreadable(file));

const files = {
  allowedSigners: readAllowedSigners,
  gitPasswordFile: readCredential,
  sshKey: readCredential,
  knownHosts: readCredential,
  webhookSecretFile: readCredential,
  registryConfig: isReadable,
  repositoryConfig: isReadable,
  sopsAgeKeyFile: isReadable,
};

/** Refuses flags that do not fit together and files that cannot be used, before anything is fetched. */
export async function checkOptions(options: FollowOptions): Promise<void> {
  for (const [flag, needed] of pairs)
    if (options[flag] && !options[needed]) throw badInput(`${nameOf(flag)} needs ${nameOf(needed)}`);
  for (const [flag, protocol, name] of protocols) {
    if (options[flag] && !protocol.test(options.repo.protocol))
      throw badInput(`${nameOf(flag)} is for a repository that is reached over ${name}`);
  }
  for (const flag of ["webhookListen", "httpListen"] as const)
    if (options.once && options[flag]) throw badInput(`${nameOf(flag)} has no effect with --once`);
  for (const flag of Object.keys(files) as (keyof typeof files)[]) {
    const file = options[flag];
    if (file) await files[flag](file).catch((error: unknown) => Promise.reject(placed(nameOf(flag), error)));
  }
}
