import type { Command } from "commander";
import { examples } from "./examples.js";

function registerToken(program: Command): void {
  const create = program.command("token").description("Let a cluster join").command("create");
  create
    .description("Register a cluster, and print the command that installs its agent with a one-time token")
    .argument("<cluster>")
    .option("--ttl <duration>", "how long the token can be used", "1h")
    .addOption(create.createOption("-o, --output <format>").choices(["helm", "token"]).default("helm"))
    .addHelpText(
      "after",
      examples(
        ["Print the helm line for a new cluster", "spokework token create edge-1"],
        ["Only the token, for a pipeline", "spokework token create edge-1 --ttl 10m -o token"],
      ),
    )
    .action(async (cluster: string, flags, command: Command) =>
      (await import("../admin/token.js")).createToken(cluster, flags, command),
    );
}

function registerCredential(program: Command): void {
  const credential = program
    .command("credential")
    .description("Create, list, renew, revoke and confirm credentials");
  const load = () => import("../admin/credential.js");
  const role = credential.createOption("--role <role>").choices(["viewer", "previewer", "editor", "admin"]);
  credential
    .command("create")
    .description("Write a client config for a person or a pipeline; its key is made here")
    .argument("<name>", "the author's name in history and in the audit log")
    .addOption(role.default("viewer"))
    .option("-l, --selector <selector>", "limit it to the clusters with these labels")
    .option("--team <name>", "limit it to this team's clusters, namespaces and works")
    .option("--ttl <duration>", "how long it is valid", "365d")
    .requiredOption("--out <file>", "the new config; - for stdout")
    .addHelpText(
      "after",
      examples([
        "A pipeline that may write to the edge clusters",
        "spokework credential create ci --role editor -l tier=edge --out ci.yaml",
      ]),
    )
    .action(async (name: string, flags, command: Command) => (await load()).create(name, flags, command));
  credential
    .command("list")
    .description("List the credentials of operators and agents")
    .addOption(credential.createOption("-o, --output <format>").choices(["table", "json", "yaml"]))
    .addHelpText("after", examples(["Who has access?", "spokework credential list"]))
    .action(async (flags, command: Command) => (await load()).list(flags, command));
  credential
    .command("renew")
    .description("Move a config to the hub's new CA after a rotation; its role and expiry stay")
    .addHelpText(
      "after",
      examples(
        ["Your own", "spokework credential renew"],
        ["A pipeline's", "spokework credential renew --config ci.yaml"],
      ),
    )
    .action(async (_flags, command: Command) => (await import("../admin/renew.js")).renew(command));
  credential
    .command("revoke")
    .description("Refuse a credential from now on, and end its open streams")
    .argument("[id]", "from `credential list`")
    .option("--cluster <name>", "revoke this cluster's agent and its unused tokens; its works stay")
    .option("--name <name>", "revoke every credential of this person or pipeline")
    .option("--even-if-unknown", "revoke one that the store has lost, as after a restore")
    .addHelpText(
      "after",
      examples(
        ["An operator", "spokework credential revoke 9f2c41d07ab3e655"],
        ["Every sign-in of a person", "spokework credential revoke --name company:ada@example.com"],
        ["An agent", "spokework credential revoke --cluster edge-1"],
      ),
    )
    .action(async (id: string | undefined, flags, command: Command) =>
      (await load()).revoke(id, flags, command),
    );
  credential
    .command("confirm")
    .description("Accept an operator's credential from before the store was wiped or restored")
    .argument("[id]", "from `credential list`, or from the refusal; your own if left out")
    .option("--keys <dir>", "act with the hub's keys, for when your own credential is refused")
    .addHelpText(
      "after",
      examples(
        ["Your own, after a restore", "spokework credential confirm --keys keys"],
        ["Then each other that was not revoked", "spokework credential confirm 9f2c41d07ab3e655"],
      ),
    )
    .action(async (id: string | undefined, flags, command: Command) =>
      (await import("../admin/confirm.js")).confirm(id, flags, command),
    );
}

export function register(program: Command): void {
  registerToken(program);
  registerCredential(program);
  program
    .command("audit")
    .description("Show who changed what")
    .option("--cluster <name>", "only this cluster")
    .option("--name <name>", "only this work, WorkSet or credential")
    .option("--author <name>", "only this author")
    .option("--since <duration>", "only the last 2h, 7d…")
    .option("--limit <n>", "how many of the newest entries, up to 10000", "100")
    .addOption(program.createOption("-o, --output <format>").choices(["table", "wide", "json", "yaml"]))
    .addHelpText(
      "after",
      examples(["Today's changes to a cluster", "spokework audit --cluster edge-1 --since 24h"]),
    )
    .action(async (flags, command: Command) => (await import("../admin/audit.js")).showAudit(flags, command));
  program
    .command("keygen")
    .description("Make an Ed25519 key pair for signing works")
    .argument("<name>", "writes NAME.key and NAME.pub")
    .addHelpText("after", examples(["Make release.key and release.pub", "spokework keygen release"]))
    .action(async (name: string) => (await import("../admin/keygen.js")).keygen(name));
}
