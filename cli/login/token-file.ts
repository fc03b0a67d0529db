import { createReadStream } from "node:fs";
import { badInput, messageOf } from "../../shared/base/errors.js";

/** With the rest of the request, it must fit the 16 KiB that the hub reads from a caller without a certificate. */
export const tokenBytes = 16_000;

/** The JWT in a file, or with `-` on stdin. No error quotes it. */
export async function readTokenFile(path: string): Promise<string> {
  if (path.startsWith("eyJ") && path.split(".").length === 3)
    throw badInput("--token-file takes a file, or - for stdin, and not the token itself");
  let text = "";
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      text += chunk;
      if (text.length > tokenBytes) throw new Error(`it is larger than ${tokenBytes} bytes`);
    }
  } catch (error) {
    throw badInput(`--token-file: ${messageOf(error)}`);
  }
  const token = text.trim();
  if (/^[\w-]+\.[\w-]+\.[\w-]*$/.test(token)) return token;
  throw badInput(`--token-file: ${token ? "it must hold one JWT and nothing else" : "it is empty"}`);
}
