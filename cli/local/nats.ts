import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { answersOk } from "./http.js";
import { loopback } from "./ports.js";
import { writePrivate } from "./private-file.js";
import type { Site } from "./site.js";

export interface LocalNats {
  /** The servers' names in the site: `nats`, or `nats-1` and so on. */
  names: string[];
  urls: string[];
}

function sharedSettings(keysDir: string): object {
  const password = (user: string): string =>
    readFileSync(join(keysDir, `nats-${user}-password`), "utf8").trim();
  const listenOnly = { publish: { deny: [">"] }, subscribe: { allow: ["spokework.deliver.>"] } };
  return {
    // Long enough for a handshake on a busy machine.
    tls: { cert_file: resolve(keysDir, "nats.crt"), key_file: resolve(keysDir, "nats.key"), timeout: 10 },
    authorization: {
      timeout: 10,
      users: [
        { user: "spokework-hub", password: password("hub") },
        { user: "spokework-agent", password: password("agent"), permissions: listenOnly },
      ],
    },
  };
}

/** Starts NATS with JetStream, TLS and its two users, from the keys that `hub init` made. */
export async function startNats(site: Site, keysDir: string, nodes = 1): Promise<LocalNats> {
  const command = await site.program("nats-server");
  const names = nodes === 1 ? ["nats"] : Array.from({ length: nodes }, (_, index) => `nats-${index + 1}`);
  const address = async (name: string): Promise<string> => `${loopback}:${await site.port(name)}`;
  const routes = nodes === 1 ? [] : await Promise.all(names.map((name) => address(`${name}.route`)));

  async function startNode(name: string, index: number): Promise<string> {
    const [listen, http] = await Promise.all([address(name), address(`${name}.http`)]);
    const cluster = { name: "spokework", listen: routes[index], routes: routes.map((to) => `nats://${to}`) };
    const settings = {
      server_name: name,
      listen,
      http,
      // Not as flags: a reload, which a rotation needs, would then turn JetStream off.
      jetstream: { store_dir: resolve(site.dir, name) },
      ...sharedSettings(keysDir),
      ...(nodes > 1 && { cluster }),
    };
    const config = join(site.dir, "run", `${name}.conf`);
    writePrivate(config, `${JSON.stringify(settings, null, 2)}\n`);
    await site.start({
      name,
      command,
      args: ["--config", config],
      isReady: () => answersOk(`http://${http}/healthz`),
    });
    return `tls://${listen}`;
  }

  return { names, urls: await Promise.all(names.map(startNode)) };
}
