import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { cachedProgram } from "../../cli/local/programs.js";
import { writeFiles } from "./project.js";

/** Serves a folder on loopback for one test, as a chart repository or a web server does. */
export async function serveFolder(folder: string, login?: string) {
  const requests: string[] = [];
  const server = createServer(async ({ url = "", headers }, response) => {
    requests.push(url);
    if (login && headers.authorization !== `Basic ${btoa(login)}`) return response.writeHead(401).end();
    const content = await readFile(join(folder, url)).catch(() => undefined);
    return response.writeHead(content ? 200 : 404).end(content);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

/** Starts an OCI registry on loopback for one test, and gives its address. */
export async function startRegistry(folder: string): Promise<string> {
  const storage = { filesystem: { rootdirectory: join(folder, "registry") } };
  writeFiles(folder, { "registry.yaml": { version: "0.1", storage, http: { addr: "127.0.0.1:0" } } });
  const path = await cachedProgram("docker-registry", { from: "Debian", package: "docker-registry" });
  const registry = guardedSpawn(path, ["serve", join(folder, "registry.yaml")], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  onTestFinished(() => void registry.kill("SIGKILL"));
  return new Promise((resolve, reject) => {
    let log = "";
    registry.stderr!.on("data", (chunk) => {
      log += chunk;
      const address = /listening on (127\.0\.0\.1:\d+)\D/.exec(log)?.[1];
      if (address) resolve(address);
    });
    registry.once("exit", () => reject(new Error(`the registry ended: ${log}`)));
  });
}
