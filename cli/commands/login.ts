import { type Command, Option } from "commander";
import { examples } from "./examples.js";

export function register(program: Command): void {
  const interactive = ["issuer", "device", "open"];
  program
    .command("login")
    .summary("sign in with OpenID Connect")
    .description(
      "Sign in with OpenID Connect, and write a client config with a certificate that lasts hours.",
    )
    .argument("[hub]", "host:port; after the first time, that of your config")
    .addOption(
      new Option("--ca-fingerprint <sha256>", "trust the hub's CA if it has this fingerprint").conflicts(
        "ca",
      ),
    )
    .option("--ca <file>", "trust this CA certificate")
    .option("--issuer <name>", "where to sign in, if the hub has several issuers")
    .option("--device", "enter a code on another device, as over SSH")
    .option("--no-open", "print the address, and start no browser")
    .addOption(
      new Option("--token-file <file>", "use a CI job's identity token; - for stdin").conflicts(interactive),
    )
    .option("--team <name>", "as a member of this team")
    .addOption(
      new Option("--role <role>", "a lower role than your highest").choices([
        "viewer",
        "previewer",
        "editor",
        "admin",
      ]),
    )
    .option("--out <file>", "write the config here, and leave your own as it is")
    .addOption(
      new Option(
        "--print-command",
        "only print the command with which others first sign in to your hub",
      ).conflicts([...interactive, "ca", "caFingerprint", "tokenFile", "team", "role", "out"]),
    )
    .addHelpText(
      "after",
      examples(
        ["The first time", "spokework login hub.example.com:8443 --ca-fingerprint sha256:9f2c…"],
        ["From then on", "spokework login"],
        ["In a pipeline", "spokework login hub.example.com:8443 --ca ca.crt --token-file token.jwt"],
      ),
    )
    .action(async (hub: string | undefined, flags, command: Command) =>
      (await import("../login/login.js")).login(hub, flags, command),
    );
}
