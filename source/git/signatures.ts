import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { shown, unreadable } from "../manifest/files.js";
import { programMessage } from "../render/workspace/program-messages.js";
import { runProgram } from "../render/workspace/run-program.js";
import { type GitOptions, gitMessage, runGit } from "./git.js";

export interface AllowedSigners {
  /** The lines of an allowed signers file of ssh-keygen's. */
  ssh: string;
  /** Armored public keys. */
  gpg: string;
}

const armoredKeys = /^-----BEGIN PGP PUBLIC KEY BLOCK-----$.*?^-----END PGP PUBLIC KEY BLOCK-----$/gms;
const keyType = String.raw`(ssh|ecdsa|sk)-\S+ +AAAA`;

/** Reads a file that holds SSH signers, armored GPG keys, or both. */
export async function readAllowedSigners(file: string): Promise<AllowedSigners> {
  const text = (await readFile(file, "utf8").catch(unreadable(file))).replaceAll("\r\n", "\n");
  const gpg = text.match(armoredKeys)?.join("\n") ?? "";
  const lines = text.replace(armoredKeys, (block) => block.replace(/.+/g, "")).split("\n");
  const signers = lines.flatMap((written, index) => {
    const line = written.trim();
    if (line === "" || line.startsWith("#")) return [];
    // A line of a .pub file, which names nobody.
    if (new RegExp(`^${keyType}`).test(line)) return `* ${line}\n`;
    if (new RegExp(String.raw`\s${keyType}`).test(line)) return `${line}\n`;
    throw badInput(
      `${shown(file)}:${index + 1}: this is neither an SSH signer nor an armored GPG public key`,
    );
  });
  if (signers.length === 0 && !gpg) throw badInput(`${shown(file)} has no key`);
  return { ssh: signers.join(""), gpg };
}

/** A keyring of these keys alone, to which no signature and no key server can add. */
async function writeKeyring(home: string, keys: string, signal?: AbortSignal): Promise<void> {
  await mkdir(home, { mode: 0o700 });
  await writeFile(join(home, "gpg.conf"), "no-autostart\nno-auto-key-retrieve\ntrust-model always\n");
  if (!keys) return;
  await writeFile(join(home, "keys.asc"), keys);
  const { succeeded, stderr } = await runProgram({
    name: "gpg",
    command: "gpg",
    args: ["--batch", "--quiet", "--import", "keys.asc"],
    cwd: home,
    env: { PATH: process.env.PATH, GNUPGHOME: home },
    deadlineMs: 60_000,
    signal: signal ?? new AbortController().signal,
  });
  if (!succeeded) throw badInput(`gpg cannot read the allowed signers' keys: ${programMessage(stderr)}`);
}

function causeOf(stderr: string): string {
  if (stderr === "") return "it is not signed";
  if (/NO_PUBKEY|No principal matched/.test(stderr)) return "its key is not among the allowed signers";
  if (/EXP(KEY)?SIG|REVKEYSIG/.test(stderr)) return "its key has expired or was revoked";
  return `its signature does not verify: ${gitMessage(stderr)}`;
}

/** Throws unless one of the signers has signed the commit. `git.cwd` must be private. */
export async function verifyCommit(commit: string, signers: AllowedSigners, git: GitOptions): Promise<void> {
  const folder = await mkdtemp(join(git.cwd, "signers-"));
  try {
    const [sshFile, GNUPGHOME] = [join(folder, "ssh"), join(folder, "gpg")];
    await writeFile(sshFile, signers.ssh);
    await writeKeyring(GNUPGHOME, signers.gpg, git.signal);
    const { succeeded, stderr } = await runGit(["verify-commit", "--raw", commit], {
      ...git,
      config: [
        ["gpg.ssh.allowedSignersFile", sshFile],
        ["gpg.x509.program", "false"],
      ],
      env: { ...git.env, GNUPGHOME },
    });
    if (succeeded) return;
    const cause = causeOf(stderr.replaceAll(folder, "signers"));
    throw new SpokeworkError("PermissionDenied", `the commit ${commit} is refused: ${cause}`);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
