import type { Command } from "commander";
import type { HubOptions } from "../../hub/model/options.js";
import { parseDuration } from "../../shared/base/duration.js";
import { badInput } from "../../shared/base/errors.js";
import { dialable } from "../../shared/net/address.js";
import { repeated } from "../flags/options.js";
import {
  addServerFlags,
  httpListenFlag,
  listenAddress,
  logLevelFlag,
  oneOf,
  type ServerFlag,
} from "../flags/server-flags.js";
import { shutdownSignal } from "../runtime/signals.js";
import { examples } from "./examples.js";

function natsUrls(text: string): string[] {
  return text.split(",").map((url) => {
    if (/^((nats|tls):\/\/)?([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(url)) return url;
    throw badInput("give URLs such as tls://nats.example.com:4222, with commas between and no password");
  });
}

function imageName(text: string): string {
  if (/^\w[\w.:/@-]*$/.test(text)) return text;
  throw badInput(`${JSON.stringify(text)} is not an image such as example.com/spokework:1.0.0`);
}

function between(least: string, most: string): (text: string) => number {
  return (text) => {
    const ms = parseDuration(text);
    if (ms >= parseDuration(least) && ms <= parseDuration(most)) return ms;
    throw badInput(`${text} is not between ${least} and ${most}`);
  };
}

/** How to reach the store, which `restore` needs too. */
export const storeFlags: ServerFlag[] = [
  { flag: "--keys <dir>", help: "the folder that `hub init` filled", required: true },
  { flag: "--nats-url <urls>", help: "NATS servers with JetStream", required: true, parse: natsUrls },
  { flag: "--nats-ca <file>", help: "the CA of NATS; else the hub's own and the system's" },
  {
    flag: "--nats-replicas <n>",
    help: "copies that JetStream keeps of the store",
    fallback: "1",
    parse: (text) => Number(oneOf("1", "2", "3", "4", "5")(text)),
  },
];

const flags: ServerFlag[] = [
  ...storeFlags,
  { flag: "--listen <host:port>", help: "serve gRPC here", fallback: "127.0.0.1:8443", parse: listenAddress },
  httpListenFlag,
  { flag: "--advertise <host:port>", help: "where agents reach the hub; else --listen", parse: dialable },
  { flag: "--advertise-nats <urls>", help: "where agents reach NATS; else --nats-url", parse: natsUrls },
  { flag: "--agent-image <image>", help: "the image in the helm line of `token create`", parse: imageName },
  {
    flag: "--out-of-touch-after <duration>",
    help: "how long an agent may be silent",
    fallback: "60s",
    parse: between("1s", "24h"),
  },
  {
    flag: "--certificate-lifetime <duration>",
    help: "of an agent's certificate, which is renewed at half",
    fallback: "720h",
    parse: between("2s", "3650d"),
  },
  {
    flag: "--event-delay <duration>",
    help: "how long to wait for more clusters to fail, so that they make one event",
    fallback: "5s",
    parse: between("100ms", "5m"),
  },
  { flag: "--login-config <file>", help: "the issuers that `login` trusts, and the roles of their users" },
  logLevelFlag,
];

export function register(program: Command): void {
  const hub = program
    .command("hub")
    .description("Run a hub, or make its keys")
    .addHelpText(
      "after",
      examples(
        ["Make the keys, once", "spokework hub init --keys keys --admin-config admin.yaml"],
        ["Run a replica", "spokework hub --keys keys --nats-url tls://127.0.0.1:4222"],
      ),
    );
  const readFlags = addServerFlags<
    Omit<HubOptions, "advertiseNats"> & Partial<HubOptions> & { loginConfig?: string }
  >(hub, flags);
  hub.action(async () => {
    const { loginConfig, ...options } = readFlags();
    if (loginConfig)
      options.issuers = await (await import("../login/login-config.js")).readLoginConfig(loginConfig);
    const signal = shutdownSignal();
    const { runHub } = await import("../../hub/main.js");
    await runHub({ advertiseNats: options.natsUrl, ...options }, signal);
  });

  hub
    .command("init")
    .description("Make a hub's CA, secret and NATS passwords; what exists is kept")
    .configureHelp({ showGlobalOptions: false })
    .option("--keys <dir>", "the folder to fill (required)")
    .option("--advertise <host:port>", "where clients reach the hub, for the config; else 127.0.0.1:8443")
    .option(
      "--host <name>",
      "a name or IP address of the bundled NATS, for its certificate; repeatable",
      repeated,
    )
    .option("--admin-config <file>", "also write a client config with an admin's credential")
    .addHelpText(
      "after",
      examples([
        "Keys for a new hub, and your own config",
        "spokework hub init --keys keys --advertise hub.example.com:8443 --host nats.example.com \\\n    --admin-config ~/.config/spokework/config.yaml",
      ]),
    )
    // `hub` has flags of the same names, and commander gives it their values.
    .action(async (_options, command: Command) =>
      (await import("../admin/hub-init.js")).initHub(command.optsWithGlobals()),
    );
}
