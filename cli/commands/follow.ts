import { isAbsolute, normalize } from "node:path";
import type { Command } from "commander";
import { parseDuration } from "../../shared/base/duration.js";
import { badInput } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { dnsSubdomainProblem } from "../../shared/work/names.js";
import { parseRef, parseRemote } from "../../source/git/remote.js";
import { repeated, wholeNumber } from "../flags/options.js";
import {
  addServerFlags,
  httpListenFlag,
  listenAddress,
  logLevelFlag,
  type ServerFlag,
} from "../flags/server-flags.js";
import type { FollowOptions } from "../follow/options.js";
import { examples } from "./examples.js";

function pathInRepository(text: string): string {
  if (isAbsolute(text) || /^\.\.(\/|$)/.test(normalize(text)))
    throw badInput(`${quote(text)} is not a path inside the repository`);
  return text;
}

function setName(text: string): string {
  const problem = dnsSubdomainProblem(text);
  if (problem) throw badInput(problem);
  return text;
}

function interval(text: string): number {
  const ms = parseDuration(text);
  if (ms < 100 || ms > 86_400_000) throw badInput("it must be between 100ms and 24h");
  return ms;
}

const flags: ServerFlag[] = [
  { flag: "--repo <url>", help: "over HTTPS, HTTP or SSH, or a folder", required: true, parse: parseRemote },
  { flag: "--ref <branch>", help: "or refs/tags/NAME, or a commit", fallback: "main", parse: parseRef },
  { flag: "--path <folder>", help: "of the documents in it", required: true, parse: pathInRepository },
  { flag: "--applyset <name>", help: "the set that the documents belong to", required: true, parse: setName },
  { flag: "--interval <duration>", help: "between polls", fallback: "30s", parse: interval },
  {
    flag: "--allowed-signers <file>",
    help: "apply only commits that one of these SSH or GPG keys has signed",
  },
  { flag: "--max-size <MiB>", help: "refuse a larger repository", fallback: "256", parse: wholeNumber(1) },
  { flag: "--git-username <name>", help: "for HTTP" },
  { flag: "--git-password-file <file>", help: "a password or a token, for HTTP" },
  { flag: "--ssh-key <file>", help: "a private key without a passphrase" },
  { flag: "--known-hosts <file>", help: "the SSH server's keys" },
  { flag: "--registry-config <file>", help: "logins for OCI registries, as in Docker's config.json" },
  {
    flag: "--repository-config <file>",
    help: "logins for chart repositories, as in Helm's repositories.yaml",
  },
  { flag: "--sops-age-key-file <file>", help: "decrypt with these age keys" },
  { flag: "--sign <key-file>", help: "sign with this Ed25519 private key" },
  {
    flag: "--webhook-listen <host:port>",
    help: "poll at once for a push webhook here",
    parse: listenAddress,
  },
  { flag: "--webhook-secret-file <file>", help: "the secret that GitHub, GitLab or Gitea was given" },
  httpListenFlag,
  logLevelFlag,
];

export function register(program: Command): void {
  const command = program
    .command("follow")
    .summary("keep the hub at a git branch's newest commit")
    .description(
      "Run `apply --applyset --prune` on a folder of a git branch, again and again. A commit that is broken or cannot be fetched changes nothing.",
    );
  const read = addServerFlags<FollowOptions>(command, flags);
  command
    .option("--once", "poll once; the exit status is 1 if something is held")
    .option("--take-over", "take documents that belong to another apply set")
    .option("--allow-repository <url>", "charts and bases may come from here; may be repeated", repeated)
    .option("--allow-decrypted-outside-secrets", "accept a value that SOPS decrypted outside a Secret")
    .addHelpText(
      "after",
      examples(
        [
          "Follow main",
          "spokework follow --repo https://git.example.com/fleet.git --path fleet --applyset prod",
        ],
        [
          "Apply a local repository's last commit",
          "spokework follow --repo . --path fleet --applyset prod --once",
        ],
      ),
    )
    .action(async () => {
      const options = { ...command.opts(), ...read() };
      await (await import("../follow/follow.js")).follow(options, command);
    });
}
