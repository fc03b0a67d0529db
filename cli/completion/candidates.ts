import type { Command, Option } from "commander";
import type { Flags } from "../flags/verb-flags.js";
import { findNoun, nounsWith } from "../nouns/dispatch.js";
import type { Noun, Verb } from "../nouns/noun.js";
import { filesMark } from "./scripts.js";

/** Asks the hub for the names of a noun. */
export type NameSource = (noun: Noun, flags: { config?: string; cluster?: string }) => Promise<string[]>;

interface Position {
  command: Command;
  operands: string[];
  values: Record<string, string>;
  /** The option whose value comes next. */
  awaiting?: Option;
}

function optionsOf(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function positionAfter(program: Command, words: readonly string[]): Position {
  const at: Position = { command: program, operands: [], values: {} };
  for (const word of words) {
    const subcommand = at.command.commands.find((candidate) => candidate.name() === word);
    if (at.awaiting) {
      at.values[at.awaiting.attributeName()] = word;
      at.awaiting = undefined;
    } else if (word.startsWith("-")) {
      at.awaiting = optionsOf(at.command).find(
        ({ long, short, required }) => required && [long, short].includes(word),
      );
    } else if (subcommand) at.command = subcommand;
    else at.operands.push(word);
  }
  return at;
}

async function valuesOf(option: Option, at: Position, names: NameSource): Promise<string[]> {
  if (option.argChoices) return option.argChoices;
  if (/<[^>]*(file|path|dir)/.test(option.flags)) return [filesMark];
  const noun = findNoun(option.name());
  if (noun) return names(noun, at.values);
  if (option.long === "--for" && findNoun(at.operands[0] ?? "")?.names[0] === "cluster") return ["Connected"];
  if (option.long === "--type") return [...(await import("../../shared/work/event-types.js")).eventTypes];
  if (!["--for", "--condition", "--error"].includes(option.long ?? "")) return [];
  if (option.long === "--error") return [...(await import("../nouns/work-filter.js")).errorTypes];
  const { conditionTypes } = await import("../../shared/work/condition-filter.js");
  return [...conditionTypes, ...(option.long === "--for" ? ["Deleted"] : [])];
}

async function operandsOf(at: Position, current: string, names: NameSource): Promise<string[]> {
  const { command, operands } = at;
  if (command.commands.length > 0) {
    const help = command.createHelp();
    return help.visibleCommands(command).map((sub) => `${sub.name()}\t${help.subcommandDescription(sub)}`);
  }
  const argument = command.registeredArguments[operands.length];
  if (argument?.argChoices) return argument.argChoices;
  const types = nounsWith(command.name());
  if (types.length === 0 || command.parent?.parent)
    return /file|path|dir/i.test(argument?.name() ?? "") ? [filesMark] : [];
  const [slashed] = /^[^/]+(?=\/)/.exec(current) ?? [];
  const type = slashed ?? operands[0];
  if (type === undefined)
    return types.flatMap(({ names }) => names.slice(0, command.name() === "get" ? 2 : 1));
  const noun = findNoun(type);
  return noun ? (await names(noun, at.values)).map((name) => (slashed ? `${slashed}/${name}` : name)) : [];
}

function flagsOf({ command, operands }: Position): string[] {
  const own = findNoun(operands[0]?.split("/")[0] ?? "")?.flags[command.name() as Verb];
  return optionsOf(command)
    .filter(
      (option) =>
        !own || !command.options.includes(option) || own.includes(option.attributeName() as keyof Flags),
    )
    .map(({ long, description }) => `${long}\t${description}`);
}

/** What may stand in place of the last word: each a value, and after a tab perhaps its description. */
export async function candidates(
  program: Command,
  words: readonly string[],
  names: NameSource,
): Promise<string[]> {
  // bash cuts --flag=value into three words, and the other shells leave it whole.
  const last = words.at(-1) === "=" ? "" : (words.at(-1) ?? "");
  const [, flag, current = last] = /^(--[^=]+)=(.*)$/s.exec(last) ?? [];
  const before = [...words.slice(0, -1), ...(flag ? [flag] : [])];
  const at = positionAfter(
    program,
    before.flatMap((word) => (word === "=" ? [] : (/^(--[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? [word]))),
  );
  const all = at.awaiting
    ? await valuesOf(at.awaiting, at, names)
    : current.startsWith("-")
      ? flagsOf(at)
      : await operandsOf(at, current, names);
  if (all[0] === filesMark) return all;
  return [...new Set(all)]
    .filter((value) => value.startsWith(current))
    .map((value) => (flag ? `${flag}=${value}` : value));
}
