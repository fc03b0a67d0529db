import { rm } from "node:fs/promises";
import { join } from "node:path";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { createSuccessor } from "./authority.js";
import { formatKeyring, type Keyring, previousKeys, trustedAuthorities } from "./keyring.js";
import { coverNatsHosts, type HubKeys, keyringFile, loadKeys, randomText } from "./keys.js";

// The two changes that a rotation makes to the keys folder. Each takes effect with one write of the keyring, so
// a hub never reads half of it. The other files follow, and running a step again completes them.

async function updateOtherFiles(dir: string): Promise<HubKeys> {
  const keys = await loadKeys(dir);
  await writePrivateFile(join(dir, "ca.crt"), trustedAuthorities(keys), { replace: true });
  await coverNatsHosts(dir, keys, []);
  return keys;
}

function writeKeyring(dir: string, keyring: Keyring): Promise<void> {
  return writePrivateFile(join(dir, keyringFile), formatKeyring(keyring), { replace: true });
}

/** Adds a new CA and a new secret beside the present ones, unless a rotation is under way already. */
export async function startRotation(dir: string): Promise<HubKeys> {
  const keys = await loadKeys(dir);
  if (!previousKeys(keys)) {
    const successor = await createSuccessor(keys);
    const secret = Buffer.from(randomText());
    await writeKeyring(dir, { ...successor, secret, earlier: [...keys.earlier, keys] });
  }
  return updateOtherFiles(dir);
}

/** Destroys the previous CA's key. The previous secret stays in the keyring, for old backups alone. */
export async function finishRotation(dir: string): Promise<HubKeys> {
  const keys = await loadKeys(dir);
  if (keys.rotation === 0) return keys;
  await writeKeyring(dir, { ...keys, earlier: keys.earlier.map((set) => ({ ...set, caKey: "" })) });
  for (const name of ["ca.key", "secret"]) await rm(join(dir, name), { force: true });
  return updateOtherFiles(dir);
}
