import { realpath } from "node:fs/promises";
import { folderAt, gitSource } from "./checkout-source.js";
import { type History, relationOf } from "./history.js";

/** The history of the one checkout that tracks these files. The parameters are those of `gitSource`. */
export async function checkoutHistory(
  paths: readonly string[],
  wholeCheckout: boolean,
): Promise<History | undefined> {
  const source = await gitSource(paths, wholeCheckout);
  const [first] = paths;
  if (!source || !first) return undefined;
  const cwd = await folderAt(await realpath(first));
  return { ...source, relationTo: (other) => relationOf(source.revision, other, { cwd }) };
}
