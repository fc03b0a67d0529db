import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import { unreadable } from "../manifest/files.js";
import type { GitOptions } from "./git.js";
import type { Login, Remote } from "./remote.js";

/** The files are read for each fetch, so that they can be replaced. Without them, git uses the user's own settings. */
export interface Credentials {
  username?: string;
  passwordFile?: string;
  sshKeyFile?: string;
  knownHostsFile?: string;
}

/** How git reaches a remote. */
export interface Access extends Pick<GitOptions, "config" | "env"> {
  /** What no message may show. */
  confidential: string[];
}

/** Answers from the environment, which, unlike a command line, other users cannot read. */
const credentialHelper =
  '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" "$LOGIN_USERNAME" "$LOGIN_PASSWORD"; }; f';

const keyCopy = "ssh-key";

/** Without the white space around it. */
export async function readCredential(file: string): Promise<string> {
  const text = (await readFile(file, "utf8").catch(unreadable(file))).trim();
  if (text === "") throw badInput(`${file} is empty`);
  return text;
}

async function loginOf(remote: Remote, { username, passwordFile }: Credentials): Promise<Login | undefined> {
  if (!passwordFile) return remote.login;
  // Servers that take a token as the password mostly ignore the name.
  return {
    username: username ?? remote.login?.username ?? "git",
    password: await readCredential(passwordFile),
  };
}

async function httpAccess(remote: Remote, credentials: Credentials): Promise<Access> {
  const login = await loginOf(remote, credentials);
  if (!login) return { confidential: [] };
  const { username, password } = login;
  if (/\p{Cc}/u.test(username + password)) throw badInput("git's user and password must each be one line");
  return {
    // The empty entry turns the user's own helpers off, which would store the password.
    config: [
      ["credential.helper", ""],
      [`credential.${new URL(remote.url).origin}.helper`, credentialHelper],
    ],
    env: { LOGIN_USERNAME: username, LOGIN_PASSWORD: password },
    // A user without a password is a token.
    confidential: [password || username, Buffer.from(`${username}:${password}`).toString("base64")],
  };
}

async function sshAccess({ sshKeyFile, knownHostsFile }: Credentials, folder: string): Promise<Access> {
  if (!sshKeyFile && !knownHostsFile) return { confidential: [] };
  // ssh refuses a key that others can read or that lacks its last line feed, and a mounted Secret may be both.
  async function privateCopy(file: string, name: string): Promise<string> {
    await writeFile(join(folder, name), `${await readCredential(file)}\n`, { mode: 0o600 });
    return name;
  }
  const settings = ["BatchMode=yes", "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "ConnectTimeout=30"];
  if (sshKeyFile)
    settings.push("IdentitiesOnly=yes", `IdentityFile=${await privateCopy(sshKeyFile, keyCopy)}`);
  if (knownHostsFile) {
    const copy = await privateCopy(knownHostsFile, "known-hosts");
    settings.push("GlobalKnownHostsFile=/dev/null", `UserKnownHostsFile=${copy}`);
  }
  const GIT_SSH_COMMAND = ["ssh", ...settings.map((setting) => `-o ${setting}`)].join(" ");
  return { env: { GIT_SSH_COMMAND }, confidential: [] };
}

/** `folder` must be private, and git must run in it. */
export function accessTo(remote: Remote, credentials: Credentials, folder: string): Promise<Access> {
  return remote.protocol === "ssh" ? sshAccess(credentials, folder) : httpAccess(remote, credentials);
}

/** Call it once git has ended. The folder outlasts a container that is killed. */
export function removeKeyCopy(folder: string): Promise<void> {
  return rm(join(folder, keyCopy), { force: true });
}
