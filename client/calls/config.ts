import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { CORE_SCHEMA, dump, load, type YAMLException } from "js-yaml";
import { badInput, messageOf } from "../../shared/base/errors.js";
import { type Json, textAt } from "../../shared/base/json.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { dialable } from "../../shared/net/address.js";

const apiVersion = "spokework.dev/v1";

export function configPath(path?: string): string {
  return path || process.env.SPOKEWORK_CONFIG || join(homedir(), ".config", "spokework", "config.yaml");
}

export function formatConfig({ address, ca, cert, key }: Endpoint): string {
  return dump({ apiVersion, kind: "Config", hub: address, ca, cert, key }, { lineWidth: -1 });
}

/** Reads this file, else the one that SPOKEWORK_CONFIG names, else the one in the user's home. */
export async function loadConfig(path?: string): Promise<Endpoint> {
  const file = configPath(path);
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    throw badInput(
      error.code === "ENOENT"
        ? `there is no config at ${file}: name one with --config or SPOKEWORK_CONFIG (\`spokework dev\` and \`spokework login\` write one)`
        : `cannot read the config ${file}: ${error.message}`,
    );
  });
  try {
    return parseConfig(text);
  } catch (error) {
    throw badInput(`${file}: ${messageOf(error)}`);
  }
}

function parseYaml(text: string): Json {
  try {
    return load(text, { schema: CORE_SCHEMA }) as Json;
  } catch (error) {
    // The parser's message quotes the line, which may be part of the key. It can point past the last line.
    const line = ((error as YAMLException).mark?.line ?? 0) + 1;
    throw badInput(`line ${Math.min(line, text.trimEnd().split("\n").length)} is not valid YAML`);
  }
}

function parseConfig(text: string): Endpoint {
  const config = parseYaml(text);
  if (textAt(config, "apiVersion") !== apiVersion || textAt(config, "kind") !== "Config") {
    throw badInput(`this is not a Spokework config (apiVersion ${apiVersion}, kind Config)`);
  }
  function field<T>(name: string, expected: string, read: (value: string) => T): T {
    try {
      return read(textAt(config, name));
    } catch {
      throw badInput(`${name} must be ${expected}`);
    }
  }
  const address = field("hub", "host:port", dialable);
  field("ca", "a certificate in PEM", (pem) => new X509Certificate(pem));
  const certificate = field("cert", "a certificate in PEM", (pem) => new X509Certificate(pem));
  if (!certificate.checkPrivateKey(field("key", "a private key in PEM", createPrivateKey))) {
    throw badInput("key does not belong to cert");
  }
  return { address, ca: textAt(config, "ca"), cert: textAt(config, "cert"), key: textAt(config, "key") };
}
