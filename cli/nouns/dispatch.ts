import type { Command } from "commander";
import { badInput } from "../../shared/base/errors.js";
import type { Flags } from "../flags/verb-flags.js";
import { interruptible } from "../runtime/signals.js";
import type { Noun, Verb } from "./noun.js";
import { nouns } from "./table.js";

export function nounsWith(verb: string): Noun[] {
  return nouns.filter(({ flags }) => Object.hasOwn(flags, verb));
}

export function findNoun(word: string): Noun | undefined {
  return nouns.find(({ names }) => names.includes(word.toLowerCase()));
}

export interface Target {
  noun: Noun;
  name?: string;
}

/** Reads `work a b` and `work/a cluster/b`, as kubectl does. */
export function parseTargets(verb: Verb, [first = "", ...rest]: readonly string[]): Target[] {
  const pairs = first.includes("/")
    ? [first, ...rest].map((word) => word.split(/\/(.*)/s))
    : (rest.length > 0 ? rest : [undefined]).map((name) => [first, name]);
  return pairs.map(([word = "", name]) => {
    const noun = findNoun(word);
    if (!noun?.flags[verb]) {
      const choices = nounsWith(verb).map(({ names }) => names[0]);
      throw badInput(`cannot ${verb} ${JSON.stringify(word)}: the types are ${choices.join(", ")}`);
    }
    if (name === "" || (name === undefined && verb !== "get")) {
      throw badInput(`which ${noun.names[0]}? Write: spokework ${verb} ${noun.names[0]} NAME`);
    }
    return { noun, name };
  });
}

function refuseForeignFlags(command: Command, verb: Verb, noun: Noun): void {
  for (const option of command.options) {
    const key = option.attributeName() as keyof Flags;
    if (command.getOptionValueSource(key) === "cli" && !noun.flags[verb]?.includes(key)) {
      throw badInput(`${option.long} does not apply to \`${verb} ${noun.names[0]}\``);
    }
  }
}

const writingVerbs: readonly Verb[] = ["delete", "sync", "pause", "resume", "rollback", "approve"];

/** Each finished target has printed its own line. */
function progressOf(verb: Verb, unfinished: readonly Target[]): string {
  const [current, ...rest] = unfinished.map(({ noun, name }) => `${noun.names[0]}/${name}`);
  if (!current) return "nothing was left to do";
  const unsent = rest.length > 0 ? `; nothing was sent for ${rest.join(", ")}` : "";
  return `the ${verb} of ${current} may be stored, and then goes on${unsent}`;
}

/** Adds a command that hands `TYPE NAME` to the noun's verb. With `many`, several names are taken in turn. */
export function verbCommand(program: Command, verb: Verb, { many = false } = {}): Command {
  const types = nounsWith(verb).map(({ names }) => names[0]);
  return program
    .command(verb)
    .argument("<type>", `${types.join(", ")}; or TYPE/NAME`)
    .argument(many ? "[name...]" : "[name]")
    .action(async (_type, _name, flags: Flags, command: Command) => {
      let targets = parseTargets(verb, command.args);
      if (!many && targets.length > 1) throw badInput(`${verb} takes one name`);
      for (const { noun } of targets) refuseForeignFlags(command, verb, noun);
      const { withClient } = await import("../runtime/connect.js");
      await withClient(command, async (client) => {
        if (verb === "delete" && targets.length > 1) {
          const { inDeletionOrder } = await import("./deletion-order.js");
          targets = await inDeletionOrder(client, targets, flags.cluster);
        }
        let done = 0;
        const inTurn = async (interrupted?: AbortSignal): Promise<void> => {
          for (const { noun, name } of targets) {
            if (interrupted?.aborted) return;
            await (await noun.load())[verb]?.({ client, name: name as string, flags, command });
            done++;
          }
        };
        if (!writingVerbs.includes(verb)) return inTurn();
        return interruptible(inTurn, () => progressOf(verb, targets.slice(done)), flags.wait ? 0 : undefined);
      });
    });
}
