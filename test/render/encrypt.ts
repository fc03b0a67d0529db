import { join } from "node:path";
import { cachedProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { program } from "./project.js";

/** A new age key, as the variable that gives it to `sops`, and a way to encrypt files for it. */
export async function sopsKey() {
  const key = await output(await cachedProgram("age-keygen", { from: "conda-forge", package: "age" }), []);
  const recipient = /age1\w+/.exec(key)![0];
  return {
    env: { SOPS_AGE_KEY: key },
    encrypt: async (folder: string, file: string, ...flags: string[]) =>
      output(await program("sops"), [
        "--encrypt",
        "--in-place",
        "--age",
        recipient,
        ...flags,
        join(folder, file),
      ]),
  };
}
